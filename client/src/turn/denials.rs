//! What to advise after calls were refused because nobody could be asked.

use cxagent_protocol::{OnAsk, Session, Settings};

/// How the summary of a command ends that asks to leave the sandbox.
const LEAVES_SANDBOX: &str = " outside the sandbox";

/// Lays the flags of one turn or run over the client's copy of its session, for [`advice`].
pub fn note_overrides(session: &mut Session, overrides: Option<&Settings>) {
    let Some(overrides) = overrides else { return };
    session.trusted = overrides.trust.unwrap_or(session.trusted);
    session.settings.on_ask = overrides.on_ask.or(session.settings.on_ask);
}

/// Names only the flags that were not given and that could help.
pub fn advice(trusted: bool, on_ask: Option<OnAsk>, denials: &[String]) -> &'static str {
    if !denials.is_empty() && denials.iter().all(|denial| denial.ends_with(LEAVES_SANDBOX)) {
        "Only a person can let a command out of the sandbox. To be asked, pass --on-ask wait."
    } else if on_ask == Some(OnAsk::Allow) {
        "Only a person can approve such calls. To be asked, pass --on-ask wait."
    } else if trusted {
        "To allow such calls, pass --allow RULE or --yes."
    } else {
        "To allow such calls, pass --trust, --allow RULE or --yes."
    }
}
