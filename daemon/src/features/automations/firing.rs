//! One firing, from the checks before it to the commit of what it did.

use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{
    Error, Result, SessionHandle, State, Transaction, TurnKind, TurnRequest,
};
use cxagent_core::store::AutomationRecord;
use cxagent_os::Env;
use cxagent_protocol::{Event, FiringOutcome, Level, ScriptKind, code};
use jiff::Timestamp;

use super::body::{Body, FiringReport, LiveContext, Variables};
use super::event::TriggerEvent;
use super::handle::{AutomationHandle, emit_notice};
use super::header::compile;
use super::rate::{MAX_FAILURES, MAX_TURNS_PER_HOUR, back_off};
use super::state::{Automation, AutomationState, PendingFiring};
use crate::daemon::Daemon;
use crate::features::scripts::{Catalog, Source};
use crate::features::sessions;

const CANCELLED: &str = "the session was cancelled, or the automation disarmed";
const CUT_SHORT: &str = "a restart of the daemon cut it short, and its calls are not repeated";

/// Runs an automation's script for one pending firing, and commits what it did.
pub async fn fire(
    daemon: &Arc<Daemon>,
    handle: &AutomationHandle,
    session: &Arc<SessionHandle>,
    automation: &Automation,
    pending: &PendingFiring,
) -> Result<()> {
    let Some(event) = TriggerEvent::read(daemon, session, &pending.cause).await? else {
        // The cause has gone, for this automation and for all others.
        for automation in &mut handle.state.lock().armed {
            automation.pending.retain(|other| other != pending);
        }
        return Ok(());
    };
    let _hold = session.pause().hold().await;
    let _delay = session.pause().delay_handover();
    let context = FiringContext { daemon, session, automation, pending };
    let mut report = FiringReport::new(&automation.name, event.trigger);
    let turns_left = handle.state.lock().turns.remaining(MAX_TURNS_PER_HOUR, Timestamp::now());
    let cancelled =
        session.until(|state| if context.is_cancelled(state) { Some(()) } else { None });
    let running = async {
        tokio::select! {
            () = context.run_script(event, turns_left, &mut report) => Ok(false),
            waited = cancelled => waited.map(|()| true),
        }
    };
    let ended = session.pause().unless_frozen(running).await;
    let was_cancelled = match ended {
        Some(was_cancelled) => was_cancelled?,
        None if report.may_have_acted() => {
            report.abort(FiringOutcome::Failed, CUT_SHORT);
            false
        }
        // The next daemon runs it from its start.
        None => return Ok(()),
    };
    let apply = |state: &mut AutomationState, transaction: &mut Transaction| {
        context.apply(state, transaction, report, was_cancelled)
    };
    for event in handle.commit(daemon.sessions.store(), session, apply).await? {
        daemon.core.notify(session, &context.env(), &event);
    }
    Ok(())
}

struct FiringContext<'a> {
    daemon: &'a Arc<Daemon>,
    session: &'a Arc<SessionHandle>,
    /// The automation as it was before the firing.
    automation: &'a Automation,
    pending: &'a PendingFiring,
}

