//! Passes what sessions have in memory to the next daemon, which goes on with their turns.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cxagent_os::Env;
use cxagent_protocol::{Ask, Interruption, Resolution, SessionUpdated, StepRetrying, ToolCall};
use cxagent_provider::Message;
use serde::{Deserialize, Serialize};

use super::closing::{self, Entry, TurnOutcome};
use super::error::Result;
use super::handle::Unstored;
use super::hook_memory::HookMemory;
use super::in_flight::InFlight;
use super::pause::Hold;
use super::private::TurnKind;
use super::proposal::Proposal;
use super::queue::StartedTurn;
use super::transaction::Transaction;
use crate::config::McpConfig;

/// What one session has beside its log. It holds secrets, so it is never stored. A later version
/// reads it, so a new field needs a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SessionMemory {
    env: Option<Env>,
    hooks: HookMemory,
    mcp: BTreeMap<String, Arc<McpConfig>>,
    notes: Vec<String>,
    /// Only a session that is at work has this.
    pub(super) in_flight: Option<InFlight>,
}

/// Where a turn that the last daemon had begun goes on.
pub enum Resumption {
    /// The model is to be asked next.
    Request,
    /// These calls have no result yet. Each comes with the reason why its arguments can't be used.
    Calls(Vec<(ToolCall, Option<String>)>),
    /// The model has answered.
    Answer,
}

impl SessionMemory {
    pub(super) fn of(unstored: &Unstored) -> Self {
        Self {
            env: unstored.env.lock().clone(),
            hooks: unstored.hooks.lock().clone(),
            mcp: unstored.mcp.lock().clone(),
            notes: unstored.jobs.take_notes(),
            in_flight: None,
        }
    }

    pub(super) fn into_unstored(self) -> Unstored {
        let unstored = Unstored {
            env: self.env.into(),
            hooks: self.hooks.into(),
            mcp: self.mcp.into(),
            ..Unstored::default()
        };
        for note in self.notes {
            unstored.jobs.add_note(note);
        }
        unstored
    }
}

/// What a turn records while it runs.
impl Transaction<'_> {
    pub fn set_turn_hold(&mut self, hold: Option<Hold>) {
        self.guarded.holds.turn = hold;
    }

    /// Makes a restart wait until this call has its result.
    pub fn hold_for_call(&mut self, call_id: &str, hold: Hold) {
        self.guarded.holds.calls.insert(call_id.into(), hold);
    }

    pub fn mark_begun(&mut self) {
        self.guarded.in_flight.turn.has_begun = true;
    }

    pub fn set_call_problems(&mut self, problems: HashMap<String, String>) {
        self.guarded.in_flight.turn.problems = problems;
    }

    /// Keeps the environment of a workflow's run for the next daemon, or forgets it.
    pub fn set_run_env(&mut self, run_id: &str, env: Option<Env>) {
        match env {
            Some(env) => self.guarded.in_flight.envs.insert(run_id.into(), env),
            None => self.guarded.in_flight.envs.remove(run_id),
        };
    }

    pub fn run_env(&self, run_id: &str) -> Option<Env> {
        self.guarded.in_flight.envs.get(run_id).cloned()
    }

    /// Makes an ask outlast a restart, since its call or plan would ask the same again.
    pub fn keep_ask(&mut self, ask: Ask) {
        self.guarded.in_flight.asks.push(ask);
    }

    /// Forgets the asks of a call, or without a call that of the plan. Those of the last daemon that
    /// were not asked again are withdrawn. Returns whether a person has denied one of those.
    pub fn settle_asks(&mut self, child_id: Option<&str>, call_id: Option<&str>) -> Result<bool> {
        self.drop_asks(|ask| {
            ask.child_id.as_deref() == child_id && ask.call_id.as_deref() == call_id
        })
    }

    /// Withdraws the asks of a sub-agent that nobody has taken up.
    pub fn settle_asks_of(&mut self, child_id: &str) -> Result<()> {
        self.drop_asks(|ask| ask.child_id.as_deref() == Some(child_id)).map(drop)
    }

    fn drop_asks(&mut self, is_chosen: impl Fn(&Ask) -> bool) -> Result<bool> {
        let in_flight = &mut self.guarded.in_flight;
        in_flight.asks.retain(|ask| !is_chosen(ask));
        let left: Vec<_> = in_flight.inherited_asks.extract_if(.., |ask| is_chosen(ask)).collect();
        let mut is_denied = false;
        for ask in left {
            let closed = self.asks.closed.get(&ask.ask_id);
            is_denied |= closed.is_some_and(|closed| closed.decision == Resolution::Deny);
            self.withdraw(&ask.ask_id)?;
        }
        Ok(is_denied)
    }

    /// Ends all turns as a stop does, and says what they need in order to go on.
    pub fn interrupt(&mut self, needs: &str) -> Result<()> {
        self.extend(closing::close_turns(self, &TurnOutcome::Interrupted(Interruption::Stopped)))?;
        self.emit_in(None, SessionUpdated { needs: Some(needs.into()), ..Default::default() })?;
        Ok(())
    }
}

