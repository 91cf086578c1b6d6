//! What a slash command is given, and how it answers.

use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{Error, Result, SessionHandle, TurnRequest};
use cxagent_protocol::{CommandOutput, Prompt};
use serde::Serialize;

use crate::daemon::Daemon;
use crate::features::sessions;

pub struct Invocation {
    pub daemon: Arc<Daemon>,
    pub session: Arc<SessionHandle>,
    /// The rest of the line, trimmed.
    pub argument: String,
    /// All but the text of any turn that the command starts.
    pub turn: Prompt,
}

impl Invocation {
    pub fn session_id(&self) -> String {
        self.session.id.to_string()
    }

    pub fn agent(&self) -> Arc<AgentContext> {
        let mut agent = AgentContext::outside_turn(self.daemon.core.clone(), self.session.clone());
        let overrides = self.turn.overrides.clone().unwrap_or_default();
        agent.request = TurnRequest { overrides, ..TurnRequest::default() }.into();
        agent.into()
    }

    /// Gives the turn's id.
    pub async fn start_turn(&self, text: String) -> Result<String> {
        let mut prompt = self.turn.clone();
        prompt.text = text;
        Ok(sessions::prompt_as(&self.daemon, "command", prompt).await?.turn_id)
    }
}

pub fn say(text: impl Into<String>) -> Result<CommandOutput> {
    Ok(CommandOutput { text: text.into(), data: None, turn_id: None })
}

/// The same for people and for programs.
pub fn report(text: impl Into<String>, data: &impl Serialize) -> Result<CommandOutput> {
    let data = Some(serde_json::to_value(data).map_err(Error::internal)?);
    Ok(CommandOutput { text: text.into(), data, turn_id: None })
}

/// Lines whose cells are aligned.
pub fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(|column| width(column).min(200));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        String::from_iter(cells).trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
