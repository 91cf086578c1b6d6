//! One firing: from the checks before it to the commit of what it did.

use std::sync::Arc;

use cxagent_protocol::{Event, FiringOutcome, Level, ScriptKind, code};
use jiff::Timestamp;

use super::agenda::{Agenda, Arming, Pending};
use super::body::{Body, Deeds, Stage, Variables};
use super::event::Happening;
use super::header::Header;
use super::post::{Post, tell};
use super::rate::{MAX_FAILURES, TURNS_PER_HOUR, back_off};
use crate::agent::Scope;
use crate::process::Env;
use crate::script::Catalog;
use crate::script::source::Source;
use crate::service::{Error, Result, Service};
use crate::session::{Edit, Handle, Order, State, Task};
use crate::store::AutomationRecord;

const CALLED_OFF: &str = "the session was cancelled, or the automation disarmed";

pub async fn fire(
    service: &Arc<Service>,
    post: &Post,
    session: &Arc<Handle>,
    arming: &Arming,
    pending: &Pending,
) -> Result<()> {
    let shot = Shot { service, session, arming, pending };
    let Some(happening) = Happening::read(service, session, &pending.cause).await? else {
        post.agenda.lock().armed.iter_mut().for_each(|it| it.pending.retain(|it| it != pending));
        return Ok(());
    };
    let mut deeds = Deeds::of(&arming.name, &happening);
    let turns_left = post.agenda.lock().turns.left(TURNS_PER_HOUR, Timestamp::now());
    let is_called_off = |state: &State| shot.is_called_off(state).then_some(());
    let was_stopped = tokio::select! {
        () = shot.run(happening, turns_left, &mut deeds) => false,
        stopped = session.until(is_called_off) => stopped.map(|()| true)?,
    };
    let settle = |agenda: &mut _, edit: &mut Edit| shot.settle(agenda, edit, deeds, was_stopped);
    for event in post.commit(service, session, settle).await? {
        service.host.notify(session, &shot.env(), &event);
    }
    Ok(())
}

struct Shot<'a> {
    service: &'a Arc<Service>,
    session: &'a Arc<Handle>,
    /// As it was before the firing.
    arming: &'a Arming,
    pending: &'a Pending,
}

impl Shot<'_> {
    async fn run(&self, happening: Happening, turns_left: usize, deeds: &mut Deeds) {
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
        let mut scope = Scope::outside_turn(self.service.host.clone(), self.session.clone());
        scope.order = Order { overrides: overrides.clone(), ..Order::default() }.into();
        scope.env = self.env();
        let stage = Stage { service: self.service, scope: scope.into() };
        let session = self.session.state().name.clone().unwrap_or(self.session.id.to_string());
        let event = happening.into_value(&session, self.pending.due);
        let body = Body { header: &header, stage: Some(&stage), turns_left, deeds };
        body.run(program, Variables { event, args, state }).await;
    }

    /// Only the very bytes that a person armed may run.
    fn source(&self) -> Result<Source> {
        let Arming { name, digest, .. } = self.arming;
        let catalog = Catalog::of(&self.service.host, ScriptKind::Automation, &self.session.cwd)?;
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
        agenda: &mut Agenda,
        edit: &mut Edit,
        mut deeds: Deeds,
        was_stopped: bool,
    ) -> Result<Vec<Event>> {
        let (name, now) = (&self.arming.name, Timestamp::now());
        let place = agenda.armed.iter().position(|it| it.since == self.arming.since);
        if was_stopped || place.is_none() || self.is_called_off(edit) {
            deeds.abort(FiringOutcome::Cancelled, CALLED_OFF);
        }
        self.send_message(edit, &mut deeds);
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
        let told = news.iter().map(|(level, text)| tell(edit, *level, name, text));
        let told = told.collect::<Result<_>>()?;
        if deeds.wishes.disarms && deeds.firing.outcome != FiringOutcome::Failed {
            tell(edit, Level::Info, name, "disarmed itself.")?;
        }
        let json = serde_json::to_string(&deeds.firing).map_err(Error::internal)?;
        edit.record(AutomationRecord::Firing { name: name.clone(), json });
        Ok(told)
    }

    fn env(&self) -> Env {
        self.arming.env.clone().unwrap_or_else(|| self.session.env())
    }

    fn send_message(&self, edit: &mut Edit, deeds: &mut Deeds) {
        let Some(draft) = deeds.wishes.message.take() else { return };
        let overrides = self.arming.overrides.clone();
        let order = Order { task: Task::Answer(draft), overrides, ..Order::default() };
        match self.service.submit(self.session, edit, order, self.arming.env.clone()) {
            Ok(prompted) => deeds.firing.turn_id = Some(prompted.turn_id),
            Err(error) => deeds.abort(FiringOutcome::Failed, format!("message: {error}")),
        }
    }

    /// A person hears when trouble starts and when it ends the automation, not of each repeat.
    fn trouble(&self, deeds: &Deeds, is_over: bool) -> Option<(Level, String)> {
        let (outcome, reason) = (deeds.firing.outcome, deeds.firing.reason.as_ref()?);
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
