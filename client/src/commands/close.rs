//! `cxagent close` and `cxagent rm`.

use anyhow::Result;
use cxagent_protocol::prompt_history::PromptHistory;
use cxagent_protocol::{CloseSession, DeleteSession, Deleted, Request};

use crate::daemon::{Daemon, DaemonClient};
use crate::exit::Exit;
use crate::{input, output, render};

/// Close sessions: cancel their turns and end their jobs. A prompt opens them again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent close review docs")]
pub struct Close {
    /// A session's name, its id, or the start of its id
    #[arg(required = true, value_name = "ID", value_parser = input::id)]
    ids: Vec<String>,
}

impl Close {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let client = daemon.connect().await?;
        call_for_each(&client, self.ids, |session_id| CloseSession { session_id }, drop).await
    }
}

/// Delete sessions, with all that is stored for them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent rm review k3v9x0")]
pub struct Rm {
    /// A session's name, its id, or the start of its id
    #[arg(required = true, value_name = "ID", value_parser = input::id)]
    ids: Vec<String>,
    /// Remove a session's worktree even if it has files that git ignores
    #[arg(long, short)]
    force: bool,
}

impl Rm {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let client = daemon.connect().await?;
        if daemon.is_remote() {
            forget_prompts(daemon, &client, &self.ids).await?;
        }
        let force = if self.force { Some(true) } else { None };
        let request = |session_id| DeleteSession { session_id, force };
        call_for_each(&client, self.ids, request, report_kept_worktree).await
    }
}

fn report_kept_worktree(deleted: Deleted) {
    let Some(path) = deleted.kept_worktree else { return };
    let reason = deleted.kept_reason.unwrap_or_else(|| "it holds work".into());
    output::note(format!("The worktree {} stays: {reason}.", path.display()));
    for file in &deleted.kept_files {
        output::note(format!("  {}", file.display()));
    }
    if !deleted.kept_files.is_empty() {
        output::note("When you have what you need, run `git worktree remove .` in it.");
    }
}

/// A daemon on another machine can't reach this machine's history of prompts.
async fn forget_prompts(daemon: &Daemon, client: &DaemonClient, ids: &[String]) -> Result<()> {
    let history = PromptHistory::new(&daemon.paths);
    for id in ids {
        // The deletion reports a bad name.
        if let Ok(session) = client.session(id).await {
            history.forget(&[&session.id], &[])?;
        }
    }
    Ok(())
}

/// As with `rm`, one bad name doesn't stop the others.
async fn call_for_each<R: Request + Clone>(
    client: &DaemonClient,
    ids: Vec<String>,
    request: impl Fn(String) -> R,
    report: impl Fn(R::Reply),
) -> Result<Exit> {
    let mut exit = Exit::Success;
    for id in ids {
        if let Err(error) = client.call(request(id)).await.map(&report) {
            output::notes(render::error(&error.to_string()));
            exit = Exit::of(&error.into());
        }
    }
    Ok(exit)
}