/// How the next daemon goes on.
impl Transaction<'_> {
    /// Closes only what can't go on in a session that the last daemon left at work.
    pub(super) fn inherit(&mut self, mut in_flight: InFlight) -> Result<()> {
        in_flight.inherited_asks.append(&mut in_flight.asks);
        let mut entries = Vec::new();
        for open in &self.asks.open {
            if in_flight.inherited_asks.iter().all(|kept| kept.ask_id != open.ask.ask_id) {
                entries.push(closing::withdraw(open));
            }
        }
        self.extend(entries)?;
        self.guarded.in_flight = in_flight;

        let Some(turn) = &self.turns.running else { return Ok(()) };
        if matches!(turn.request.kind, TurnKind::Merge) {
            let outcome = TurnOutcome::Interrupted(Interruption::Stopped);
            return self.extend(closing::close_turns(self, &outcome));
        }
        let id = Some(turn.request.turn_id.as_str());
        let mut entries = Vec::new();
        if let Some(stopped) = closing::stopped_check(turn) {
            entries.push(Entry::event(id, stopped));
        }
        let has_streamed = !turn.streamed.is_empty() || !turn.reasoned.is_empty();
        // A turn that waits for its own model stays parked. A sub-agent parks its parent anew.
        let is_parked_by_child = turn.parked.is_some() && !self.conversation.open_calls.is_empty();
        if has_streamed || turn.is_waiting || is_parked_by_child {
            let reason = "the daemon was restarted".into();
            entries.push(Entry::event(id, StepRetrying { reason, ..StepRetrying::default() }));
        }
        self.extend(entries)?;
        self.guarded.cancel = self.session.common.stopping.child_token();
        if self.guarded.in_flight.turn.is_cancelled {
            self.guarded.cancel.cancel();
        }
        self.guarded.is_unclaimed = true;
        Ok(())
    }

    /// Whether the running turn is the last daemon's, and no task runs it yet.
    pub fn is_unclaimed(&self) -> bool {
        self.guarded.is_unclaimed
    }

    /// Gives that turn, to the first caller only.
    pub fn claim_turn(&mut self) -> Option<StartedTurn> {
        if !std::mem::take(&mut self.guarded.is_unclaimed) {
            return None;
        }
        Some(self.started_turn(self.turns.running.as_ref()?.request.clone()))
    }

    /// Gives the ids of the turns that were closed at this session's loading because of a crash.
    pub fn take_crashed_turns(&mut self) -> Vec<String> {
        std::mem::take(&mut self.guarded.crashed_turns)
    }

    /// Where the running turn goes on. It is `None` for one that starts from its beginning.
    pub fn resumption(&self) -> Option<Resumption> {
        let progress = &self.guarded.in_flight.turn;
        let turn = self.turns.running.as_ref().filter(|_| progress.has_begun)?;
        let conversation = &self.conversation;
        let Some(Message::Assistant { calls, .. }) = conversation.messages.last().map(Arc::as_ref)
        else {
            return Some(if turn.awaits_check { Resumption::Answer } else { Resumption::Request });
        };
        if calls.is_empty() {
            return Some(Resumption::Answer);
        }
        let mut unanswered = Vec::new();
        for (call, open) in calls.iter().zip(&conversation.open_calls) {
            if open.result.is_none() {
                unanswered.push((call.clone(), progress.problems.get(&call.call_id).cloned()));
            }
        }
        Some(Resumption::Calls(unanswered))
    }

    pub fn inherited_plan_ask(&self) -> Option<Ask> {
        self.guarded.in_flight.inherited_plan().cloned()
    }

    /// Gives the id under which the last daemon asked just this. Its answer may be there already.
    pub fn claim_ask(&mut self, ask: &Ask, proposal: &mut Option<Proposal>) -> Option<String> {
        // A newer version, or the classifier, may word the reason in another way.
        let is_same = |old: &Ask| {
            *old == Ask { ask_id: old.ask_id.clone(), reason: old.reason.clone(), ..ask.clone() }
        };
        let index = self.guarded.in_flight.inherited_asks.iter().position(is_same)?;
        let old = self.guarded.in_flight.inherited_asks.remove(index);
        let id = old.ask_id.clone();
        // What a person wrote in place of the edit is not in the log, so they are asked again.
        if self.asks.closed.get(&id).is_some_and(|closed| closed.amended.is_some()) {
            return None;
        }
        if self.asks.find(&id).is_some()
            && let Some(proposal) = proposal.take()
        {
            self.guarded.proposals.insert(id.clone(), proposal);
        }
        self.keep_ask(old);
        Some(id)
    }
}
