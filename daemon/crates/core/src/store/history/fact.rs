//! What the history records.

use cxagent_protocol::{Outcome, Usage};

/// Stands for the type of a top-level agent. No real type can have this name.
pub const MAIN_AGENT: &str = "(main)";

/// One thing that happened, and that the statistics count.
pub enum Fact {
    Request { project: String, model: String, agent_type: String, usage: Usage },
    Call { tool: String, is_error: bool, characters: usize },
    Turn { agent_type: String, outcome: Outcome },
}
