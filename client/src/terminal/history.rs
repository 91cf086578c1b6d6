//! Which of the typed prompts are remembered.

use cxagent_protocol::prompt_history::PromptHistory;

/// A longer text is a paste, which is not worth its room.
pub const LONGEST_BYTES: usize = 4096;

pub fn remember(history: &PromptHistory, session_id: &str, text: &str) -> std::io::Result<()> {
    if text.trim().is_empty() || text.len() > LONGEST_BYTES {
        return Ok(());
    }
    history.add(session_id, text)
}
