//! `cxagent cancel`.

use anyhow::Result;
use cxagent_protocol::{self as protocol};

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::output::{self, YELLOW};
use crate::{input, render};

/// Cancel a session's running turn and its queued ones
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent cancel review")]
pub struct Cancel {
    /// A session's name, its id, or the start of its id
    #[arg(value_parser = input::id)]
    id: String,
    /// Cancel only this turn
    #[arg(long, value_name = "TURN_ID", value_parser = input::id)]
    turn: Option<String>,
    /// Print the prompts that the model never saw, as JSON
    #[arg(long)]
    json: bool,
}

impl Cancel {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let request = protocol::Cancel { session_id: self.id, turn_id: self.turn };
        let cancelled = daemon.connect().await?.call(request).await?;
        if self.json {
            output::json(&cancelled)?;
        } else {
            let unsent = cancelled.unsent.iter();
            output::notes(unsent.flat_map(|text| render::labelled(YELLOW, "Not sent: ", text)));
        }
        Ok(Exit::Success)
    }
}
