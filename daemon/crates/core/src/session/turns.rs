//! A session's turns: the running one, those that wait, and what is kept of the past ones.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use cxagent_protocol::{Outcome, Prompted, Usage};
use jiff::Timestamp;

use super::private::{PendingMessage, TurnKind, TurnRequest};
use super::state::Refusal;

#[derive(Default)]
pub struct Turns {
    pub running: Option<Turn>,
    pub queue: VecDeque<Arc<TurnRequest>>,
    pub past: HashMap<String, Past>,
    pub newest: Option<String>,
    /// The turns that the last interruption ended: the one that ran, and then those that waited.
    pub interrupted: Vec<String>,
    /// That of the last turn that ran.
    pub last_outcome: Option<Outcome>,
    /// The replies to prompts that came with a key.
    pub keys: HashMap<String, Prompted>,
}

#[derive(Default)]
pub struct Turn {
    pub request: Arc<TurnRequest>,
    /// The texts that are not yet in the conversation.
    pub unsent: VecDeque<PendingMessage>,
    pub started_at: Timestamp,
    /// When it last showed signs of life.
    pub active_at: Timestamp,
    pub steps: u32,
    /// Sub-agents included.
    pub usage: Usage,
    pub is_waiting: bool,
    /// The text of a reply that is under way.
    pub streamed: String,
    /// The text of the last reply, unless that asked for tools.
    pub answer: String,
    pub denials: Vec<String>,
    pub notices: Vec<String>,
    pub changed_files: Vec<PathBuf>,
    pub unsaved: Vec<PathBuf>,
}

pub struct Past {
    /// The `seq` of its `turn.ended`.
    pub ended_seq: u64,
    pub outcome: Outcome,
    /// What an interrupted turn left undone.
    pub remainder: Option<Box<TurnRequest>>,
    pub continued_as: Option<String>,
}

impl Turns {
    pub fn is_running(&self, id: &str) -> bool {
        self.running.as_ref().is_some_and(|turn| turn.request.turn_id == id)
    }

    pub fn knows(&self, id: &str) -> bool {
        self.is_running(id)
            || self.past.contains_key(id)
            || self.queue.iter().any(|request| request.turn_id == id)
    }

    pub(super) fn current(&mut self) -> Result<&mut Turn, Refusal> {
        self.running.as_mut().ok_or("no turn is running")
    }

    pub(super) fn enqueue(&mut self, request: Arc<TurnRequest>) {
        if let Some(past) = request.continues.as_ref().and_then(|id| self.past.get_mut(id)) {
            past.remainder = None;
            past.continued_as = Some(request.turn_id.clone());
        }
        self.newest = Some(request.turn_id.clone());
        self.queue.push_back(request);
    }

    pub(super) fn start(&mut self, id: &str, time: Timestamp) -> Result<&Turn, Refusal> {
        if self.running.is_some() {
            return Err("a turn is running already");
        }
        let request = self.dequeue(id)?;
        let unsent = request.message().cloned().into_iter().collect();
        let turn = Turn { request, unsent, started_at: time, active_at: time, ..Turn::default() };
        Ok(self.running.insert(turn))
    }

    pub(super) fn end(&mut self, id: &str, outcome: Outcome, seq: u64) -> Result<(), Refusal> {
        let is_interrupted = outcome == Outcome::Interrupted;
        let mut rest = None;
        if let Some(turn) = self.running.take_if(|turn| turn.request.turn_id == id) {
            self.last_outcome = Some(outcome);
            if is_interrupted {
                self.begin_interruption(&turn.request);
                rest = Some(turn.rest());
            }
        } else {
            let request = self.dequeue(id)?;
            if is_interrupted {
                self.interrupted.push(id.into());
                rest = Some(Arc::unwrap_or_clone(request));
            }
        }
        let past =
            Past { ended_seq: seq, outcome, remainder: rest.map(Box::new), continued_as: None };
        self.past.insert(id.into(), past);
        Ok(())
    }

    /// Prompts that an earlier interruption left waiting stay, unless other work was begun since.
    fn begin_interruption(&mut self, request: &TurnRequest) {
        let mut waiting = std::mem::replace(&mut self.interrupted, vec![request.turn_id.clone()]);
        if request.continues.is_some() {
            waiting.retain(|id| self.past.get(id).is_some_and(|past| past.remainder.is_some()));
            self.interrupted.extend(waiting);
        }
    }

    /// A turn that is out of the conversation can't be continued.
    pub(super) fn give_up(&mut self, id: &str) {
        self.interrupted.retain(|other| other != id);
        if let Some(past) = self.past.get_mut(id) {
            past.remainder = None;
        }
    }

    fn dequeue(&mut self, id: &str) -> Result<Arc<TurnRequest>, Refusal> {
        let place = self.queue.iter().position(|request| request.turn_id == id);
        place.and_then(|place| self.queue.remove(place)).ok_or("no such turn is queued")
    }
}

impl Turn {
    pub(super) fn add_changed_file(&mut self, path: &PathBuf) {
        if !self.changed_files.contains(path) {
            self.changed_files.push(path.clone());
        }
    }

    /// The request that takes this turn up where it stopped.
    fn rest(self) -> TurnRequest {
        let mut request = Arc::unwrap_or_clone(self.request);
        let spent = self.active_at.duration_since(self.started_at).as_secs_f64();
        request.budget.seconds = request.budget.seconds.map(|seconds| (seconds - spent).max(0.0));
        request.budget_of = Some(request.budget_id().into());
        if request.message().is_some() {
            request.kind = TurnKind::Resume;
        }
        request
    }
}
