//! The loop.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use cxagent_protocol::{ErrorKind, Level};
use cxagent_provider::Model;
use futures_util::FutureExt;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::abort::TurnAbort;
use super::context::AgentContext;
use super::hook_dispatch::{run_turn_end_hooks, run_turn_start_hooks};
use super::repetition::{Repetition, Trend};
use super::reply::RetryCounts;
use super::toolset::Toolset;
use crate::session::{Error, PrivateEntry, TurnKind, TurnOutcome};

/// An agent during one turn. What must outlast a crash is in the session, not here.
pub(super) struct TurnLoop {
    pub agent: Arc<AgentContext>,
    pub model: Model,
    pub toolset: Arc<Toolset>,
    /// Fires with the scope's token, and when the time budget is spent.
    pub cancel: CancellationToken,
    /// Compactions in a row that made no room.
    pub failed_compactions: u32,
}

/// Runs a started turn until it is ready to be closed. It returns whatever happens in it.
pub async fn run_turn(
    agent: Arc<AgentContext>,
    toolset: impl Future<Output = Result<Toolset, TurnAbort>>,
) -> TurnOutcome {
    let work = async {
        let started =
            agent.cancel.run_until_cancelled(TurnLoop::start(agent.clone(), toolset)).await;
        started.ok_or(TurnAbort::Stopped)??.run().await
    };
    let outcome = tokio::select! {
        biased;
        outcome = AssertUnwindSafe(work).catch_unwind() => {
            outcome.unwrap_or_else(|_| Err(Error::internal("the turn panicked; see the daemon's log").into()))
        }
        error = agent.session.failure() => Err(error.into()),
    };
    agent.core.providers.release(&agent.caller());
    outcome.unwrap_or_else(TurnOutcome::from)
}

impl TurnLoop {
    async fn start(
        agent: Arc<AgentContext>,
        toolset: impl Future<Output = Result<Toolset, TurnAbort>>,
    ) -> Result<Self, TurnAbort> {
        if !agent.session.cwd().is_dir() {
            let cwd = agent.session.cwd().display().to_string();
            let message = format!(
                "the session's folder {cwd} is gone; restore it, or move the session with `--resume ID --cwd DIR`"
            );
            return Err(TurnAbort::failed(ErrorKind::Config, message));
        }
        let provider = agent.snapshot.provider(agent.settings().provider.as_deref());
        let model =
            agent.core.providers.model(provider.map_err(Error::config)?, &agent.env).await?;
        let toolset = toolset.await?.into();
        let turn = Self {
            cancel: agent.cancel.child_token(),
            agent,
            model,
            toolset,
            failed_compactions: 0,
        };
        turn.brief()?;
        turn.warn_of_idle_denials()?;
        Ok(turn)
    }

    async fn run(mut self) -> Result<TurnOutcome, TurnAbort> {
        if let TurnKind::Compress = self.agent.request.kind {
            return self.compress().await;
        }
        run_turn_start_hooks(&self.agent, &self.toolset).await?;
        let ending = self.answer().await.unwrap_or_else(TurnOutcome::from);
        run_turn_end_hooks(&self.agent, &self.toolset, &ending).await?;
        Ok(ending)
    }

    async fn answer(&mut self) -> Result<TurnOutcome, TurnAbort> {
        let _timer = self.time_budget();
        match self.take_steps().await {
            Err(TurnAbort::Stopped) if !self.agent.cancel.is_cancelled() => self.wrap_up().await,
            Ok(None) => self.wrap_up().await,
            Ok(Some(ending)) => Ok(ending),
            Err(abort) => Err(abort),
        }
    }

    /// Gives no ending if the turn reaches its step cap or its token budget.
    async fn take_steps(&mut self) -> Result<Option<TurnOutcome>, TurnAbort> {
        let mut patience = RetryCounts::default();
        let mut repetition = Repetition::default();
        while !self.is_capped() {
            self.take_news()?;
            let reply = self.request_step().await?;
            let calls = self.record(&reply)?;
            if calls.is_empty() {
                match self.conclude(&reply, &mut patience).await? {
                    Some(ending) => return Ok(Some(ending)),
                    None => continue,
                }
            }
            let results = self.dispatch(&calls).await?;
            match repetition.observe(&calls, &results) {
                Trend::Moving => {}
                Trend::Repeating => self.note(include_str!("prompts/repeating.md"))?,
                Trend::Stuck => {
                    let text = "The model made the same call six times with the same result.";
                    self.agent.transaction()?.notice(Level::Warning, text)?;
                    return Ok(Some(TurnOutcome::Stuck));
                }
            }
        }
        Ok(None)
    }

    /// Adds what has come in since the last step: steering texts, and the ends of jobs.
    fn take_news(&self) -> Result<(), TurnAbort> {
        let mut transaction = self.agent.transaction()?;
        transaction.deliver()?;
        Ok(transaction.report_ended_jobs()?)
    }

    /// One last request, for a summary of what was reached.
    async fn wrap_up(&mut self) -> Result<TurnOutcome, TurnAbort> {
        self.cancel = self.agent.cancel.clone();
        self.agent.transaction()?.close_step()?;
        match self.request_last_words().await {
            Err(TurnAbort::Failed(error)) => {
                let text =
                    format!("The turn reached its limit, and has no summary. {}", error.message);
                self.agent.transaction()?.notice(Level::Warning, text)?;
            }
            outcome => outcome?,
        }
        Ok(TurnOutcome::Capped)
    }

    fn is_capped(&self) -> bool {
        let cap = self.agent.settings().max_turns.unwrap_or(self.agent.config().max_turns);
        let steps = self.agent.session.state().turns.running.as_ref().map_or(0, |turn| turn.steps);
        (1..=steps).contains(&cap) || self.agent.is_out_of_tokens()
    }

    fn time_budget(&self) -> Option<AbortOnDropHandle<()>> {
        let budget = Duration::try_from_secs_f64(self.agent.request.budget.seconds?).ok()?;
        let started_at = self.agent.session.state().turns.running.as_ref()?.started_at;
        let left =
            budget.saturating_sub(Timestamp::now().duration_since(started_at).unsigned_abs());
        let cancel = self.cancel.clone();
        Some(AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep(left).await;
            cancel.cancel();
        })))
    }

    pub fn note(&self, text: &str) -> Result<(), TurnAbort> {
        Ok(self.agent.transaction()?.append_private(PrivateEntry::note(text))?)
    }
}
