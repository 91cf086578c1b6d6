//! Appending to a log, which is the only way to change a session.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use cxagent_os::Env;
use cxagent_protocol::{Event, EventBody, Level, Notice};
use jiff::Timestamp;
use parking_lot::MutexGuard;
use sha2::{Digest, Sha256};

use super::closing;
use super::closing::Entry;
use super::error::{Error, Result};
use super::handle::{Guarded, SessionHandle};
use super::json::to_stored_json;
use super::private::PrivateEntry;
use super::state::{Refusal, State, is_transient};
use crate::config::McpConfig;
use crate::store::{AutomationRecord, Batch, Listing, Record};

/// Holds a session's lock. Each entry is applied to the state at once, and all of them are queued
/// for one commit when the edit is dropped.
pub struct Transaction<'a> {
    pub(super) session: &'a SessionHandle,
    pub(super) guarded: MutexGuard<'a, Guarded>,
    turn_id: Option<&'a str>,
    records: Vec<Record>,
    was_busy: bool,
    old_name: Option<String>,
    is_news: bool,
    needs_sync: bool,
}

impl<'a> Transaction<'a> {
    pub(super) fn new(session: &'a SessionHandle) -> Self {
        let guarded = session.guarded.lock();
        let was_busy = guarded.state.is_busy();
        let old_name = guarded.state.name.clone();
        Self {
            session,
            guarded,
            turn_id: None,
            records: vec![],
            was_busy,
            old_name,
            is_news: false,
            needs_sync: false,
        }
    }

    /// Makes the events that follow belong to a turn.
    pub fn in_turn(mut self, turn_id: Option<&'a str>) -> Self {
        self.turn_id = turn_id;
        self
    }

    pub fn emit(&mut self, body: impl Into<EventBody>) -> Result<Event> {
        self.emit_in(self.turn_id, body)
    }

    pub fn emit_in(&mut self, turn_id: Option<&str>, body: impl Into<EventBody>) -> Result<Event> {
        let turn_id = turn_id.map(Into::into);
        self.append(Event { time: now(), body: body.into(), turn_id, seq: 0 })
    }

    /// Gives an event the next `seq`.
    pub(super) fn append(&mut self, mut event: Event) -> Result<Event> {
        event.seq = self.head + 1;
        let json = to_stored_json(&event)?;
        self.guarded
            .state
            .apply(&event)
            .map_err(|refusal| refused(event.body.type_name(), refusal))?;
        let is_transient = is_transient(&event.body);
        self.is_news |= !is_transient;
        self.records.push(Record::Event { seq: event.seq, is_transient, json });
        Ok(event)
    }

    pub fn append_private(&mut self, private: PrivateEntry) -> Result<()> {
        let json = to_stored_json(&private)?;
        // A power cut must not keep a file's new content and lose the way back.
        self.needs_sync |= matches!(private, PrivateEntry::Edited(_));
        self.guarded.state.apply_aside(private).map_err(|refusal| refused("an aside", refusal))?;
        self.records.push(Record::Aside { after_seq: self.head, json });
        Ok(())
    }

    /// Stores a large value, and returns the key for [`SessionHandle::blob`].
    pub fn blob(&mut self, data: Vec<u8>) -> String {
        let digest = format!("{:x}", Sha256::digest(&data));
        self.records.push(Record::Blob { digest: digest.clone(), data });
        digest
    }

    /// Stores this beside the log, in the same commit.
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

    /// Closes an ask that nobody waits for any more, unless it has been answered.
    pub fn withdraw(&mut self, ask_id: &str) -> Result<()> {
        self.extend(self.asks.find(ask_id).map(closing::withdraw))
    }

    /// Closes what a step that was stopped left open, so that the turn can take another.
    pub fn close_step(&mut self) -> Result<()> {
        self.extend(closing::close_step(self))
    }

    pub(super) fn extend(&mut self, entries: impl IntoIterator<Item = Entry>) -> Result<()> {
        entries.into_iter().try_for_each(|entry| match entry {
            Entry::Event { turn_id, body } => self.emit_in(turn_id.as_deref(), *body).map(drop),
            Entry::Aside(private) => self.append_private(private),
        })
    }

    /// Takes the entries so far out of this edit's commit. The caller must store them or give up.
    pub(super) fn take_records(&mut self) -> Vec<Record> {
        std::mem::take(&mut self.records)
    }

    pub(super) fn put_back(&mut self, records: Vec<Record>) {
        self.records = records;
    }

    /// A session that stays busy stays loaded, and is listed from memory.
    fn listing(&self) -> serde_json::Result<Option<Listing>> {
        let is_unchanged = self.records.iter().all(|it| matches!(it, Record::Automation(_)));
        if is_unchanged || self.was_busy && self.is_busy() && self.name == self.old_name {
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
        let SessionHandle { log, common, .. } = self.session;
        match self.listing() {
            Ok(listing) => {
                let records = std::mem::take(&mut self.records);
                log.append(Batch { records, listing, needs_sync: self.needs_sync });
            }
            Err(error) => log.fail(format!("can't store the session: {error}")),
        }
        if self.is_news {
            common.feed.announce(self.session);
        }
    }
}

impl Deref for Transaction<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.guarded.state
    }
}

/// To the millisecond, as events carry it.
pub(super) fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

fn refused(entry: &str, refusal: Refusal) -> Error {
    Error::internal(format!("{entry} can't be added to the log, as {refusal}"))
}