impl FiringContext<'_> {
    async fn run_script(&self, event: TriggerEvent, turns_left: usize, report: &mut FiringReport) {
        let Automation { name, args, state, firings, firings_per_hour, .. } = self.automation;
        if firings.remaining(*firings_per_hour, Timestamp::now()) == 0 {
            let reason = format!("it has fired {firings_per_hour} times in an hour");
            report.abort(FiringOutcome::Limited, reason);
            return;
        }
        let source = match self.armed_source() {
            Ok(source) => source,
            Err(error) => {
                report.abort(FiringOutcome::Failed, error.message);
                // Only a person can let an edited script run again, so retrying is of no use.
                report.effects.disarms = error.code == code::FORBIDDEN;
                return;
            }
        };
        let (header, program) = match compile(name, &source).await {
            Ok(compiled) => compiled,
            Err(error) => {
                report.abort(FiringOutcome::Failed, format!("{error:#}"));
                return;
            }
        };
        let live = LiveContext { daemon: self.daemon, agent: Arc::new(self.agent()) };
        let session_name = self.session.state().name.clone();
        let session_name = session_name.as_deref().unwrap_or(&self.session.id);
        let event = event.into_value(session_name, self.pending.due);
        let body = Body { header: &header, live: Some(live), turns_left, report };
        body.run(program, Variables { event, args, state }).await;
    }

    /// Only the very bytes that a person armed may run.
    fn armed_source(&self) -> Result<Source> {
        let cwd = self.session.cwd();
        let catalog = Catalog::new(&self.daemon.core, ScriptKind::Automation, &cwd)?;
        let script = catalog.find(&self.automation.name)?;
        if script.source()?.digest() != self.automation.digest {
            let message = "its file was edited since it was armed; arm it again";
            return Err(Error::new(code::FORBIDDEN, message));
        }
        script.approved_source().cloned()
    }

    fn agent(&self) -> AgentContext {
        let mut agent = AgentContext::outside_turn(self.daemon.core.clone(), self.session.clone());
        let overrides = self.automation.overrides.clone();
        agent.request = TurnRequest { overrides, ..TurnRequest::default() }.into();
        agent.env = self.env();
        agent.cancel = self.daemon.stopping.child_token();
        agent
    }

    fn env(&self) -> Env {
        self.automation.env.clone().unwrap_or_else(|| self.session.env())
    }

    fn is_cancelled(&self, session: &State) -> bool {
        session.automations_paused || !session.automations.contains(&self.automation.name)
    }

    /// Applies the firing's effects, and adds it to the history. Returns the events for the user's
    /// `notify` command.
    fn apply(
        &self,
        state: &mut AutomationState,
        transaction: &mut Transaction,
        mut report: FiringReport,
        was_cancelled: bool,
    ) -> Result<Vec<Event>> {
        let name = &self.automation.name;
        let now = Timestamp::now();
        let index =
            state.armed.iter().position(|armed| armed.armed_seq == self.automation.armed_seq);
        if was_cancelled || index.is_none() || self.is_cancelled(transaction) {
            report.abort(FiringOutcome::Cancelled, CANCELLED);
        }
        self.send_message(transaction, &mut report);
        let mut started_ids = report.run_ids.clone();
        if let Some(turn_id) = &report.firing.turn_id {
            started_ids.push(turn_id.clone());
        }
        for _ in &started_ids {
            state.turns.add(now);
        }

        let mut notices = Vec::new();
        for text in report.effects.notifications.drain(..) {
            notices.push((Level::Info, text));
        }
        if let Some(index) = index {
            let automation = &mut state.armed[index];
            automation.remove_pending(self.pending, now);
            automation.record_outcome(report.firing.outcome, report.is_counted(), now);
            automation.unfinished.extend(started_ids);
            if let Some(script_state) = report.effects.state.take() {
                automation.state = script_state;
            }
            let is_disarmed = report.effects.disarms || automation.failures >= MAX_FAILURES;
            if let Some(notice) = self.failure_notice(&report, is_disarmed) {
                notices.push(notice);
            }
            if is_disarmed {
                state.armed.remove(index);
            }
        }

        let mut events = Vec::new();
        for (level, text) in notices {
            events.push(emit_notice(transaction, level, name, &text)?);
        }
        if report.effects.disarms && report.firing.outcome != FiringOutcome::Failed {
            emit_notice(transaction, Level::Info, name, "disarmed itself.")?;
        }
        let json = serde_json::to_string(&report.firing).map_err(Error::internal)?;
        transaction.record(AutomationRecord::Firing { name: name.clone(), json });
        Ok(events)
    }

    fn send_message(&self, transaction: &mut Transaction, report: &mut FiringReport) {
        let Some(message) = report.effects.message.take() else { return };
        let request = TurnRequest {
            kind: TurnKind::Answer(message),
            overrides: self.automation.overrides.clone(),
            ..TurnRequest::default()
        };
        let env = self.automation.env.clone();
        match sessions::submit(self.daemon, self.session, transaction, request, env) {
            Ok(prompted) => report.firing.turn_id = Some(prompted.turn_id),
            Err(error) => report.abort(FiringOutcome::Failed, format!("message: {error}")),
        }
    }

    /// The user is told when failures start and when they disarm the automation, but not of each
    /// repeat.
    fn failure_notice(&self, report: &FiringReport, is_disarmed: bool) -> Option<(Level, String)> {
        let outcome = report.firing.outcome;
        let reason = report.firing.reason.as_ref()?;
        if outcome == FiringOutcome::Failed && is_disarmed {
            return Some((Level::Error, format!("disarmed. {reason}")));
        }
        if outcome == self.automation.last_outcome {
            return None;
        }
        match outcome {
            FiringOutcome::Failed => {
                let wait = back_off(self.automation.failures + 1);
                Some((Level::Warning, format!("failed, and rests for {wait:#}. {reason}")))
            }
            FiringOutcome::Limited => Some((Level::Warning, format!("held back, as {reason}."))),
            _ => None,
        }
    }
}
