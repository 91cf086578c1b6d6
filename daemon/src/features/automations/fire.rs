//! One firing: from the checks before it to the commit of what it did.

use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{
    Error, Result, SessionHandle, State, Transaction, TurnKind, TurnRequest,
};
use cxagent_core::store::AutomationRecord;
use cxagent_os::Env;
use cxagent_protocol::{Event, FiringOutcome, Level, ScriptKind, code};
use jiff::Timestamp;

use super::body::{Body, FiringReport, Stage, Variables};
use super::event::Happening;
use super::handle::{AutomationHandle, tell};
use super::header::Header;
use super::rate::{MAX_FAILURES, TURNS_PER_HOUR, back_off};
use super::state::{Arming, AutomationState, Pending};
use crate::daemon::Daemon;
use crate::features::scripts::{Catalog, Source};
use crate::features::sessions;

const CALLED_OFF: &str = "the session was cancelled, or the automation disarmed";

pub async fn fire(
    daemon: &Arc<Daemon>,
    post: &AutomationHandle,
    session: &Arc<SessionHandle>,
    arming: &Arming,
    pending: &Pending,
) -> Result<()> {
    let shot = Shot { daemon, session, arming, pending };
    let Some(happening) = Happening::read(daemon, session, &pending.cause).await? else {
        for it in post.agenda.lock().armed.iter_mut() {
            it.pending.retain(|it| it != pending);
        }
        return Ok(());
    };
    let mut deeds = FiringReport::of(&arming.name, &happening);
    let turns_left = post.agenda.lock().turns.left(TURNS_PER_HOUR, Timestamp::now());
    let is_called_off = |state: &State| shot.is_called_off(state).then_some(());
    let was_stopped = tokio::select! {
        () = shot.run(happening, turns_left, &mut deeds) => false,
        stopped = session.until(is_called_off) => stopped.map(|()| true)?,
    };
    let settle = |agenda: &mut _, transaction: &mut Transaction| {
        shot.settle(agenda, transaction, deeds, was_stopped)
    };
    for event in post.commit(daemon, session, settle).await? {
        daemon.core.notify(session, &shot.env(), &event);
    }
    Ok(())
}

struct Shot<'a> {
    daemon: &'a Arc<Daemon>,
    session: &'a Arc<SessionHandle>,
    /// As it was before the firing.
    arming: &'a Arming,
    pending: &'a Pending,
}

