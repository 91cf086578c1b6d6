//! Starting, steering, stopping and ending turns.
//!
//! A turn ends and the next one starts under one lock, so a session with a queue is never idle.

use std::sync::Arc;

use cxagent_os::Env;
use cxagent_protocol::{
    Interruption, Prompted, SessionUpdated, Status, TurnQueued, TurnStarted, TurnSteered, code,
};
use tokio_util::sync::CancellationToken;

use super::closing;
use super::closing::TurnOutcome;
use super::error::{Error, Result};
use super::handle::ENVIRONMENT_LOST;
use super::private::{PendingMessage, PrivateEntry, TurnKind, TurnRequest};
use super::transaction::Transaction;

const MAX_WAITING: usize = 1000;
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
        request: TurnRequest,
        env: Option<Env>,
    ) -> Result<(Prompted, Option<StartedTurn>)> {
        self.require_no_rewind()?;
        check_room(self.turns.queue.len())?;
        let needs_title = self.title.is_empty();
        let title = request.message().filter(|_| needs_title).map(|draft| title(&draft.text));
        let status = self.is_closed.then_some(Status::Idle);
        if title.is_some() || status.is_some() {
            self.emit_in(None, SessionUpdated { title, status, ..Default::default() })?;
        }
        let turn_id = request.turn_id.clone();
        let text = request.text().to_owned();
        if let Some(env) = env.or_else(|| self.session.requesters_env(self)) {
            self.guarded.envs.insert(turn_id.clone(), env);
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
        let answers = |request: &TurnRequest| !matches!(request.kind, TurnKind::Compress);
        self.turns.running.as_ref().is_some_and(|turn| answers(&turn.request))
            && !self.guarded.cancel.is_cancelled()
    }

    pub fn steer(&mut self, draft: PendingMessage) -> Result<Prompted> {
        let turn = self.guarded.state.turns.current().map_err(Error::internal)?;
        check_room(turn.unsent.len())?;
        let turn_id = turn.request.turn_id.clone();
        self.emit_in(Some(&turn_id), TurnSteered { text: draft.text.clone() })?;
        self.append_private(PrivateEntry::Steer(draft))?;
        Ok(Prompted { turn_id, queued: false })
    }

    /// Puts the running turn's unsent texts into the conversation, unless a cancel has claimed them.
    pub fn deliver(&mut self) -> Result<()> {
        while let Some(turn) = &self.turns.running
            && let Some(draft) = turn.unsent.front()
            && !self.guarded.cancel.is_cancelled()
        {
            let turn_id = turn.request.turn_id.clone();
            self.emit_in(Some(&turn_id), closing::message(draft))?;
        }
        Ok(())
    }

    /// Cancels one turn, or all. Returns the texts that the model never saw, and the running turn
    /// if that has yet to end.
    pub fn cancel(&mut self, only: Option<&str>) -> Result<(Vec<String>, Option<String>)> {
        let is_meant = |request: &TurnRequest| only.is_none_or(|id| id == request.turn_id);
        let mut unsent = Vec::new();
        let mut ending = None;
        if let Some(turn) = self.turns.running.as_ref().filter(|turn| is_meant(&turn.request)) {
            if !self.guarded.cancel.is_cancelled() {
                unsent.extend(turn.unsent.iter().map(|draft| draft.text.clone()));
            }
            self.guarded.cancel.cancel();
            ending = Some(turn.request.turn_id.clone());
        }
        let queued: Vec<_> =
            self.turns.queue.iter().filter(|request| is_meant(request)).cloned().collect();
        for request in queued {
            unsent.extend(request.message().map(|draft| draft.text.clone()));
            self.guarded.envs.remove(&request.turn_id);
            self.extend([closing::close_queued(&request.turn_id, &TurnOutcome::Cancelled)])?;
        }
        Ok((unsent, ending))
    }

    /// Ends the running turn, and gives what must run next. That is the same turn again if a
    /// steering text came in after its answer.
    pub fn finish(&mut self, ending: TurnOutcome) -> Result<Option<StartedTurn>> {
        let turn = self.guarded.state.turns.current().map_err(Error::internal)?;
        let request = turn.request.clone();
        let has_unsent = !turn.unsent.is_empty();
        let ending = match ending {
            TurnOutcome::Completed(_) if !has_unsent => ending,
            _ if self.session.common.stopping.is_cancelled() => {
                return self
                    .close_all(&TurnOutcome::Interrupted(Interruption::Stopped))
                    .map(|()| None);
            }
            _ if self.guarded.cancel.is_cancelled() => TurnOutcome::Cancelled,
            TurnOutcome::Completed(_) => return Ok(Some(self.run(request))),
            _ => ending,
        };
        self.guarded.envs.remove(&request.turn_id);
        self.extend(closing::close_running(self, &ending))?;
        self.start_next()
    }

    pub(super) fn close_all(&mut self, ending: &TurnOutcome) -> Result<()> {
        self.guarded.envs.clear();
        self.extend(closing::close_all(self, ending))
    }

    fn start_next(&mut self) -> Result<Option<StartedTurn>> {
        let next = self.turns.queue.front().filter(|_| self.turns.running.is_none());
        let Some(request) = next.cloned() else { return Ok(None) };
        let id = Some(request.turn_id.as_str());
        self.guarded.cancel = self.session.common.stopping.child_token();
        let started = TurnStarted {
            continues: request.continues.clone(),
            overrides: request.overrides_if_any(),
            has_output_schema: request.output_schema.is_some().then_some(true),
        };
        self.emit_in(id, started)?;
        self.deliver()?;
        if matches!(request.kind, TurnKind::Resume) {
            self.append_private(PrivateEntry::note(include_str!("notes/resume.md")))?;
        }
        Ok(Some(self.run(request)))
    }

    /// What to tell a turn that was sent no environment of its own.
    pub fn environment_warning(&self) -> Option<&'static str> {
        let turn = self.turns.running.as_ref()?;
        let has_own = self.guarded.envs.get(&turn.request.turn_id).is_some_and(Env::was_sent);
        (self.had_env && !self.session.has_env() && !has_own).then_some(ENVIRONMENT_LOST)
    }

    fn run(&self, request: Arc<TurnRequest>) -> StartedTurn {
        let env = self.guarded.envs.get(&request.turn_id).cloned();
        StartedTurn { request, cancel: self.guarded.cancel.clone(), env }
    }
}

fn check_room(waiting: usize) -> Result<()> {
    if waiting < MAX_WAITING {
        return Ok(());
    }
    let message =
        format!("{MAX_WAITING} prompts are waiting already; wait for some, or cancel them");
    Err(Error::new(code::OVER_LIMIT, message))
}

/// The start of the first line.
pub fn title(prompt: &str) -> String {
    let line = prompt.trim().lines().next().unwrap_or_default();
    let mut printable = line.chars().map(|char| if char.is_control() { ' ' } else { char });
    let start: String = printable.by_ref().take(TITLE_CHARS).collect();
    format!("{}{}", start.trim_end(), if printable.next().is_some() { "…" } else { "" })
}
