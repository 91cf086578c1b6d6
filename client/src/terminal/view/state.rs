//! A session's description, and what the terminal knows about its running turn.

use std::collections::VecDeque;

use cxagent_protocol::{Event, EventBody, Session, StepWaiting};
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
        let is_new = self.session.apply(event);
        if is_new
            && let EventBody::TurnQueued(_) = event.body
            && let Some(queued) = self.session.queue.last_mut()
        {
            queued.text = excerpt(&queued.text, WAITING_CHARACTERS);
        }
        if self.session.turn_id.is_none() {
            self.waiting = None;
            self.steers.clear();
        }
        match &event.body {
            EventBody::TurnStarted(_) => self.turn_start = Some(event.time),
            _ if event.turn_id != self.session.turn_id => {}
            EventBody::StepWaiting(waiting) => self.waiting = Some(waiting.clone()),
            EventBody::StepResumed(_) => self.waiting = None,
            EventBody::TurnSteered(steer) => {
                self.steers.push_back(excerpt(&steer.text, WAITING_CHARACTERS));
            }
            EventBody::UserMessage(_) => {
                self.steers.pop_front();
            }
            _ => {}
        }
    }
}
