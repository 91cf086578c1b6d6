//! Goes on with another model when the turn's own is down or out of quota.

use std::collections::VecDeque;
use std::time::Duration;

use cxagent_protocol::{Level, StepRetrying};
use cxagent_provider::{Model, Outage, Patience};
use jiff::Timestamp;

use super::abort::TurnAbort;
use super::context::AgentContext;
use crate::session::Error;

/// The models that a turn has left to turn to. The next turn begins with its own model again.
#[derive(Default)]
pub(super) struct Fallbacks {
    untried: VecDeque<String>,
    /// The first model that was left although its outage may pass. If no other serves, the turn
    /// waits for this one, so that having a fallback never makes a turn fail sooner.
    worth_waiting_for: Option<Model>,
    /// The step in which the last daemon had parked the turn, and when it was to give up.
    inherited_wait: Option<(u32, Timestamp)>,
}

impl Fallbacks {
    /// The fallbacks' own lists are not followed, and none is tried twice.
    pub fn of(agent: &AgentContext) -> Self {
        let mut fallbacks = Self::default();
        if let Some(turn) = &agent.session.state().turns.running
            && let Some(parked) = &turn.parked
        {
            fallbacks.inherited_wait = Some((turn.steps, parked.give_up_at));
        }
        // Whatever is wrong with the choice is reported when the model is made ready.
        if let Ok(own) = agent.snapshot.provider(agent.settings().provider.as_deref()) {
            for name in &own.fallback {
                if *name != own.name && !fallbacks.untried.contains(name) {
                    fallbacks.untried.push_back(name.clone());
                }
            }
        }
        fallbacks
    }

    pub fn patience(&self, agent: &AgentContext) -> Patience {
        let max_wait = agent.config().max_wait;
        let mut parked_for = None;
        if let Some((step, give_up_at)) = self.inherited_wait
            && agent.session.state().turns.running.as_ref().is_some_and(|turn| turn.steps == step)
        {
            let time_left = Duration::try_from(give_up_at.duration_since(Timestamp::now()));
            parked_for = Some(max_wait.saturating_sub(time_left.unwrap_or_default()));
        }
        Patience { max_wait, has_fallback: !self.untried.is_empty(), parked_for }
    }

    /// Returns the model that takes over after `abort`, or else that error. `failed` is absent if
    /// the turn's model could not even be made ready.
    pub async fn take_over(
        &mut self,
        agent: &AgentContext,
        failed: Option<&Model>,
        mut abort: TurnAbort,
    ) -> Result<Model, TurnAbort> {
        if let TurnAbort::Unavailable(_, Outage::Passing) = abort
            && self.worth_waiting_for.is_none()
        {
            self.worth_waiting_for = failed.cloned();
        }
        loop {
            let TurnAbort::Unavailable(error, outage) = &abort else { return Err(abort) };
            let Some(name) = self.untried.pop_front() else {
                let is_time_up = *outage == Outage::Outlasted;
                let Some(model) = self.worth_waiting_for.take_if(|_| !is_time_up) else {
                    return Err(abort);
                };
                announce(agent, &model.config().name, &error.message)?;
                return Ok(model);
            };
            announce(agent, &name, &error.message)?;
            match prepare(agent, &name).await {
                Ok(model) => return Ok(model),
                // A fallback whose key is missing must not keep the turn from the others.
                Err(TurnAbort::Failed(error) | TurnAbort::Unavailable(error, _)) => {
                    abort = TurnAbort::Unavailable(error, Outage::Lasting);
                }
                Err(other) => return Err(other),
            }
        }
    }
}

async fn prepare(agent: &AgentContext, name: &str) -> Result<Model, TurnAbort> {
    let provider = agent.snapshot.provider(Some(name)).map_err(Error::config)?;
    let env = agent.env_for(&provider);
    Ok(agent.core.providers.model(provider, &env).await?)
}

fn announce(agent: &AgentContext, name: &str, problem: &str) -> Result<(), TurnAbort> {
    let mut transaction = agent.transaction()?;
    transaction.notice(Level::Warning, format!("This turn goes on with \"{name}\". {problem}"))?;
    // This drops whatever the failed model had streamed.
    let reason = format!("\"{name}\" takes over");
    transaction.emit(StepRetrying { reason, delay_ms: 0, parked: None })?;
    drop(transaction);
    if agent.parent.is_some() {
        let text = format!("A sub-agent's model is not available, so it goes on with \"{name}\".");
        agent.root().transaction()?.warn_once(&text)?;
    }
    Ok(())
}
