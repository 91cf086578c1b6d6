//! Runs `worktree.setup` before the first turn in a worktree.

use std::sync::Arc;

use cxagent_core::agent::{AgentContext, TurnAbort, UserCommand};
use cxagent_core::session::{StartedTurn, TurnRequest};
use cxagent_protocol::{CheckPurpose, ErrorKind, SandboxMode, Work, Worktree};

use super::worktrees::git_in;
use crate::daemon::Daemon;
use crate::features::shell;

/// This variable gives the command the path of the user's own checkout.
const REPOSITORY_VARIABLE: &str = "CXAGENT_REPOSITORY";

/// A setup that fails ends the turn, and runs again before the next one.
pub async fn set_up_worktree(daemon: &Daemon, agent: &AgentContext) -> Result<(), TurnAbort> {
    let Some(line) = &agent.config().worktree_setup else { return Ok(()) };
    let worktree = {
        let state = agent.session.state();
        state.origin.worktree.clone().filter(|_| !state.work.is_past_setup)
    };
    let Some(worktree) = worktree else { return Ok(()) };

    let holding = agent.cancel.run_until_cancelled(agent.hold());
    let _hold = holding.await.ok_or(TurnAbort::Stopped)?;

    // A planner needs the dependencies too, though it may not install them.
    let mut request = TurnRequest::clone(&agent.request);
    request.overrides.work = Some(Work::Build);
    let env = agent.env.clone().with(REPOSITORY_VARIABLE, &worktree.repository.to_string_lossy());
    let turn =
        StartedTurn { request: request.into(), cancel: agent.cancel.clone(), env: Some(env) };
    let agent = Arc::new(AgentContext::new(agent.core.clone(), agent.session.clone(), turn));

    let outside_sandbox = agent.policy()?.sandbox_mode == SandboxMode::Unreviewed
        && holds_only_users_code(daemon, &agent, &worktree).await.unwrap_or(false);
    let purpose = Some(CheckPurpose::Setup);
    let command = UserCommand { line, folder: &worktree.path, purpose, outside_sandbox };
    if command.run(&agent, shell::CHECK.into_tool()).await?.has_passed() {
        return Ok(());
    }
    let message = format!(
        "the worktree's setup `{line}` failed, so the agent has not begun; mend that or \
         worktree.setup, and continue the turn"
    );
    Err(TurnAbort::failed(ErrorKind::Config, message))
}

/// Whether the worktree is as the user committed it. Anything else may be an agent's or a stranger's.
async fn holds_only_users_code(
    daemon: &Daemon,
    agent: &AgentContext,
    worktree: &Worktree,
) -> anyhow::Result<bool> {
    // A fork shares the worktree, and its agent may have written files that git ignores.
    let path = worktree.path.to_string_lossy();
    if daemon.sessions.store().has_any_within(&path, Some(&agent.session.id))? {
        return Ok(false);
    }
    let trusted = agent.folder()?.trusted == Some(true);
    let git = git_in(&worktree.path, &agent.env, trusted);
    let head = git.text(&["rev-parse", "HEAD"]).await?;
    Ok(git.at(&worktree.repository).is_ancestor(&head, "HEAD").await?
        && git.text(&["status", "--porcelain", "--untracked-files=normal"]).await?.is_empty())
}
