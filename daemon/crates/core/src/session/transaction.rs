//! Appending to a log, which is the only way to change a session.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use cxagent_os::Env;
use cxagent_protocol::{Ask, Cause, Event, EventBody, Level, Notice, Outcome, Resolution};
use parking_lot::MutexGuard;

use super::client::current_cause;
use super::clock::now;
use super::closing;
use super::closing::Entry;
use super::error::{Error, InvalidEntry, Result};
use super::file_change::digest;
use super::handle::{Guarded, SessionHandle};
use super::in_flight::Holds;
use super::json::to_stored_json;
use super::private::PrivateEntry;
use super::proposal::Proposal;
use super::state::{State, is_transient};
use crate::config::McpConfig;
use crate::store::{AutomationRecord, Batch, Listing, Record};

/// Holds a session's lock. Each entry is applied to the state at once, and all of them are queued
/// for one commit when the transaction is dropped.
pub struct Transaction<'a> {
    pub(super) session: &'a SessionHandle,
    pub(super) guarded: MutexGuard<'a, Guarded>,
    turn_id: Option<&'a str>,
    records: Vec<Record>,
    was_busy: bool,
    /// Whether something has changed by which sessions are looked up in the store.
    needs_listing: bool,
    /// Whether an event other than a delta or live output was appended.
    needs_announcing: bool,
    needs_sync: bool,
    /// Whether [`Self::commit_now`] sees to the commit.
    commits_now: bool,
}

impl SessionHandle {
    /// Locks the session in order to change it.
    pub fn transaction(&self) -> Result<Transaction<'_>> {
        self.check()?;
        self.touch();
        let guarded = self.guarded.lock();
        Ok(Transaction {
            session: self,
            turn_id: None,
            records: Vec::new(),
            was_busy: guarded.state.is_busy(),
            needs_listing: false,
            needs_announcing: false,
            needs_sync: false,
            commits_now: false,
            guarded,
        })
    }
}

impl<'a> Transaction<'a> {
    /// Makes the events that follow belong to a turn.
    pub fn in_turn(mut self, turn_id: Option<&'a str>) -> Self {
        self.turn_id = turn_id;
        self
    }

    pub fn emit(&mut self, body: impl Into<EventBody>) -> Result<Event> {
        self.emit_in(self.turn_id, body)
    }

    pub fn emit_in(&mut self, turn_id: Option<&str>, body: impl Into<EventBody>) -> Result<Event> {
        let body = body.into();
        let cause = self.cause_of(turn_id, &body);
        let turn_id = turn_id.map(Into::into);
        self.append(Event { time: now(), body, turn_id, cause, seq: 0 })
    }

    /// The client that caused an event. Some events come long after the request that did.
    fn cause_of(&self, turn_id: Option<&str>, body: &EventBody) -> Cause {
        match body {
            EventBody::TurnStarted(_) => {
                self.turns.queue.front().map(|request| request.cause.clone()).unwrap_or_default()
            }
            EventBody::UserMessage(_) => {
                let message = self.turns.running.as_ref().and_then(|turn| turn.unsent.front());
                message.map(|message| message.cause.clone()).unwrap_or_default()
            }
            EventBody::TurnEnded(ended) if ended.outcome == Outcome::Cancelled => {
                let is_running = turn_id.is_some_and(|id| self.turns.is_running(id));
                if is_running { self.guarded.cancelled_by.clone() } else { current_cause() }
            }
            // This body has a `by` of its own.
            EventBody::AskClosed(closed) if closed.decision != Resolution::Withdrawn => {
                Cause { by: None, ..current_cause() }
            }
            EventBody::TurnQueued(_)
            | EventBody::TurnSteered(_)
            | EventBody::SessionUpdated(_)
            | EventBody::SessionRewound(_)
            | EventBody::SessionRedone(_)
            | EventBody::ContextReset(_)
            | EventBody::WorkflowUpdated(_) => current_cause(),
            _ => Cause::default(),
        }
    }

    /// Appends an event with the next `seq`.
    pub(super) fn append(&mut self, mut event: Event) -> Result<Event> {
        event.seq = self.head + 1;
        let json = to_stored_json(&event)?;
        let is_of_running_turn = event.turn_id.as_ref().is_some_and(|id| self.turns.is_running(id));
        self.guarded
            .state
            .apply(&event)
            .map_err(|reason| refused(event.body.type_name(), reason))?;
        self.release_what_has_ended(&event, is_of_running_turn);
        let is_transient = is_transient(&event.body);
        self.needs_announcing |= !is_transient;
        if let EventBody::SessionUpdated(change) = &event.body {
            self.needs_listing |= change.name.is_some() || change.labels.is_some();
        }
        self.records.push(Record::Event { seq: event.seq, is_transient, json });
        Ok(event)
    }

    fn release_what_has_ended(&mut self, event: &Event, is_of_running_turn: bool) {
        let guarded = &mut *self.guarded;
        match (&event.body, &event.turn_id) {
            (EventBody::AskClosed(closed), _) => _ = guarded.proposals.remove(&closed.ask_id),
            (EventBody::ToolFinished(call), _) => _ = guarded.holds.calls.remove(&call.call_id),
            (EventBody::TurnEnded(_), Some(turn_id)) => {
                guarded.in_flight.envs.remove(turn_id);
                if is_of_running_turn {
                    guarded.in_flight.end_turn();
                    guarded.holds = Holds::default();
                }
            }
            _ => {}
        }
    }

