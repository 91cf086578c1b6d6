//! The turn loop: it alternates model requests and tool calls until the turn has an outcome.
//!
//! The parts of a step are methods of [`TurnLoop`] in the files beside this one.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use cxagent_protocol::{ErrorKind, Level, Limit};
use cxagent_provider::{Model, Reply};
use futures_util::FutureExt;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::abort::TurnAbort;
use super::calls::ParsedCall;
use super::context::AgentContext;
use super::fallback::Fallbacks;
use super::git_head::git_head;
use super::repetition::{Repetition, RepetitionTracker};
use super::situation::GitStatus;
use super::toolset::Toolset;
use crate::session::{Error, PrivateEntry, Resumption, Turn, TurnKind, TurnOutcome};
use crate::tool::ToolError;

/// Runs a started turn until it is ready to be closed. Errors and panics become its outcome.
pub async fn run_turn(
    agent: Arc<AgentContext>,
    toolset: impl Future<Output = Result<Toolset, TurnAbort>>,
) -> TurnOutcome {
    run_turn_with_model(&agent, agent.model(), toolset).await
}

/// The model and the toolset are futures, since getting them can take long, fail or be cancelled.
pub(super) async fn run_turn_with_model(
    agent: &Arc<AgentContext>,
    model: impl Future<Output = Result<Model, TurnAbort>>,
    toolset: impl Future<Output = Result<Toolset, TurnAbort>>,
) -> TurnOutcome {
    let work = async {
        let resumption = agent.transaction()?.resumption();
        let starting = TurnLoop::start(agent.clone(), model, toolset, resumption.is_none());
        match agent.cancel.run_until_cancelled(starting).await.unwrap_or(Err(TurnAbort::Stopped)) {
            Ok(turn) => turn.run(resumption).await,
            Err(abort) => {
                agent.withhold_unscreened_prompts(resumption.is_none())?;
                Err(abort)
            }
        }
    };
    // Large futures are boxed, here and below. A debug build copies them on the stack at each level.
    let work = AssertUnwindSafe(Box::pin(work).instrument(agent.span())).catch_unwind();
    let result = tokio::select! {
        biased;
        caught = work => match caught {
            Ok(result) => result,
            Err(_) => Err(Error::internal("the turn panicked; see the daemon's log").into()),
        },
        storage_error = agent.session.failure() => Err(storage_error.into()),
    };
    agent.core.providers.release(&agent.caller());
    result.unwrap_or_else(TurnOutcome::from)
}

/// An agent during one turn. What must outlast a crash is in the session, not here.
pub(super) struct TurnLoop {
    pub agent: Arc<AgentContext>,
    pub model: Model,
    pub fallbacks: Fallbacks,
    pub toolset: Arc<Toolset>,
    /// This fires with the agent's own token, and also when the time budget is spent.
    pub cancel: CancellationToken,
    pub retries: RetryCounts,
    /// The number of compactions in a row that made no room.
    pub failed_compactions: u32,
    /// What the plan's file held when the turn started.
    pub earlier_plan: Option<String>,
}

/// How often in this turn the model has been told to correct each kind of mistake.
#[derive(Default)]
pub(super) struct RetryCounts {
    pub empty_replies: u32,
    pub calls_as_text: u32,
    pub schema_mismatches: u32,
    /// This counts only the calls in a row that the server refused.
    pub bad_calls: u32,
    /// This counts only the cuts of the answer that is under way.
    pub cut_replies: u32,
    /// How often a hook has refused to let the model stop.
    pub send_backs: u32,
}

impl TurnLoop {
    async fn start(
        agent: Arc<AgentContext>,
        model: impl Future<Output = Result<Model, TurnAbort>>,
        toolset: impl Future<Output = Result<Toolset, TurnAbort>>,
        is_new: bool,
    ) -> Result<Self, TurnAbort> {
        tracing::debug!("turn started");
        let cwd = agent.session.cwd();
        if !cwd.is_dir() {
            let message = format!(
                "the session's folder {} is gone; restore it, or move the session with `--resume ID --cwd DIR`",
                cwd.display()
            );
            return Err(TurnAbort::failed(ErrorKind::Config, message));
        }
        agent.enter_project()?;
        if is_new && agent.parent.is_none() {
            let head = git_head(&cwd);
            agent.transaction()?.record_git_head(head)?;
        }
        let mut fallbacks = Fallbacks::of(&agent);
        let model = match model.await {
            Ok(model) => model,
            Err(abort) => {
                let model = fallbacks.take_over(&agent, None, abort).await?;
                agent.first_model.get_or_init(|| model).clone()
            }
        };
        let toolset = Arc::new(toolset.await?);
        let cancel = agent.cancel.child_token();
        let retries = RetryCounts::default();
        let earlier_plan = agent.read_plan_file();
        let turn = Self {
            earlier_plan,
            agent,
            model,
            fallbacks,
            toolset,
            cancel,
            retries,
            failed_compactions: 0,
        };
        turn.show_warnings()?;
        if is_new {
            turn.update_prefix()?;
        }
        turn.warn_of_ineffective_deny_rules()?;
        turn.warn_if_not_contained()?;
        Ok(turn)
    }

