//! Starting, steering, cancelling and ending turns.
//!
//! A turn ends and the next one starts under one lock, so a session with a queue is never idle.

use std::sync::Arc;

use cxagent_os::Env;
use cxagent_protocol::{
    Cause, Interruption, Prompted, SessionUpdated, Status, TurnQueued, TurnStarted, TurnSteered,
    code,
};
use tokio_util::sync::CancellationToken;

use super::client::current_cause;
use super::closing;
use super::closing::TurnOutcome;
use super::error::{Error, Result};
use super::private::{PendingMessage, PrivateEntry, TurnKind, TurnRequest};
use super::state::ENVIRONMENT_LOST;
use super::transaction::Transaction;

const MAX_WAITING_PROMPTS: usize = 1000;
const TITLE_CHARS: usize = 80;

/// A started turn. Whoever gets it must run it, and then call [`Transaction::finish`].
#[must_use]
pub struct StartedTurn {
    pub request: Arc<TurnRequest>,
    pub cancel: CancellationToken,
    /// The environment that came with the prompt.
    pub env: Option<Env>,
}

impl Transaction<'_> {
    /// Adds a turn. It starts at once, unless another is running.
    pub fn submit(
        &mut self,
        mut request: TurnRequest,
        env: Option<Env>,
    ) -> Result<(Prompted, Option<StartedTurn>)> {
        self.require_no_rewind()?;
        check_room(self.turns.queue.len())?;
        request.cause = current_cause();
        if let TurnKind::Answer(message) = &mut request.kind {
            message.cause = current_cause();
        }
        let mut change = SessionUpdated::default();
        if self.title.is_empty()
            && let Some(message) = request.message()
        {
            change.title = Some(title(&message.text));
        }
        if self.is_closed {
            change.status = Some(Status::Idle);
        }
        if change != SessionUpdated::default() {
            self.emit_in(None, change)?;
        }
        let turn_id = request.turn_id.clone();
        let text = request.text().to_owned();
        if let Some(env) = env.or_else(|| self.session.requesters_env(self)) {
            self.guarded.in_flight.envs.insert(turn_id.clone(), env);
        }
        self.append_private(PrivateEntry::TurnRequested(request.into()))?;
        let queued = self.turns.running.is_some();
        if queued {
            self.emit_in(Some(&turn_id), TurnQueued { text })?;
        }
        Ok((Prompted { turn_id, queued }, self.start_next()?))
    }

    /// Whether a turn is running that will take another step for a steering text.
    pub fn can_steer(&self) -> bool {
        let Some(turn) = &self.turns.running else { return false };
        !matches!(turn.request.kind, TurnKind::Compress | TurnKind::Merge)
            && !self.guarded.is_sealed
            && !self.guarded.cancel.is_cancelled()
    }

    /// Makes the running turn take no more steering texts. A later one is a turn of its own.
    pub fn seal(&mut self) {
        self.guarded.is_sealed = true;
    }

    /// Gives the running turn a message, which joins the conversation after the current step.
    pub fn steer(&mut self, message: PendingMessage) -> Result<Prompted> {
        let turn = self.turns.require_running().map_err(Error::internal)?;
        check_room(turn.unsent.len())?;
        let turn_id = turn.request.turn_id.clone();
        self.emit_in(Some(&turn_id), TurnSteered { text: message.text.clone() })?;
        self.append_private(PrivateEntry::Steer(PendingMessage {
            cause: current_cause(),
            ..message
        }))?;
        Ok(Prompted { turn_id, queued: false })
    }

    /// Puts the running turn's unsent texts into the conversation, unless a cancel has claimed them.
    pub fn deliver(&mut self) -> Result<()> {
        while self.deliver_next()?.is_some() {}
        Ok(())
    }

    /// Does that for the oldest text alone, and returns it.
    pub fn deliver_next(&mut self) -> Result<Option<PendingMessage>> {
        if let Some(turn) = &self.turns.running
            && let Some(message) = turn.unsent.front().cloned()
            && !self.guarded.cancel.is_cancelled()
        {
            let turn_id = turn.request.turn_id.clone();
            self.emit_in(Some(&turn_id), closing::user_message(&message))?;
            return Ok(Some(message));
        }
        Ok(None)
    }

    /// Cancels one turn, or all. Returns the texts that the model never saw, and the id of the
    /// running turn if it was cancelled, since that turn has yet to end.
    pub fn cancel(&mut self, only: Option<&str>) -> Result<(Vec<String>, Option<String>)> {
        let is_chosen = |request: &TurnRequest| only.is_none_or(|id| id == request.turn_id);
        let mut unsent = Vec::new();
        let mut stopping_turn = None;
        if let Some(turn) = &self.turns.running
            && is_chosen(&turn.request)
        {
            stopping_turn = Some(turn.request.turn_id.clone());
            if !self.guarded.cancel.is_cancelled() {
                unsent.extend(turn.unsent.iter().map(|message| message.text.clone()));
                self.guarded.cancelled_by = current_cause();
            }
            self.guarded.in_flight.turn.is_cancelled = true;
            self.guarded.cancel.cancel();
        }
        let queued: Vec<_> =
            self.turns.queue.iter().filter(|request| is_chosen(request)).cloned().collect();
        for request in queued {
            if let Some(message) = request.message() {
                unsent.push(message.text.clone());
            }
            self.extend([closing::close_queued(&request.turn_id, &TurnOutcome::Cancelled)])?;
        }
        Ok((unsent, stopping_turn))
    }

    /// Ends the running turn, and starts the next one that waits.
    pub fn finish(&mut self, mut outcome: TurnOutcome) -> Result<Option<StartedTurn>> {
        self.turns.require_running().map_err(Error::internal)?;
        // A turn that has done all its work counts as completed, whatever came in meanwhile.
        if !matches!(outcome, TurnOutcome::Completed(_)) {
            if self.session.common.stopping.is_cancelled() && !self.session.pause().is_frozen() {
                self.close_all(&TurnOutcome::Interrupted(Interruption::Stopped))?;
                return Ok(None);
            }
            if self.guarded.cancel.is_cancelled() {
                outcome = TurnOutcome::Cancelled;
            }
        }
        self.extend(closing::close_running(self, &outcome))?;
        self.start_next()
    }

    /// Closes what a crash or a full disk left open.
    pub(super) fn close_what_was_left(&mut self, outcome: &TurnOutcome) -> Result<()> {
        let running = self.turns.running.iter().map(|turn| &turn.request);
        let ids = running.chain(&self.turns.queue).map(|request| request.turn_id.clone()).collect();
        self.guarded.crashed_turns = ids;
        self.close_all(outcome)
    }

    pub(super) fn close_all(&mut self, outcome: &TurnOutcome) -> Result<()> {
        self.extend(closing::close_all(self, outcome))
    }

    fn start_next(&mut self) -> Result<Option<StartedTurn>> {
        if self.turns.running.is_some() {
            return Ok(None);
        }
        let Some(request) = self.turns.queue.front().cloned() else { return Ok(None) };
        let id = Some(request.turn_id.as_str());
        self.guarded.cancel = self.session.common.stopping.child_token();
        self.guarded.cancelled_by = Cause::default();
        self.guarded.is_sealed = false;
        let started = TurnStarted {
            continues: request.continues.clone(),
            overrides: request.overrides_if_any(),
            has_output_schema: if request.output_schema.is_some() { Some(true) } else { None },
        };
        self.emit_in(id, started)?;
        self.deliver()?;
        if matches!(request.kind, TurnKind::Resume) {
            self.append_private(PrivateEntry::note(include_str!("notes/resume.md")))?;
        }
        Ok(Some(self.started_turn(request)))
    }

    /// What to tell a turn that was sent no environment of its own.
    pub fn environment_warning(&self) -> Option<&'static str> {
        let turn = self.turns.running.as_ref()?;
        let has_own =
            self.guarded.in_flight.envs.get(&turn.request.turn_id).is_some_and(Env::was_sent);
        let is_lost = self.had_env && !self.session.has_env();
        if is_lost && !has_own { Some(ENVIRONMENT_LOST) } else { None }
    }

    pub(super) fn started_turn(&self, request: Arc<TurnRequest>) -> StartedTurn {
        let env = self.guarded.in_flight.envs.get(&request.turn_id).cloned();
        StartedTurn { request, cancel: self.guarded.cancel.clone(), env }
    }
}

fn check_room(waiting: usize) -> Result<()> {
    if waiting < MAX_WAITING_PROMPTS {
        return Ok(());
    }
    let message =
        format!("{MAX_WAITING_PROMPTS} prompts are waiting already; wait for some, or cancel them");
    Err(Error::new(code::OVER_LIMIT, message))
}

/// Makes a session's title from the start of a prompt's first line.
pub fn title(prompt: &str) -> String {
    let line = prompt.trim().lines().next().unwrap_or_default();
    let mut printable = line.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    let start: String = printable.by_ref().take(TITLE_CHARS).collect();
    let ellipsis = if printable.next().is_some() { "…" } else { "" };
    format!("{}{ellipsis}", start.trim_end())
}
