//! Takes a deleted session's prompts out of the terminals' history.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::prompt_history::PromptHistory;
use cxagent_protocol::{Event, EventBody, code};
use tokio::task::block_in_place;

use crate::daemon::Daemon;

/// Removes the prompts of these sessions. Call it while the sessions' logs still exist.
pub async fn forget_prompts(daemon: &Daemon, session_ids: &[&str]) -> Result<()> {
    let storage = |error: std::io::Error| Error::new(code::STORAGE, error.to_string());
    let history = PromptHistory::new(&daemon.core.paths);
    let unassigned = block_in_place(|| history.without_session()).map_err(storage)?;
    let mut found = Vec::new();
    if !unassigned.is_empty() {
        for id in session_ids {
            // A damaged session is deleted all the same.
            if let Err(error) = find_prompts(daemon, id, &unassigned, &mut found).await {
                tracing::warn!("can't read the prompts of the session {id}: {error}");
            }
        }
    }
    block_in_place(|| history.forget(session_ids, &found)).map_err(storage)
}

/// Adds to `found` those of `texts` that were prompts of this session.
async fn find_prompts(
    daemon: &Daemon,
    id: &str,
    texts: &[String],
    found: &mut Vec<String>,
) -> Result<()> {
    let mut after = 0;
    loop {
        let events = block_in_place(|| daemon.sessions.events_for_deletion(id, after))?;
        if events.is_empty() {
            return Ok(());
        }
        for json in events {
            let event: Event = serde_json::from_str(json.get()).map_err(Error::internal)?;
            after = event.seq;
            let prompt = match event.body {
                EventBody::UserMessage(message) => message.text,
                EventBody::TurnQueued(queued) => queued.text,
                _ => continue,
            };
            for text in texts {
                if text.trim() == prompt.trim() {
                    found.push(text.clone());
                }
            }
        }
    }
}
