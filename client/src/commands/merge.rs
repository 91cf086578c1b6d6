//! `cxagent merge`.

use anyhow::Result;
use cxagent_protocol::{self as protocol, MergeOutcome, Until};

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::turn::{Watchdog, follow_merge};
use crate::{input, output};

const EXAMPLES: &str = "\
Your checkout changes only when all has passed. The exit code is 4 if the check fails, and 1 after a
conflict, any other failure, or if --remove had to keep the worktree.

Examples:
  cxagent merge parser --remove
  cxagent merge parser --squash -m 'Port the parser' --until 'cargo test' --resolve";

/// Commit the work in a session's worktree, and merge it into the branch that it started from
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Merge {
    /// A session's name, its id, or the start of its id
    #[arg(value_parser = input::id)]
    id: String,
    /// Merge into this branch instead
    #[arg(long, value_name = "BRANCH", value_parser = input::id)]
    into: Option<String>,
    /// Give the branch one commit with all the work
    #[arg(long)]
    squash: bool,
    /// The commit message [default: the session's title]
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// Merge only if this command passes on the merged result [default: the session's last check]
    #[arg(long, value_name = "COMMAND")]
    until: Option<String>,
    /// Have the agent settle a conflict or mend a failing check, and then try again
    #[arg(long)]
    resolve: bool,
    /// Remove the worktree and its branch once the work is merged
    #[arg(long)]
    remove: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
}

impl Merge {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let watchdog = Watchdog::start(None)?;
        let mut client = daemon.connect().await?;
        let session = client.session(&self.id).await?;
        let request = protocol::Merge {
            session_id: session.id.clone(),
            into: self.into,
            squash: Some(self.squash),
            message: self.message,
            until: self.until.map(|command| Until { command, tries: None }),
            resolve: Some(self.resolve),
            remove: Some(self.remove),
            env: client.environment(),
        };
        let quiet = self.quiet || self.json;
        let merged = follow_merge(&mut client, &session, request, quiet, &watchdog).await?;
        if self.json { output::json(&merged) } else { output::text(&merged.text) }?;
        Ok(match merged.outcome {
            _ if merged.is_merged() && merged.removed != Some(false) => Exit::Success,
            MergeOutcome::CheckFailed => Exit::Unfinished,
            _ => watchdog.fired().unwrap_or(Exit::Failed),
        })
    }
}