    async fn run(mut self, resumption: Option<Resumption>) -> Result<TurnOutcome, TurnAbort> {
        if let TurnKind::Compress = self.agent.request.kind {
            return self.compress().await;
        }
        if resumption.is_none() {
            self.agent.core.recorder.collect_before_turn(&self.agent.session).await?;
        }
        let outcome = self.answer(resumption).await.unwrap_or_else(TurnOutcome::from);
        let hold = self.agent.session.pause().hold_now();
        self.agent.transaction()?.set_turn_hold(Some(hold));
        self.agent.transaction()?.seal();
        self.agent.core.recorder.collect(&self.agent.session).await?;
        // The time budget doesn't apply to these.
        self.cancel = self.agent.cancel.clone();
        self.screen_leftover_steering().await?;
        self.run_end_hooks(&outcome).await?;
        Ok(outcome)
    }

    async fn answer(&mut self, resumption: Option<Resumption>) -> Result<TurnOutcome, TurnAbort> {
        if resumption.is_none() {
            self.hold_off_restart().await?;
            self.run_start_hooks().await?;
        }
        let _timer = self.start_budget_timer();
        match Box::pin(self.take_steps(resumption)).await {
            // Nobody cancelled the turn, so it was the timer that stopped it.
            Err(TurnAbort::Stopped) if !self.agent.cancel.is_cancelled() => {
                self.end_as_capped(Limit::Seconds).await
            }
            result => result,
        }
    }

    /// Does what comes before the first request. That may end the turn.
    async fn begin(&mut self) -> Result<Option<TurnOutcome>, TurnAbort> {
        self.announce_check().await?;
        self.agent.transaction()?.mark_begun();
        if let TurnKind::Recheck(_) = self.agent.request.kind {
            self.allow_restart()?;
            return Box::pin(self.conclude(&Reply::default())).await;
        }
        Ok(None)
    }

    /// Finishes the step in which the last daemon stopped. That may end the turn.
    async fn resume(&mut self, resumption: Resumption) -> Result<Option<TurnOutcome>, TurnAbort> {
        match resumption {
            Resumption::Request => {}
            Resumption::Calls(calls) => {
                let parse = |(call, problem): (_, Option<String>)| ParsedCall {
                    call,
                    problem: problem.map(ToolError::new),
                };
                let calls: Vec<_> = calls.into_iter().map(parse).collect();
                Box::pin(self.dispatch(&calls)).await?;
            }
            Resumption::Answer => {
                if let Some(outcome) = Box::pin(self.conclude(&Reply::default())).await? {
                    return Ok(Some(outcome));
                }
            }
        }
        // Only now can the conversation take notes again.
        self.update_prefix()?;
        Ok(None)
    }

    /// Makes a restart wait until the turn's next request or its end. If one is under way already,
    /// the turn stops here, and goes on in the next daemon.
    pub async fn hold_off_restart(&self) -> Result<(), TurnAbort> {
        self.allow_restart()?;
        let hold = tokio::select! {
            biased;
            hold = self.agent.hold() => hold,
            () = self.cancel.cancelled() => return Err(TurnAbort::Stopped),
        };
        self.agent.transaction()?.set_turn_hold(Some(hold));
        Ok(())
    }

    fn allow_restart(&self) -> Result<(), TurnAbort> {
        self.agent.transaction()?.set_turn_hold(None);
        Ok(())
    }

    async fn take_steps(
        &mut self,
        resumption: Option<Resumption>,
    ) -> Result<TurnOutcome, TurnAbort> {
        let mut git_status = None;
        let outcome = match resumption {
            Some(resumption) => Box::pin(self.resume(resumption)).await?,
            None => {
                git_status = GitStatus::start(&self.agent);
                Box::pin(self.begin()).await?
            }
        };
        if let Some(outcome) = outcome {
            return Ok(outcome);
        }
        if let Some(status) = &mut git_status {
            status.wait_briefly().await;
        }
        let mut repetitions = RepetitionTracker::default();
        loop {
            self.hold_off_restart().await?;
            if let Some(limit) = self.reached_limit() {
                return self.end_as_capped(limit).await;
            }
            self.agent.report_outside_changes().await?;
            self.add_pending_input().await?;
            self.heed_halt()?;
            self.follow_plan_mode()?;
            if let Some(status) = &git_status
                && status.report(&self.agent)?
            {
                git_status = None;
            }
            self.allow_restart()?;
            let Some(reply) = Box::pin(self.request_step()).await? else { continue };
            let calls = self.record_reply(&reply)?;
            if calls.is_empty() {
                match Box::pin(self.conclude(&reply)).await? {
                    Some(outcome) => return Ok(outcome),
                    None => continue,
                }
            }
            self.retries.cut_replies = 0;
            let gists = Box::pin(self.dispatch(&calls)).await?;
            match repetitions.observe(&calls, &gists) {
                Repetition::None => {}
                Repetition::Repeating => self.add_note(include_str!("prompts/repeating.md"))?,
                Repetition::Stuck => {
                    let text = "The model made the same calls six times with the same results.";
                    self.agent.transaction()?.notice(Level::Warning, text)?;
                    return Ok(TurnOutcome::Stuck);
                }
            }
        }
    }

