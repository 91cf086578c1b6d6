//! Exporting a session that can't be followed, because it is damaged or the disk is full.

use anyhow::Result;
use cxagent_protocol::client::Error;
use cxagent_protocol::{ReadEvents, Session, code};
use serde_json::value::to_raw_value;

use crate::daemon::DaemonClient;
use crate::output;
use crate::render::Markdown;
use crate::turn::with_session_id;

const MAX_PAGE_EVENTS: u32 = 1000;

/// Writes every event that can be read, and returns how many those are. Pages shrink around the
/// damage, to lose no more than that.
pub async fn export(client: &DaemonClient, session: &Session, as_json: bool) -> Result<u64> {
    let mut markdown = Markdown::default();
    if !as_json {
        output::text(&Markdown::heading(session))?;
    }
    let mut written = 0;
    let mut after = 0;
    let mut limit = MAX_PAGE_EVENTS;
    while after < session.head {
        let session_id = session.id.clone();
        let request = ReadEvents {
            session_id,
            after: Some(after),
            limit: Some(limit),
            before: None,
            skip_deltas: None,
        };
        let events = match client.call(request).await {
            Ok(page) => page.events,
            Err(error) if !is_damage(&error) => return Err(error.into()),
            Err(_) if limit == 1 => {
                after += 1;
                continue;
            }
            Err(_) => {
                limit /= 2;
                continue;
            }
        };
        for event in &events {
            if as_json {
                output::json_line(&with_session_id(&to_raw_value(event)?, &session.id))?;
            } else {
                output::text(&markdown.render(event))?;
            }
        }
        written += events.len() as u64;
        after = events.last().map_or(session.head, |last| last.seq.max(after + 1));
        limit = MAX_PAGE_EVENTS.min(limit * 2);
    }
    if !as_json {
        output::text(&markdown.finish())?;
    }
    Ok(written)
}

fn is_damage(error: &Error) -> bool {
    error.code() == Some(code::STORAGE) || matches!(error, Error::Malformed(_))
}
