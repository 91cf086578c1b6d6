//! Runs a try at a merge as a turn of the session. So it can be watched and cancelled, and no other
//! turn or undo changes the worktree meanwhile.

use std::sync::Arc;

use anyhow::Context;
use cxagent_core::agent::AgentContext;
use cxagent_core::session::{
    Error, PrivateEntry, Result, SessionHandle, StartedTurn, TurnKind, TurnOutcome, TurnRequest,
    new_short_id,
};
use cxagent_os::{Env, Git};
use cxagent_protocol::{Level, Merged, SessionUpdated, Settings, code};

use super::attempt::{Attempt, Findings, Plan, Verdict};
use super::hooks::{Hooks, is_sandboxed};
use super::target::Target;
use super::{filters, removal, telling};
use crate::capacity;
use crate::daemon::Daemon;
use crate::features::git::{disarm_filters, git_in, ignored_work};
use crate::features::sessions;

/// A merge doesn't queue, since it would take in work that the user has not seen.
pub fn start(
    daemon: &Daemon,
    session: &SessionHandle,
    overrides: Settings,
    env: Env,
) -> Result<StartedTurn> {
    let busy = || {
        let message = "a session can't be merged while it works; wait for it, or cancel it";
        Error::new(code::TURN_RUNNING, message)
    };
    let mut transaction = session.transaction()?;
    if transaction.is_busy() {
        return Err(busy());
    }
    capacity::admit_turn(daemon)?;
    let turn_id = new_short_id();
    let request = TurnRequest { turn_id, kind: TurnKind::Merge, overrides, ..Default::default() };
    let (_, started) = transaction.submit(request, Some(env))?;
    let started = started.ok_or_else(busy)?;
    daemon.running.send_modify(|running| *running += 1);
    Ok(started)
}

/// Gives the result, and the prompt for the agent if the plan leaves something to it.
pub async fn run(
    daemon: &Arc<Daemon>,
    session: &Arc<SessionHandle>,
    turn: StartedTurn,
    plan: &Plan,
) -> Result<(Merged, Option<String>)> {
    let agent = Arc::new(AgentContext::new(daemon.core.clone(), session.clone(), turn));
    let (merged, prompt) = try_merge(daemon, &agent, plan).await;
    let reported = report(&agent, &merged);
    let is_cut_short = agent.cancel.is_cancelled() && !merged.is_merged();
    let outcome = if is_cut_short { TurnOutcome::Cancelled } else { TurnOutcome::Completed(None) };
    if let Some(next) = agent.finish(outcome) {
        sessions::run_from(daemon, session, next);
    }
    daemon.running.send_modify(|running| *running -= 1);
    reported?;
    session.committed().await?;
    Ok((merged, prompt.filter(|_| !is_cut_short)))
}

fn report(agent: &AgentContext, merged: &Merged) -> Result<()> {
    let mut transaction = agent.transaction()?;
    transaction.append_private(PrivateEntry::Answer(merged.text.clone()))?;
    transaction
        .emit(SessionUpdated { merge: Some(merged.clone().into()), ..Default::default() })?;
    Ok(())
}

async fn try_merge(
    daemon: &Daemon,
    agent: &Arc<AgentContext>,
    plan: &Plan,
) -> (Merged, Option<String>) {
    let mut findings = Findings::default();
    // A merge is the user's own command, so git obeys the repository's config as it would for them.
    let mut git = git_in(&plan.worktree.path, &agent.env, true);
    let mut target = Target::new(git.at(&plan.worktree.repository), &plan.into);
    let mut verdict =
        wait_and_attempt(daemon, agent, plan, &mut git, &mut target, &mut findings).await;
    if verdict.is_err() && agent.cancel.is_cancelled() {
        verdict = Err(anyhow::anyhow!("It was cancelled."));
    }
    if matches!(verdict, Ok(Verdict::Merged { .. })) {
        match ignored_work(&git, &plan.worktree.repository).await {
            Ok(files) => findings.left.extend(files.into_iter().map(|file| (file, "ignored"))),
            Err(error) => findings.remarks.push(format!("{error:#}")),
        }
    }
    let prompt = match &verdict {
        Ok(Verdict::Conflict(files)) if plan.resolves_conflict => {
            Some(telling::ask_to_resolve(plan, files))
        }
        // An agent that has just failed to settle these isn't asked again.
        Ok(Verdict::Unsettled(files)) if plan.asks_agent => {
            Some(telling::ask_to_resolve(plan, files))
        }
        Ok(Verdict::CheckFailed) if plan.asks_agent => {
            findings.check.as_ref().map(|check| telling::ask_to_mend(plan, check))
        }
        _ => None,
    };
    let mut merged = telling::describe(plan, &verdict, findings);
    if plan.remove {
        merged.removed = Some(false);
    }
    if plan.remove && merged.is_merged() {
        match removal::remove(daemon, agent, &plan.worktree, &git, &target).await {
            Ok(text) => {
                merged.removed = Some(true);
                merged.text += &format!("\n{text}");
            }
            Err(why) => merged.text += &format!("\nThe worktree and its branch stay, as {why:#}"),
        }
    }
    (merged, prompt)
}

/// What it disarms in `git` and `target` stays so for the steps after the merge.
async fn wait_and_attempt(
    daemon: &Daemon,
    agent: &Arc<AgentContext>,
    plan: &Plan,
    git: &mut Git<'_>,
    target: &mut Target<'_>,
    findings: &mut Findings,
) -> anyhow::Result<Verdict> {
    let lock = daemon.merge_locks.of((plan.worktree.repository.clone(), plan.into.clone()));
    if lock.try_lock().is_err() {
        let text = format!("Waiting for another merge into {}.", plan.into);
        agent.transaction()?.notice(Level::Info, text)?;
    }
    let _guard = agent.cancel.run_until_cancelled(lock.lock()).await.context("cancelled")?;
    if agent.folder()?.trusted != Some(true) {
        filters::require_no_own(git).await?;
    }
    if is_sandboxed(agent)? {
        disarm_filters(git, &plan.worktree.path, filters::REASON).await?;
        target.disarm_filters().await?;
    }
    let hooks = Hooks::find(agent, &plan.worktree).await?;
    Attempt { agent, plan, git, target, hooks, findings }.run().await
}
