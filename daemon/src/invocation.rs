//! What a slash command is given, and how it answers.

use std::io::Write;
use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{Error, Result, SessionHandle, TurnRequest};
use cxagent_protocol::{CommandOutput, Prompt};
use serde::Serialize;
use tabwriter::TabWriter;

use crate::daemon::Daemon;

/// A row with a wider cell is not aligned, so that it doesn't stretch all the other rows.
const MAX_COLUMN_CHARS: usize = 200;

pub struct Invocation {
    pub daemon: Arc<Daemon>,
    pub session: Arc<SessionHandle>,
    /// The argument is the rest of the line, trimmed.
    pub argument: String,
    /// A command that starts a turn sends this prompt, once it has filled in the text.
    pub turn: Prompt,
}

impl Invocation {
    pub fn session_id(&self) -> String {
        self.session.id.to_string()
    }

    /// Ends with `command/cancel`, the closing of the session, or the stop of the daemon.
    pub async fn cancelled(&self) {
        let cancel = self.daemon.plugins.custom_command_token(&self.session.id);
        cancel.run_until_cancelled(self.daemon.stopping.cancelled()).await;
    }

    /// Returns the context that a turn would have, with the command's overrides.
    pub fn agent(&self) -> Arc<AgentContext> {
        let mut agent = AgentContext::outside_turn(self.daemon.core.clone(), self.session.clone());
        let overrides = self.turn.overrides.clone().unwrap_or_default();
        agent.request = TurnRequest { overrides, ..TurnRequest::default() }.into();
        agent.into()
    }
}

/// Answers with text alone.
pub fn say(text: impl Into<String>) -> Result<CommandOutput> {
    Ok(CommandOutput { text: text.into(), data: None, turn_id: None })
}

/// Answers with text for people, and with the same facts as data for programs.
pub fn report(text: impl Into<String>, data: &impl Serialize) -> Result<CommandOutput> {
    let data = Some(serde_json::to_value(data).map_err(Error::internal)?);
    Ok(CommandOutput { text: text.into(), data, turn_id: None })
}

/// Lays out a table with one line for each row. A tab or a line break in a cell becomes a space.
pub fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = TabWriter::new(Vec::new()).minwidth(0).padding(2);
    for row in rows {
        let cells = row.map(|cell| cell.replace(['\t', '\n', '\r'], " "));
        let is_too_wide = cells[..N - 1].iter().any(|cell| cell.chars().count() > MAX_COLUMN_CHARS);
        let separator = if is_too_wide { "  " } else { "\t" };
        writeln!(table, "{}", cells.join(separator)).expect("writing to memory can't fail");
    }
    let bytes = table.into_inner().expect("writing to memory can't fail");
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_stays_aligned_whatever_its_cells_hold() {
        let long = "x".repeat(MAX_COLUMN_CHARS + 1);
        for (cell, expected) in [
            ("abc", "abc  1\nb    2".to_owned()),
            ("", "   1\nb  2".to_owned()),
            ("日本", "日本  1\nb     2".to_owned()),
            ("a\tb\nc", "a b c  1\nb      2".to_owned()),
            (&long, format!("{long}  1\nb  2")),
        ] {
            let rows = [[cell, "1"], ["b", "2"]].map(|row| row.map(String::from));
            assert_eq!(columns(rows), expected);
        }
    }
}
