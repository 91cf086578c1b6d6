//! What to advise after calls were refused because nobody could be asked.

use std::collections::HashSet;

use cxagent_protocol::{EventBody, OnAsk, Session, Settings};
use serde_json::Value;

pub const SANDBOX_ADVICE: &str =
    "Only a person can let a command out of the sandbox. To be asked, pass --on-ask wait.";

pub const DOMAIN_ADVICE: &str =
    "To let commands reach a host, pass --domain HOST. To open the whole network, pass --network.";

/// Whether a denial is that of a command's connection to a host.
pub fn is_connection(denial: &str) -> bool {
    denial.starts_with("Connect to ")
}

/// Names only the flags that were not given and that could help.
pub fn advice(trusted: bool, on_ask: Option<OnAsk>) -> &'static str {
    if on_ask == Some(OnAsk::Allow) {
        "Only a person can approve such calls. To be asked, pass --on-ask wait."
    } else if trusted {
        "To allow such calls, pass --allow RULE or --yes."
    } else {
        "To allow such calls, pass --allow RULE or --yes. For edits and read-only commands in \
         this folder, --trust is enough."
    }
}

/// Lays the flags of one turn or run over the client's copy of its session, for [`advice`].
pub fn note_overrides(session: &mut Session, overrides: Option<&Settings>) {
    let Some(overrides) = overrides else { return };
    session.trusted = overrides.trust.unwrap_or(session.trusted);
    session.settings.on_ask = overrides.on_ask.or(session.settings.on_ask);
}

/// The calls that asked to leave the sandbox and never started.
#[derive(Default)]
pub struct SandboxRefusals {
    call_ids: HashSet<String>,
}

impl SandboxRefusals {
    pub fn observe(&mut self, body: &EventBody) {
        match body {
            EventBody::AssistantMessage(message) => {
                for call in &message.tool_calls {
                    if call.arguments.get("outside_sandbox") == Some(&Value::Bool(true)) {
                        self.call_ids.insert(call.call_id.clone());
                    }
                }
            }
            EventBody::ToolStarted(started) => {
                self.call_ids.remove(&started.call_id);
            }
            _ => {}
        }
    }

    pub fn count(&self) -> usize {
        self.call_ids.len()
    }
}
