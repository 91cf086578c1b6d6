//! `cxagent wait`.

use std::time::Duration;

use anyhow::Result;
use cxagent_protocol::{self as protocol};

use crate::daemon::{Daemon, DaemonClient};
use crate::exit::Exit;
use crate::input;
use crate::turn::{Dialog, Turn, ViewFlags, Watchdog, parse_seconds};

/// Wait for a session's newest turn, then print and exit as `run` does
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent wait review --timeout 600 > answer.md")]
pub struct Wait {
    /// A session's name, its id, or the start of its id
    #[arg(value_parser = input::id)]
    id: String,
    /// Wait for this turn instead
    #[arg(long, value_name = "TURN_ID", value_parser = input::id)]
    turn: Option<String>,
    /// Stop waiting after this long, and exit with 124. The turn goes on
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    view: ViewFlags,
}

impl Wait {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let watchdog = Watchdog::start(self.timeout)?;
        let mut client = daemon.connect().await?;
        let turn_id = match self.turn {
            Some(turn_id) => turn_id,
            None => newest_turn(&client, &self.id).await?,
        };
        let turn = Turn::find(&client, &self.id, turn_id).await?;
        turn.follow(&mut client, self.view, Dialog::open(false), &watchdog).await?.report(&watchdog)
    }
}

async fn newest_turn(client: &DaemonClient, id: &str) -> Result<String> {
    let mut session = client.session(id).await?;
    if let Some(open) = session.queue.pop().map(|queued| queued.turn_id).or(session.turn_id) {
        return Ok(open);
    }
    let ended = client.call(protocol::Wait { session_id: session.id, turn_id: None }).await?;
    Ok(ended.turn_id.unwrap_or_default())
}
