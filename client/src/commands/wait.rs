//! `cxagent wait`.

use std::time::Duration;

use anyhow::Result;
use cxagent_protocol::{self as protocol};

use crate::daemon::{Daemon, DaemonClient};
use crate::exit::Exit;
use crate::input;
use crate::output::{self, BOLD, Line};
use crate::turn::{Dialog, Turn, ViewFlags, Watchdog, parse_seconds};

const EXAMPLES: &str = "\
With several sessions, the answers come in the order given, and the exit code is the first that is
not 0.

Examples:
  cxagent wait review --timeout 600 > answer.md
  cxagent wait api web docs";

/// Wait for each session's newest turn, then print and exit as `run` does
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Wait {
    /// A session's name, its id, or the start of its id
    #[arg(value_name = "ID", required = true, value_parser = input::id)]
    ids: Vec<String>,
    /// Wait for this turn of one session instead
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
        if self.turn.is_some() && self.ids.len() > 1 {
            return Err(Exit::Usage.because("--turn goes with one session"));
        }
        let watchdog = Watchdog::start(self.timeout)?;
        let mut client = daemon.connect().await?;
        // All turns are found first, so that a wrong id fails at once and a later turn doesn't count.
        let mut turns = Vec::new();
        for id in &self.ids {
            let turn_id = match &self.turn {
                Some(turn_id) => turn_id.clone(),
                None => newest_turn(&client, id).await?,
            };
            turns.push((id, Turn::find(&client, id, turn_id).await?));
        }
        let mut first_failure = None;
        for (id, turn) in turns {
            if self.ids.len() > 1 && !self.view.json {
                output::note(Line::new(BOLD, format!("{id}:")));
            }
            let finished = turn.follow(&mut client, self.view, Dialog::open(false), &watchdog);
            let exit = finished.await?.report(&watchdog)?;
            if exit != Exit::Success {
                first_failure.get_or_insert(exit);
            }
        }
        Ok(first_failure.unwrap_or(Exit::Success))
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
