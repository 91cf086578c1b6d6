//! The settings that let an agent do more than its edit mode says.

use cxagent_protocol::{OnAsk, SandboxMode, Settings};

/// Names each lifted guard in a few words. `overrides` are those of the running turn.
pub fn lifted_guards(session: &Settings, overrides: Option<&Settings>) -> Vec<&'static str> {
    let by_precedence = || overrides.into_iter().chain([session]);
    let sandboxes = || by_precedence().filter_map(|settings| settings.sandbox.as_ref());
    let mut lifted = Vec::new();
    if by_precedence().find_map(|settings| settings.on_ask) == Some(OnAsk::Allow) {
        lifted.push("allows every ask");
    }
    if sandboxes().find_map(|sandbox| sandbox.mode) == Some(SandboxMode::Off) {
        lifted.push("sandbox off");
        return lifted;
    }
    if sandboxes().find_map(|sandbox| sandbox.network) == Some(true) {
        lifted.push("network open");
    } else if sandboxes().any(|sandbox| sandbox.domains.iter().flatten().next().is_some()) {
        lifted.push("more hosts reachable");
    }
    if sandboxes()
        .any(|sandbox| sandbox.writable.as_ref().is_some_and(|folders| !folders.is_empty()))
    {
        lifted.push("more folders writable");
    }
    lifted
}
