//! A session's turns: the running one, those that wait, and what is kept of the past ones.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use cxagent_protocol::{
    AssistantMessage, CheckFinished, CheckStarted, Outcome, Parked, Prompted, Settings, Usage,
};
use jiff::Timestamp;

use crate::session::error::InvalidEntry;
use crate::session::private::{PendingMessage, TurnKind, TurnRequest};

#[derive(Default)]
pub struct Turns {
    pub running: Option<Turn>,
    pub queue: VecDeque<Arc<TurnRequest>>,
    pub past: HashMap<String, PastTurn>,
    /// The id of the turn that was requested last.
    pub newest: Option<String>,
    /// The turns that `continue` takes up: the one that was interrupted or has just failed, and
    /// then those that an interruption left waiting.
    pub unfinished: Vec<String>,
    /// The outcome of the last turn that ran.
    pub last_outcome: Option<Outcome>,
    /// The replies to prompts that came with an idempotency key.
    pub keys: HashMap<String, Prompted>,
    /// The overrides of the turns in which a plan was approved. Their jobs outlast them.
    pub overrides_after_plan: HashMap<String, Settings>,
}

#[derive(Default)]
pub struct Turn {
    pub request: Arc<TurnRequest>,
    /// The messages that are not yet in the conversation.
    pub unsent: VecDeque<PendingMessage>,
    pub started_at: Timestamp,
    /// When the model last sent something.
    pub active_at: Timestamp,
    pub steps: u32,
    /// The usage includes that of the turn's sub-agents.
    pub usage: Usage,
    /// Whether the turn waits for a slot of its provider.
    pub is_waiting: bool,
    /// Set while the turn waits for its provider to come back.
    pub parked: Option<Parked>,
    /// What the newest call or check does.
    pub activity: Option<String>,
    /// The text of a reply that is under way.
    pub streamed: String,
    /// The reasoning of that reply.
    pub reasoned: String,
    /// The text of the last reply, with the pieces before it that the output limit cut. It is
    /// empty if that reply asked for tools.
    pub answer: String,
    /// Whether the next reply is the rest of `answer`.
    pub is_answer_open: bool,
    pub running_check: Option<CheckStarted>,
    pub last_check: Option<CheckFinished>,
    pub failed_checks: u32,
    /// Whether the check of `answer` was begun, and has not come to its end.
    pub awaits_check: bool,
    /// How many more times the check could run when it was last begun, that run included.
    tries_left: Option<u32>,
    /// Whether a prompt was too large or refused, and was taken out of the conversation.
    pub(super) has_lost_prompt: bool,
    pub denials: Vec<String>,
    pub notices: Vec<String>,
    /// The files that have unsaved changes in an editor.
    pub unsaved: Vec<PathBuf>,
}

pub struct PastTurn {
    /// The `seq` of its `turn.ended`.
    pub ended_seq: u64,
    pub outcome: Outcome,
    /// What an interrupted or failed turn left undone.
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

    pub fn require_running(&self) -> Result<&Turn, InvalidEntry> {
        self.running.as_ref().ok_or(InvalidEntry("no turn is running"))
    }

    pub(super) fn running_mut(&mut self) -> Result<&mut Turn, InvalidEntry> {
        self.running.as_mut().ok_or(InvalidEntry("no turn is running"))
    }

    pub(super) fn enqueue(&mut self, request: Arc<TurnRequest>) {
        if let Some(continued) = &request.continues
            && let Some(past) = self.past.get_mut(continued)
        {
            past.remainder = None;
            past.continued_as = Some(request.turn_id.clone());
        }
        self.newest = Some(request.turn_id.clone());
        self.queue.push_back(request);
    }

    pub(super) fn start(&mut self, id: &str, time: Timestamp) -> Result<&Turn, InvalidEntry> {
        if self.running.is_some() {
            return Err(InvalidEntry("a turn is running already"));
        }
        let request = self.dequeue(id)?;
        let unsent = match request.message() {
            Some(message) => VecDeque::from([message.clone()]),
            None => VecDeque::new(),
        };
        if request.continues.is_none() {
            // Other work follows the failed turn, so `continue` takes that up only by its id.
            let has_failed = |past: &PastTurn| past.outcome == Outcome::Failed;
            self.unfinished.retain(|id| !self.past.get(id).is_some_and(has_failed));
        }
        let mut turn = Turn { unsent, started_at: time, active_at: time, ..Turn::default() };
        if let TurnKind::Recheck(answer) = &request.kind {
            turn.answer.clone_from(answer);
            turn.awaits_check = true;
        }
        turn.request = request;
        Ok(self.running.insert(turn))
    }