    pub fn append_private(&mut self, private: PrivateEntry) -> Result<()> {
        let json = to_stored_json(&private)?;
        self.guarded
            .state
            .apply_private(private)
            .map_err(|reason| refused("a private entry", reason))?;
        self.records.push(Record::Private { after_seq: self.head, json });
        Ok(())
    }

    /// Makes this commit count only once it would survive a power cut.
    pub fn require_sync(&mut self) {
        self.needs_sync = true;
    }

    /// Ends the transaction, and doesn't leave its commit until the task yields.
    pub fn commit_now(mut self) {
        let session = self.session;
        self.commits_now = true;
        drop(self);
        session.log.commit_now();
    }

    /// Stores a large value, and returns the key for [`SessionHandle::blob`].
    pub fn blob(&mut self, data: Vec<u8>) -> String {
        let digest = digest(&data);
        self.records.push(Record::Blob { digest: digest.clone(), data });
        digest
    }

    /// Stores a record beside the log, in the same commit.
    pub fn record(&mut self, record: AutomationRecord) {
        self.records.push(Record::Automation(record));
    }

    pub fn notice(&mut self, level: Level, text: impl Into<String>) -> Result<()> {
        self.emit(Notice { level, text: text.into() })?;
        Ok(())
    }

    /// Gives a warning, unless this session has had it.
    pub fn warn_once(&mut self, text: &str) -> Result<()> {
        if self.notices.contains(text) { Ok(()) } else { self.notice(Level::Warning, text) }
    }

    pub fn set_env(&mut self, env: Env) -> Result<()> {
        self.append_private(PrivateEntry::Environment { path: env.get("PATH").map(Into::into) })?;
        *self.session.unstored.env.lock() = Some(env);
        Ok(())
    }

    pub fn set_mcp_servers(&mut self, servers: BTreeMap<String, Arc<McpConfig>>) -> Result<()> {
        self.append_private(PrivateEntry::McpServers { names: servers.keys().cloned().collect() })?;
        *self.session.unstored.mcp.lock() = servers;
        Ok(())
    }

    pub fn open_ask(&mut self, ask: Ask, proposal: Option<Proposal>) -> Result<Event> {
        if let Some(proposal) = proposal {
            self.guarded.proposals.insert(ask.ask_id.clone(), proposal);
        }
        self.emit(ask)
    }

    /// The edit that an open ask is for.
    pub fn proposal(&self, ask_id: &str) -> Option<&Proposal> {
        self.guarded.proposals.get(ask_id)
    }

    /// Closes an ask that nobody waits for any more, unless it has been answered.
    pub fn withdraw(&mut self, ask_id: &str) -> Result<()> {
        let Some(open) = self.asks.find(ask_id) else { return Ok(()) };
        self.extend([closing::withdraw(open)])
    }

    /// Closes an ask whose call a new rule allows, unless it has been answered.
    pub fn allow_by_rule(&mut self, ask_id: &str) -> Result<()> {
        let Some(open) = self.asks.find(ask_id) else { return Ok(()) };
        self.extend([closing::allow_by_rule(open)])
    }

    /// Closes what a step that was stopped left open, so that the turn can take another.
    pub fn close_step(&mut self) -> Result<()> {
        self.extend(closing::close_step(self))
    }

    pub(super) fn extend(&mut self, entries: impl IntoIterator<Item = Entry>) -> Result<()> {
        for entry in entries {
            match entry {
                Entry::Event { turn_id, body } => {
                    self.emit_in(turn_id.as_deref(), *body)?;
                }
                Entry::Private(private) => self.append_private(private)?,
            }
        }
        Ok(())
    }

    /// Takes the entries so far out of this transaction's commit. The caller must store them or give up.
    pub(super) fn take_records(&mut self) -> Vec<Record> {
        std::mem::take(&mut self.records)
    }

    pub(super) fn put_back(&mut self, records: Vec<Record>) {
        self.records = records;
    }

    /// The session's new row in the store, if it needs one.
    fn listing(&self) -> serde_json::Result<Option<Listing>> {
        let is_unchanged =
            self.records.iter().all(|record| matches!(record, Record::Automation(_)));
        // A session that stays busy stays loaded, and is listed from memory.
        let stays_busy = self.was_busy && self.is_busy();
        if is_unchanged || (stays_busy && !self.needs_listing) {
            return Ok(None);
        }
        Ok(Some(Listing {
            id: self.origin.id.clone(),
            name: self.name.clone(),
            parent_id: self.origin.parent_id.clone(),
            cwd: self.origin.cwd.to_string_lossy().into(),
            is_closed: self.is_closed,
            is_busy: self.is_busy(),
            summary: serde_json::to_string(&self.describe())?,
        }))
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if self.records.is_empty() {
            return;
        }
        let log = &self.session.log;
        match self.listing() {
            Ok(listing) => {
                let records = std::mem::take(&mut self.records);
                log.append(Batch { records, listing, needs_sync: self.needs_sync });
                if !self.commits_now {
                    log.commit_soon();
                }
            }
            Err(error) => log.fail(format!("can't store the session: {error}")),
        }
        if self.needs_announcing {
            self.session.announce();
        }
    }
}

impl Deref for Transaction<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.guarded.state
    }
}

fn refused(entry: &str, reason: InvalidEntry) -> Error {
    Error::internal(format!("{entry} can't be added to the log, as {reason}"))
}
