//! The loop.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use cxagent_protocol::{ErrorKind, Level};
use futures_util::FutureExt;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::repetition::{Repetition, Trend};
use super::reply::Patience;
use super::{Equipment, Halt, Scope};
use crate::provider::Model;
use crate::session::{Aside, Ending, Error, Task};

/// An agent during one turn. What must outlast a crash is in the session, not here.
pub(super) struct Turn {
    pub scope: Arc<Scope>,
    pub model: Model,
    pub equipment: Arc<Equipment>,
    /// Fires with the scope's token, and when the time budget is spent.
    pub cancel: CancellationToken,
    /// Compactions in a row that made no room.
    pub fruitless: u32,
}

/// Runs a started turn until it is ready to be closed. It returns whatever happens in it.
pub async fn run_turn(
    scope: Arc<Scope>,
    equipment: impl Future<Output = Result<Equipment, Halt>>,
) -> Ending {
    let work = async {
        let started = scope.cancel.run_until_cancelled(Turn::start(scope.clone(), equipment)).await;
        started.ok_or(Halt::Stopped)??.run().await
    };
    let outcome = tokio::select! {
        biased;
        outcome = AssertUnwindSafe(work).catch_unwind() => {
            outcome.unwrap_or_else(|_| Err(Error::internal("the turn panicked; see the daemon's log").into()))
        }
        error = scope.session.failure() => Err(error.into()),
    };
    scope.host.providers.release(&scope.caller());
    outcome.unwrap_or_else(Ending::from)
}

impl Turn {
    async fn start(
        scope: Arc<Scope>,
        equipment: impl Future<Output = Result<Equipment, Halt>>,
    ) -> Result<Self, Halt> {
        if !scope.session.cwd.is_dir() {
            let cwd = scope.session.cwd.display();
            let message = format!(
                "the session's folder {cwd} is gone; restore it, or move the session with `--resume ID --cwd DIR`"
            );
            return Err(Halt::failed(ErrorKind::Config, message));
        }
        let provider = scope.snapshot.provider(scope.settings().provider.as_deref());
        let model =
            scope.host.providers.model(provider.map_err(Error::config)?, &scope.env).await?;
        let equipment = equipment.await?.into();
        let turn =
            Self { cancel: scope.cancel.child_token(), scope, model, equipment, fruitless: 0 };
        turn.brief()?;
        turn.warn_of_idle_denials()?;
        Ok(turn)
    }

    async fn run(mut self) -> Result<Ending, Halt> {
        if let Task::Compress = self.scope.order.task {
            return self.compress().await;
        }
        self.announce_start().await?;
        let ending = self.answer().await.unwrap_or_else(Ending::from);
        self.announce_end(&ending).await?;
        Ok(ending)
    }

    async fn answer(&mut self) -> Result<Ending, Halt> {
        let _timer = self.time_budget();
        match self.take_steps().await {
            Err(Halt::Stopped) if !self.scope.cancel.is_cancelled() => self.wrap_up().await,
            Ok(None) => self.wrap_up().await,
            Ok(Some(ending)) => Ok(ending),
            Err(halt) => Err(halt),
        }
    }

    /// Gives no ending if the turn reaches its step cap or its token budget.
    async fn take_steps(&mut self) -> Result<Option<Ending>, Halt> {
        let (mut patience, mut repetition) = (Patience::default(), Repetition::default());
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
                    self.scope.edit()?.notice(Level::Warning, text)?;
                    return Ok(Some(Ending::Stuck));
                }
            }
        }
        Ok(None)
    }

    /// Adds what has come in since the last step: steering texts, and the ends of jobs.
    fn take_news(&self) -> Result<(), Halt> {
        let mut edit = self.scope.edit()?;
        edit.deliver()?;
        Ok(edit.report_ended_jobs()?)
    }

    /// One last request, for a summary of what was reached.
    async fn wrap_up(&mut self) -> Result<Ending, Halt> {
        self.cancel = self.scope.cancel.clone();
        self.scope.edit()?.close_step()?;
        match self.request_last_words().await {
            Err(Halt::Failed(error)) => {
                let text =
                    format!("The turn reached its limit, and has no summary. {}", error.message);
                self.scope.edit()?.notice(Level::Warning, text)?;
            }
            outcome => outcome?,
        }
        Ok(Ending::Capped)
    }

    fn is_capped(&self) -> bool {
        let cap = self.scope.settings().max_turns.unwrap_or(self.scope.config().max_turns);
        let steps = self.scope.session.state().turns.running.as_ref().map_or(0, |turn| turn.steps);
        (1..=steps).contains(&cap) || self.scope.is_out_of_tokens()
    }

    fn time_budget(&self) -> Option<AbortOnDropHandle<()>> {
        let budget = Duration::try_from_secs_f64(self.scope.order.budget.seconds?).ok()?;
        let started_at = self.scope.session.state().turns.running.as_ref()?.started_at;
        let left =
            budget.saturating_sub(Timestamp::now().duration_since(started_at).unsigned_abs());
        let cancel = self.cancel.clone();
        Some(AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep(left).await;
            cancel.cancel();
        })))
    }

    pub fn note(&self, text: &str) -> Result<(), Halt> {
        Ok(self.scope.edit()?.aside(Aside::note(text))?)
    }
}
