//! A session's description, kept up to date by its events.

use std::collections::VecDeque;

use cxagent_protocol::{
    Event, EventBody, QueuedPrompt, Session, SessionUpdated, StepWaiting, WorkflowStatus,
    WorkflowUpdated,
};
use jiff::Timestamp;

use crate::render::excerpt;

/// A waiting prompt has one row, and may be megabytes long.
const WAITING_CHARACTERS: usize = 400;

#[derive(Default)]
pub struct State {
    pub session: Session,
    /// When the running turn began, if that is known.
    pub turn_start: Option<Timestamp>,
    /// Set while the next request waits for a provider slot.
    pub waiting: Option<StepWaiting>,
    /// The texts that will join the running turn after its step.
    pub steers: VecDeque<String>,
}

impl State {
    pub fn new(session: Session) -> Self {
        Self { session, ..Self::default() }
    }

    /// Also takes events that the description already holds, for what only they tell.
    pub fn apply(&mut self, event: &Event) {
        if event.seq > self.session.head {
            self.session.head = event.seq;
            describe(&mut self.session, event);
        }
        if self.session.turn_id.is_none() {
            (self.waiting, self.steers) = Default::default();
        }
        match &event.body {
            EventBody::TurnStarted(_) => self.turn_start = Some(event.time),
            _ if event.turn_id != self.session.turn_id => {}
            EventBody::StepWaiting(waiting) => self.waiting = Some(waiting.clone()),
            EventBody::StepResumed(_) => self.waiting = None,
            EventBody::TurnSteered(steer) => {
                self.steers.push_back(excerpt(&steer.text, WAITING_CHARACTERS));
            }
            EventBody::UserMessage(_) => _ = self.steers.pop_front(),
            _ => {}
        }
    }
}

fn describe(session: &mut Session, event: &Event) {
    let is_another_turn = |queued: &QueuedPrompt| Some(&queued.turn_id) != event.turn_id.as_ref();
    match &event.body {
        EventBody::TurnQueued(queued) => session.queue.push(QueuedPrompt {
            turn_id: event.turn_id.clone().unwrap_or_default(),
            text: excerpt(&queued.text, WAITING_CHARACTERS),
        }),
        EventBody::TurnStarted(started) => {
            session.queue.retain(is_another_turn);
            session.overrides.clone_from(&started.overrides);
            session.turn_id = event.turn_id.clone();
        }
        EventBody::TurnEnded(_) => {
            session.queue.retain(is_another_turn);
            if session.turn_id == event.turn_id {
                session.turn_id = None;
                session.overrides = None;
            }
        }
        EventBody::UsageAdded(added) => {
            session.usage += added.usage;
            *session.usage_by_provider.entry(added.provider.clone()).or_default() += added.usage;
        }
        EventBody::Ask(ask) => session.asks.push(ask.clone()),
        EventBody::AskClosed(closed) => session.asks.retain(|ask| ask.ask_id != closed.ask_id),
        EventBody::WorkflowUpdated(WorkflowUpdated { run, .. }) => {
            session.workflows.retain(|other| other.id != run.id);
            session.workflows.extend((run.status == WorkflowStatus::Running).then(|| run.clone()));
        }
        EventBody::WorkflowProgress(step) if step.phase.is_some() => {
            let runs = session.workflows.iter_mut().filter(|run| run.id == step.run_id);
            for run in runs {
                run.phase.clone_from(&step.phase);
            }
        }
        EventBody::WorkflowAgent(agent) => {
            let runs = session.workflows.iter_mut().filter(|run| run.id == agent.run_id);
            for run in runs {
                run.agents_started = run.agents_started.max(agent.number);
            }
        }
        EventBody::SessionUpdated(change) => update(session, change.clone()),
        _ => {}
    }
}

/// Only what the terminal shows is kept.
fn update(session: &mut Session, change: SessionUpdated) {
    fn set<T>(field: &mut T, value: Option<T>) {
        if let Some(value) = value {
            *field = value;
        }
    }
    set(&mut session.name, change.name.map(|name| Some(name).filter(|name| !name.is_empty())));
    set(&mut session.title, change.title);
    set(&mut session.cwd, change.cwd);
    set(&mut session.trusted, change.trusted);
    set(&mut session.status, change.status);
    set(&mut session.context, change.context);
    set(&mut session.todos, change.todos);
    set(&mut session.skills, change.skills);
    let old = &mut session.settings;
    let new = change.settings;
    set(&mut old.provider, new.provider.map(Some));
    set(&mut old.edits, new.edits.map(Some));
    set(&mut old.delegation, new.delegation.map(Some));
    set(&mut old.allow, new.allow.map(Some));
    set(&mut old.deny, new.deny.map(Some));
    set(&mut old.on_ask, new.on_ask.map(Some));
    set(&mut old.sandbox, new.sandbox.map(Some));
}