    /// Decides whether a reply without calls ends the turn. It doesn't if it is no whole answer, if
    /// its plan was put to the user, if a hook objects, if the check fails, or if a steering text has
    /// come in.
    async fn conclude(&mut self, reply: &Reply) -> Result<Option<TurnOutcome>, TurnAbort> {
        let completed = match self.examine_answer(reply).await? {
            Some(completed @ TurnOutcome::Completed(_)) => completed,
            other => return Ok(other),
        };
        let answer = self.read_turn(|turn| turn.answer.clone())?;
        if self.offer_plan(&answer).await? || self.read_turn(|turn| !turn.unsent.is_empty())? {
            return Ok(None);
        }
        self.hold_off_restart().await?;
        // The check comes last, so that it also covers what a hook changes.
        if self.run_stop_hooks(answer).await? {
            return Ok(None);
        }
        let outcome = self.run_check(completed).await?;
        if let Some(TurnOutcome::Completed(_)) = outcome {
            // Under one lock, so that a steering text either gets its step or is a turn of its own.
            let mut transaction = self.agent.transaction()?;
            if transaction.turns.running.as_ref().is_some_and(|turn| !turn.unsent.is_empty()) {
                return Ok(None);
            }
            transaction.seal();
        }
        Ok(outcome)
    }

    /// Adds what has come in since the last step: steering texts, and the ends of jobs.
    async fn add_pending_input(&self) -> Result<(), TurnAbort> {
        self.deliver_steering().await?;
        self.agent.transaction()?.report_ended_jobs(self.agent.root().session.jobs())?;
        Ok(())
    }

    /// Makes one last request, for a summary of what was reached.
    async fn end_as_capped(&mut self, limit: Limit) -> Result<TurnOutcome, TurnAbort> {
        // The time budget doesn't apply to this request.
        self.cancel = self.agent.cancel.clone();
        self.agent.transaction()?.close_step()?;
        match self.request_final_summary().await {
            Ok(()) => {}
            Err(TurnAbort::Stopped) => return Err(TurnAbort::Stopped),
            Err(abort) => {
                let cause = abort.into_message();
                let text = format!("The turn reached its limit, and has no summary. {cause}");
                self.agent.transaction()?.notice(Level::Warning, text)?;
            }
        }
        Ok(TurnOutcome::Capped(limit))
    }

    /// The limit that forbids another step, if one does.
    pub fn reached_limit(&self) -> Option<Limit> {
        if self.has_reached_step_cap() {
            Some(Limit::Steps)
        } else if self.agent.is_out_of_tokens() {
            Some(Limit::Tokens)
        } else {
            None
        }
    }

    /// A cap of zero means that there is none.
    fn has_reached_step_cap(&self) -> bool {
        let cap = self.agent.settings().max_turns.unwrap_or(self.agent.config().max_turns);
        let state = self.agent.session.state();
        cap > 0 && state.turns.running.as_ref().is_some_and(|turn| turn.steps >= cap)
    }

    /// Starts a task that fires `self.cancel` when the time budget is spent, if the turn has one.
    fn start_budget_timer(&self) -> Option<AbortOnDropHandle<()>> {
        let budget = Duration::try_from_secs_f64(self.agent.request.budget.seconds?).ok()?;
        let started_at = self.agent.session.state().turns.running.as_ref()?.started_at;
        let elapsed = Timestamp::now().duration_since(started_at).unsigned_abs();
        let cancel = self.cancel.clone();
        let timer = tokio::spawn(async move {
            tokio::time::sleep(budget.saturating_sub(elapsed)).await;
            cancel.cancel();
        });
        Some(AbortOnDropHandle::new(timer))
    }

    /// Reads from what the session knows of this turn.
    pub fn read_turn<T>(&self, read: impl FnOnce(&Turn) -> T) -> Result<T, TurnAbort> {
        let state = self.agent.session.state();
        Ok(read(state.turns.require_running().map_err(Error::internal)?))
    }

    /// Adds a text for the model that clients don't see.
    pub fn add_note(&self, text: &str) -> Result<(), TurnAbort> {
        self.agent.transaction()?.append_private(PrivateEntry::note(text))?;
        Ok(())
    }
}
