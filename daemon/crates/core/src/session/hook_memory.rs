//! What a session keeps for its hooks. It may hold secrets, so it is never stored.

use cxagent_os::Env;
use cxagent_protocol::{Settings, Variables};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HookMemory {
    /// The overrides and the environment of the last turn, under which the hooks of the session's
    /// end run. Without them, the hooks have not been told of its start.
    pub last_turn: Option<(Settings, Env)>,
    /// The variables that hooks have exported for later commands.
    pub exports: Variables,
    /// Those of hooks that ran in the sandbox, which the agent may have edited.
    pub confined_exports: Variables,
}