impl Shot<'_> {
    async fn run(&self, happening: Happening, turns_left: usize, deeds: &mut FiringReport) {
        let Arming { name, args, state, firings, firings_per_hour, overrides, .. } = self.arming;
        if firings.left(*firings_per_hour, Timestamp::now()) == 0 {
            let reason = format!("it has fired {firings_per_hour} times in an hour");
            return deeds.abort(FiringOutcome::Limited, reason);
        }
        let loaded = match self.source() {
            Ok(source) => Header::load(name, &source).await,
            Err(error) => {
                deeds.abort(FiringOutcome::Failed, error.message);
                deeds.wishes.disarms = error.code == code::FORBIDDEN;
                return;
            }
        };
        let (header, program) = match loaded {
            Ok(loaded) => loaded,
            Err(fault) => return deeds.abort(FiringOutcome::Failed, fault),
        };
        let mut agent = AgentContext::outside_turn(self.daemon.core.clone(), self.session.clone());
        agent.request =
            TurnRequest { overrides: overrides.clone(), ..TurnRequest::default() }.into();
        agent.env = self.env();
        let stage = Stage { daemon: self.daemon, agent: agent.into() };
        let session = self.session.state().name.clone().unwrap_or(self.session.id.to_string());
        let event = happening.into_value(&session, self.pending.due);
        let body = Body { header: &header, stage: Some(&stage), turns_left, deeds };
        body.run(program, Variables { event, args, state }).await;
    }

    /// Only the very bytes that a person armed may run.
    fn source(&self) -> Result<Source> {
        let Arming { name, digest, .. } = self.arming;
        let cwd = self.session.cwd();
        let catalog = Catalog::of(&self.daemon.core, ScriptKind::Automation, &cwd)?;
        let script = catalog.find(name)?;
        if script.source.as_ref().is_ok_and(|source| source.digest() != *digest) {
            let message = "its file was edited since it was armed; arm it again";
            return Err(Error::new(code::FORBIDDEN, message));
        }
        script.runnable().cloned()
    }

    fn is_called_off(&self, state: &State) -> bool {
        state.automations_paused || !state.automations.contains(&self.arming.name)
    }

    /// Gives the events for the user's `notify` command.
    fn settle(
        &self,
        agenda: &mut AutomationState,
        transaction: &mut Transaction,
        mut deeds: FiringReport,
        was_stopped: bool,
    ) -> Result<Vec<Event>> {
        let name = &self.arming.name;
        let now = Timestamp::now();
        let place = agenda.armed.iter().position(|it| it.since == self.arming.since);
        if was_stopped || place.is_none() || self.is_called_off(transaction) {
            deeds.abort(FiringOutcome::Cancelled, CALLED_OFF);
        }
        self.send_message(transaction, &mut deeds);
        let started: Vec<_> = deeds.runs.iter().chain(&deeds.firing.turn_id).cloned().collect();
        started.iter().for_each(|_| agenda.turns.add(now));

        let mut news: Vec<_> =
            deeds.wishes.notifications.drain(..).map(|it| (Level::Info, it)).collect();
        if let Some(place) = place {
            let arming = &mut agenda.armed[place];
            arming.pass(self.pending, now);
            arming.fired(deeds.firing.outcome, deeds.is_counted(), now);
            arming.under_way.extend(started);
            if let Some(state) = deeds.wishes.state.take() {
                arming.state = state;
            }
            let is_over = deeds.wishes.disarms || arming.failures >= MAX_FAILURES;
            news.extend(self.trouble(&deeds, is_over));
            if is_over {
                agenda.armed.remove(place);
            }
        }
        let told = news.iter().map(|(level, text)| tell(transaction, *level, name, text));
        let told = told.collect::<Result<_>>()?;
        if deeds.wishes.disarms && deeds.firing.outcome != FiringOutcome::Failed {
            tell(transaction, Level::Info, name, "disarmed itself.")?;
        }
        let json = serde_json::to_string(&deeds.firing).map_err(Error::internal)?;
        transaction.record(AutomationRecord::Firing { name: name.clone(), json });
        Ok(told)
    }

    fn env(&self) -> Env {
        self.arming.env.clone().unwrap_or_else(|| self.session.env())
    }

    fn send_message(&self, transaction: &mut Transaction, deeds: &mut FiringReport) {
        let Some(draft) = deeds.wishes.message.take() else { return };
        let overrides = self.arming.overrides.clone();
        let order =
            TurnRequest { kind: TurnKind::Answer(draft), overrides, ..TurnRequest::default() };
        match sessions::submit(
            self.daemon,
            self.session,
            transaction,
            order,
            self.arming.env.clone(),
        ) {
            Ok(prompted) => deeds.firing.turn_id = Some(prompted.turn_id),
            Err(error) => deeds.abort(FiringOutcome::Failed, format!("message: {error}")),
        }
    }

    /// A person hears when trouble starts and when it ends the automation, not of each repeat.
    fn trouble(&self, deeds: &FiringReport, is_over: bool) -> Option<(Level, String)> {
        let outcome = deeds.firing.outcome;
        let reason = deeds.firing.reason.as_ref()?;
        match outcome {
            FiringOutcome::Failed if is_over => Some((Level::Error, format!("disarmed. {reason}"))),
            _ if outcome == self.arming.last_outcome => None,
            FiringOutcome::Failed => {
                let wait = back_off(self.arming.failures + 1);
                Some((Level::Warning, format!("failed, and rests for {wait:#}. {reason}")))
            }
            FiringOutcome::Limited => Some((Level::Warning, format!("held back, as {reason}."))),
            _ => None,
        }
    }
}
