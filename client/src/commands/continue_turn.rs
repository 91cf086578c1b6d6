//! `cxagent continue`.

use std::time::Duration;

use anyhow::Result;
use cxagent_protocol::{self as protocol};

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::turn::{self, Dialog, Turn, ViewFlags, Watchdog, parse_seconds};
use crate::{input, output, render};

/// Take up a turn that failed, or that the daemon's end interrupted, with the prompts behind it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent continue review --detach")]
pub struct Continue {
    /// A session's name, its id, or the start of its id
    #[arg(value_parser = input::id)]
    id: String,
    /// Take up only this turn [default: the one that has just failed, or all that the last interruption ended]
    #[arg(long, value_name = "TURN_ID", value_parser = input::id)]
    turn: Option<String>,
    /// Print the session's id and return at once
    #[arg(long, conflicts_with = "timeout")]
    detach: bool,
    /// Cancel the turn after this long, and exit with 124
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    view: ViewFlags,
}

impl Continue {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let watchdog = Watchdog::start(self.timeout)?;
        let mut client = daemon.connect().await?;
        let session = client.session(&self.id).await?;
        let events = turn::watch(&mut client, &session, self.detach).await?;
        watchdog.expect_turn();
        let session_id = session.id;
        let turn_id = self.turn;
        let request = protocol::Continue { session_id, turn_id, env: client.environment() };
        let protocol::Continued { turn_id, queued, .. } = client.call_with_retry(request).await?;
        if !queued.is_empty() && !self.view.quiet {
            let prompts = render::count(queued.len(), "queued prompt");
            output::note(format!("{prompts} will follow; `cxagent wait` waits for the last."));
        }
        let turn = Turn { is_ours: true, events, ..Turn::find(&client, &self.id, turn_id).await? };
        if self.detach {
            return turn.detach(self.view);
        }
        turn.follow(&mut client, self.view, Dialog::open(false), &watchdog).await?.report(&watchdog)
    }
}
