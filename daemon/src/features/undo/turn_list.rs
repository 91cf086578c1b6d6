//! Lists the turns that a session can go back to.

use std::collections::HashSet;

use cxagent_core::session::{Error, Result, State, title};
use cxagent_protocol::{CommandOutput, Event, EventBody, ReadEvents};
use serde::Serialize;
use serde_json::json;

use crate::invocation::{Invocation, columns, report};

const MAX_LISTED_TURNS: usize = 100;
/// A turn's prompt is among its first few events.
const EVENTS_SEARCHED: u32 = 12;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ListedTurn {
    turn_id: String,
    /// The `seq` of its `turn.started`.
    seq: u64,
    /// The start of its prompt.
    title: String,
    /// How many files it changed.
    files: usize,
}

pub async fn list(invocation: &Invocation) -> Result<CommandOutput> {
    let mut turns = newest_turns(&invocation.session.state());
    if turns.is_empty() {
        return Err(Error::not_found("no turn is left to undo"));
    }
    for turn in &mut turns {
        turn.title = title_of(turn, invocation).await?;
    }
    let table = columns(turns.iter().map(|turn| [turn.turn_id.clone(), turn.title.clone()]));
    let text = format!("{table}\n/undo to TURN takes back that turn and all later ones.");
    report(text, &json!({ "turns": turns }))
}

/// The turns that are still in the conversation, or whose changes are still there. The newest is first.
fn newest_turns(state: &State) -> Vec<ListedTurn> {
    let record = state.checkpoints.record.all();
    let mut turns = Vec::new();
    let mut end = record.len();
    for turn in state.checkpoints.all().iter().rev() {
        let changes = record.get(turn.first_change..end).unwrap_or_default();
        let changes = changes.iter().filter(|recorded| !recorded.is_undone);
        let paths: HashSet<_> = changes.map(|recorded| &recorded.change.path).collect();
        end = turn.first_change;
        let has_changes = !turn.has_rewound_files && !paths.is_empty();
        if has_changes || !turn.has_rewound_conversation {
            let turn_id = turn.turn_id.clone();
            let title = String::new();
            turns.push(ListedTurn { turn_id, seq: turn.seq, title, files: paths.len() });
        }
        if turns.len() == MAX_LISTED_TURNS {
            break;
        }
    }
    turns
}

async fn title_of(turn: &ListedTurn, invocation: &Invocation) -> Result<String> {
    let request = ReadEvents {
        session_id: invocation.session_id(),
        after: Some(turn.seq),
        limit: Some(EVENTS_SEARCHED),
        skip_deltas: Some(true),
        before: None,
    };
    for json in invocation.daemon.sessions.events(&request).await?.events {
        let event: Event = serde_json::from_str(json.get()).map_err(Error::internal)?;
        if let EventBody::UserMessage(message) = event.body
            && event.turn_id.as_ref() == Some(&turn.turn_id)
        {
            return Ok(title(&message.text));
        }
    }
    Ok("(no prompt)".into())
}