    pub(super) fn end(&mut self, id: &str, outcome: Outcome, seq: u64) -> Result<(), InvalidEntry> {
        let is_interrupted = outcome == Outcome::Interrupted;
        let mut remainder = None;
        if let Some(turn) = self.running.take_if(|turn| turn.request.turn_id == id) {
            self.last_outcome = Some(outcome);
            let is_unfinished =
                is_interrupted || (outcome == Outcome::Failed && !turn.has_lost_prompt);
            if is_unfinished && !matches!(turn.request.kind, TurnKind::Merge) {
                self.mark_unfinished(&turn.request);
                remainder = Some(turn.into_remainder());
            }
        } else {
            let request = self.dequeue(id)?;
            if is_interrupted {
                self.unfinished.push(id.into());
                remainder = Some(Arc::unwrap_or_clone(request));
            }
        }
        let past = PastTurn {
            ended_seq: seq,
            outcome,
            remainder: remainder.map(Box::new),
            continued_as: None,
        };
        self.past.insert(id.into(), past);
        Ok(())
    }

    /// Prompts that an earlier interruption left waiting stay, unless other work was begun since.
    fn mark_unfinished(&mut self, request: &TurnRequest) {
        let mut waiting = std::mem::replace(&mut self.unfinished, vec![request.turn_id.clone()]);
        if request.continues.is_some() {
            waiting.retain(|id| self.past.get(id).is_some_and(|past| past.remainder.is_some()));
            self.unfinished.extend(waiting);
        }
    }

    /// A turn that is out of the conversation can't be continued.
    pub(super) fn forget_remainder(&mut self, id: &str) {
        self.unfinished.retain(|other| other != id);
        if let Some(past) = self.past.get_mut(id) {
            past.remainder = None;
        }
    }

    fn dequeue(&mut self, id: &str) -> Result<Arc<TurnRequest>, InvalidEntry> {
        let index = self.queue.iter().position(|request| request.turn_id == id);
        index
            .and_then(|index| self.queue.remove(index))
            .ok_or(InvalidEntry("no such turn is queued"))
    }
}

impl Turn {
    /// The reasoning of the reply that is under way, if it has any.
    pub fn reasoning(&self) -> Option<String> {
        if self.reasoned.is_empty() { None } else { Some(self.reasoned.clone()) }
    }

    /// The answer as far as it has come, with a reply that is under way.
    pub fn answer_so_far(&self) -> String {
        if self.streamed.is_empty() || self.is_answer_open {
            format!("{}{}", self.answer, self.streamed)
        } else {
            self.streamed.clone()
        }
    }

    pub(super) fn add_reply(&mut self, reply: &AssistantMessage) {
        if !self.is_answer_open || !reply.tool_calls.is_empty() {
            self.answer = String::new();
        }
        if reply.tool_calls.is_empty() {
            self.answer.push_str(&reply.text);
        }
        self.steps += 1;
        self.streamed = String::new();
        self.reasoned = String::new();
        self.wait_for_slot(false);
        self.is_answer_open = false;
        self.awaits_check = false;
    }

    pub(super) fn wait_for_slot(&mut self, is_waiting: bool) {
        self.is_waiting = is_waiting;
        self.parked = None;
    }

    pub(super) fn start_check(&mut self, started: &CheckStarted) {
        self.running_check = Some(started.clone());
        if started.purpose.is_some() {
            return;
        }
        self.awaits_check = true;
        self.tries_left = Some(started.tries.saturating_sub(self.failed_checks));
    }

    pub(super) fn finish_check(&mut self, finished: &CheckFinished) {
        self.running_check = None;
        if finished.purpose.is_some() {
            return;
        }
        self.last_check = Some(finished.clone());
        if finished.stopped == Some(true) {
            return;
        }
        self.awaits_check = false;
        if !finished.has_passed() {
            self.failed_checks += 1;
            self.tries_left = self.tries_left.map(|tries| tries.saturating_sub(1));
        }
    }

    /// The request that continues this turn where it stopped.
    fn into_remainder(self) -> TurnRequest {
        let mut request = Arc::unwrap_or_clone(self.request);
        let spent = self.active_at.duration_since(self.started_at).as_secs_f64();
        request.budget.seconds = request.budget.seconds.map(|seconds| (seconds - spent).max(0.0));
        request.budget_of = Some(request.budget_id().into());
        if let Some(until) = &mut request.until
            && let Some(tries) = self.tries_left
        {
            until.tries = Some(tries.max(1));
        }
        if self.awaits_check {
            request.kind = TurnKind::Recheck(self.answer);
        } else if !matches!(request.kind, TurnKind::Compress) {
            request.kind = TurnKind::Resume;
        }
        request
    }
}
