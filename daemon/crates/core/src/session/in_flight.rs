//! What the log doesn't say about the work that is under way, and the next daemon must know.

use std::collections::HashMap;

use cxagent_os::Env;
use cxagent_protocol::{Ask, AskKind};
use serde::{Deserialize, Serialize};

use super::pause::Hold;

/// It may hold secrets, so it is never stored. A later version reads it, so a new field needs a default.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct InFlight {
    pub turn: TurnProgress,
    /// The environments that came with prompts and workflows, by the id of the turn or the run.
    pub envs: HashMap<String, Env>,
    /// The asks of calls and plans that have yet to act on the answer.
    pub asks: Vec<Ask>,
    /// Those of the last daemon, until their calls come to ask again.
    pub inherited_asks: Vec<Ask>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct TurnProgress {
    /// Whether all that comes before the first request is done.
    pub has_begun: bool,
    pub is_cancelled: bool,
    /// Why the arguments of open calls can't be used, by call id. The log has these without any.
    pub problems: HashMap<String, String>,
}

/// The holds of the running turn. The entry that ends a piece of work also releases its hold, so a
/// restart can't come between the two.
#[derive(Default)]
pub(super) struct Holds {
    pub turn: Option<Hold>,
    pub calls: HashMap<String, Hold>,
}

impl InFlight {
    /// Forgets the turn that has ended. A workflow's agents outlast it, and so do their asks.
    pub fn end_turn(&mut self) {
        self.turn = TurnProgress::default();
        self.asks.retain(|ask| ask.child_id.is_some());
        self.inherited_asks.retain(|ask| ask.child_id.is_some());
    }

    pub fn inherited_plan(&self) -> Option<&Ask> {
        self.inherited_asks.iter().find(|ask| ask.kind == AskKind::Plan)
    }
}
