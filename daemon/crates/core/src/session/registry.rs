//! The sessions in memory: loaded on demand, and dropped when idle.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use cxagent_os::Jobs;
use cxagent_os::sandbox::Enclosure;
use cxagent_protocol::{ErrorKind, Interruption, Session, SessionUpdated, TurnError, code};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::clock::now;
use super::closing::TurnOutcome;
use super::error::{Error, Result};
use super::feed::{Change, Feed, Inbox};
use super::handle::{Common, SessionHandle, Unstored};
use super::handover::SessionMemory;
use super::in_flight::InFlight;
use super::load;
use super::locks::Locks;
use super::pause::Pause;
use super::private::{Origin, PrivateEntry};
use super::provisions::Provisions;
use super::state::State;
use super::transaction::Transaction;
use crate::store::{Log, Record, SessionRow, Store};

pub struct Registry {
    common: Arc<Common>,
    pub(super) table: Mutex<Table>,
    /// A session's id is locked while its log is read, so that a session never has two handles that work.
    loading: Locks,
    /// A name is locked from the check that it is free until it is taken.
    pub(super) naming: Locks,
    has_loaded: Notify,
}

#[derive(Default)]
pub(super) struct Table {
    pub loaded: HashMap<Arc<str>, Arc<SessionHandle>>,
    /// Names that the store may not know yet, with the id that took each.
    pub names: HashMap<String, Arc<str>>,
    /// Sessions that are being deleted, and already can't be found.
    pub deleting: HashSet<Arc<str>>,
    unstored: HashMap<Arc<str>, Arc<Unstored>>,
    /// The sessions that the last daemon handed over at work, until they are loaded.
    inherited: HashMap<String, InFlight>,
}

impl Registry {
    pub fn new(store: Store, stopping: CancellationToken) -> Self {
        Self {
            common: Arc::new(Common {
                store,
                feed: Default::default(),
                provisions: Default::default(),
                pause: Pause::default(),
                stopping,
            }),
            table: Mutex::default(),
            loading: Locks::default(),
            naming: Locks::default(),
            has_loaded: Notify::new(),
        }
    }

    pub fn store(&self) -> &Store {
        &self.common.store
    }

    pub fn pause(&self) -> &Pause {
        &self.common.pause
    }

    pub fn provisions(&self) -> &Provisions {
        &self.common.provisions
    }

    /// Gives what each session has in memory, for the next daemon.
    pub fn hand_over(&self) -> HashMap<String, SessionMemory> {
        let unstored = self.table.lock().unstored.clone();
        let mut all = HashMap::new();
        for (id, unstored) in unstored {
            let mut memory = SessionMemory::of(&unstored);
            if let Some(session) = self.in_memory(&id)
                && let Ok(transaction) = session.transaction()
                && transaction.is_busy()
            {
                memory.in_flight = Some(transaction.guarded.in_flight.clone());
            }
            all.insert(id.to_string(), memory);
        }
        all
    }

    /// Takes that from the last daemon. This must come before any session is loaded.
    pub fn take_over(&self, all: HashMap<String, SessionMemory>) {
        let mut table = self.table.lock();
        for (id, mut memory) in all {
            if let Some(in_flight) = memory.in_flight.take() {
                table.inherited.insert(id.clone(), in_flight);
            }
            table.unstored.insert(id.into(), memory.into_unstored().into());
        }
    }

    pub fn feed(&self) -> &Feed {
        &self.common.feed
    }

    pub fn subscribe(&self) -> Arc<Inbox> {
        self.common.feed.subscribe()
    }

    /// Makes a session whose first event is `start`. It sets `created_at`.
    pub fn create(&self, origin: Origin, start: SessionUpdated) -> Result<Arc<SessionHandle>> {
        let origin = Origin { created_at: now(), ..origin };
        let session = self.blank(&origin, self.store().new_log());
        let mut transaction = session.transaction()?;
        self.insert(&session);
        transaction.append_private(PrivateEntry::Origin(Box::new(origin)))?;
        transaction.emit(start)?;
        drop(transaction);
        Ok(session)
    }

    /// Makes a session with a long log, which `fill` appends. This blocks while the log is stored,
    /// and only then can the session be found, so that nobody else waits for it.
    pub(super) fn create_with(
        &self,
        origin: Origin,
        start: SessionUpdated,
        fill: impl FnOnce(&mut Transaction) -> Result<()>,
    ) -> Result<Arc<SessionHandle>> {
        let origin = Origin { created_at: now(), ..origin };
        let session = self.blank(&origin, self.store().new_log());
        let mut transaction = session.transaction()?;
        let filled = transaction
            .append_private(PrivateEntry::Origin(Box::new(origin)))
            .and_then(|()| transaction.emit(start))
            .and_then(|_| fill(&mut transaction));
        // The records are taken after a failure too, or dropping the transaction would commit them.
        let mut records = transaction.take_records();
        filled?;
        // The last event goes with the listing, and so tells the log's readers where its head is.
        let last_event = records.iter().rposition(|record| matches!(record, Record::Event { .. }));
        let last = records.split_off(last_event.unwrap_or(0));
        self.store().stage(session.log.key(), records)?;
        transaction.put_back(last);
        self.insert(&session);
        drop(transaction);
        Ok(session)
    }

    /// A session with an empty log, which is not in the table.
    pub(super) fn blank(&self, origin: &Origin, log: Log) -> Arc<SessionHandle> {
        let state = State { origin: origin.clone(), ..State::default() };
        Arc::new(SessionHandle::new(state, log, self.common.clone(), Arc::default()))
    }

    /// Loads a session unless it is in memory, and closes what a crash or a full disk left open.
    pub fn load(&self, id: &str) -> Result<Arc<SessionHandle>> {
        if let Some(session) = self.in_memory(id)
            && session.check().is_ok()
        {
            session.touch();
            return Ok(session);
        }
        tokio::task::block_in_place(|| {
            let _loading = self.loading.lock(id);
            let Some(session) = self.in_memory(id) else { return self.read(id) };
            match session.check() {
                Ok(()) => Ok(session),
                Err(Error { code: code::STORAGE, .. }) => self.read(id),
                // A session that is being deleted still has its rows, and must not come back.
                Err(error) => Err(error),
            }
        })
    }

    fn read(&self, id: &str) -> Result<Arc<SessionHandle>> {
        let outcome = match self.in_memory(id).and_then(|failed| failed.check().err()) {
            Some(Error { message, .. }) => {
                TurnOutcome::Failed(TurnError { kind: ErrorKind::Storage, message })
            }
            None => TurnOutcome::Interrupted(Interruption::Crashed),
        };
        let Some(row) = self.store().session(id)? else {
            self.forget(id);
            return Err(no_such_session(id));
        };
        let session = self.fold(&row)?;
        let inherited = self.table.lock().inherited.remove(id);
        match inherited {
            Some(in_flight) => session.transaction()?.inherit(in_flight)?,
            None => session.transaction()?.close_what_was_left(&outcome)?,
        }
        // After a crash, workflows stay running and are resumed.
        if let TurnOutcome::Failed(error) = &outcome {
            session.transaction()?.fail_workflows(&error.message)?;
        }
        self.insert(&session);
        Ok(session)
    }

    /// Opens a session as a crash has left it. This is only for the daemon's start, since the
    /// handle is not in the table, and must be committed and dropped before the session is loaded.
    pub fn open_unclosed(&self, id: &str) -> Result<Arc<SessionHandle>> {
        self.fold(&self.row(id)?)
    }

    fn fold(&self, row: &SessionRow) -> Result<Arc<SessionHandle>> {
        let state = load::fold(self.store(), row)?;
        let log = self.store().log(row.key, state.head);
        let unstored = self.table.lock().unstored.get(&*row.id).cloned().unwrap_or_default();
        Ok(Arc::new(SessionHandle::new(state, log, self.common.clone(), unstored)))
    }

    /// The session, if it is in memory. Otherwise its row says all.
    pub(super) fn if_active(&self, id: &str) -> Result<Option<Arc<SessionHandle>>> {
        if self.in_memory(id).is_none() {
            return Ok(None);
        }
        self.load(id).map(Some)
    }

    /// A session that can't be loaded or stored is described as far as it is on the disk.
    pub async fn describe(&self, id: &str) -> Result<Session> {
        let described = match self.if_active(id) {
            Ok(Some(session)) => session.describe().await,
            Ok(None) => return self.describe_stored(id),
            Err(error) => Err(error),
        };
        match described {
            Err(error) if error.code == code::STORAGE => self.describe_stored(id).or(Err(error)),
            described => described,
        }
    }

    pub(super) fn describe_stored(&self, id: &str) -> Result<Session> {
        let row = self.row(id)?;
        let mut session = load::summary(&row)?;
        // The row of a session at work is as old as its turn.
        if row.is_busy {
            session.head = self.store().head(row.key)?;
        }
        Ok(session)
    }

    /// Describes a session for a listing, which a session that can't be loaded or stored must not spoil.
    pub async fn describe_row(&self, row: &SessionRow) -> Session {
        if let Ok(Some(session)) = self.if_active(&row.id)
            && let Ok(described) = session.describe().await
        {
            return described;
        }
        match load::summary(row) {
            Ok(session) => session,
            Err(error) => {
                Session { id: row.id.clone(), title: error.message, ..Session::default() }
            }
        }
    }

    pub fn loaded(&self) -> Vec<Arc<SessionHandle>> {
        self.table.lock().loaded.values().cloned().collect()
    }

    /// The jobs of all sessions, including the unloaded ones.
    pub fn all_jobs(&self) -> Vec<(Arc<str>, Arc<Jobs>)> {
        let table = self.table.lock();
        table.unstored.iter().map(|(id, unstored)| (id.clone(), unstored.jobs.clone())).collect()
    }

    /// The jobs and the network of a session, which this doesn't load.
    pub fn jobs_and_enclosure(&self, id: &str) -> Result<(Arc<Jobs>, Arc<Enclosure>)> {
        let table = self.table.lock();
        let unstored = table.unstored.get(id).ok_or_else(|| no_such_session(id))?;
        Ok((unstored.jobs.clone(), unstored.enclosure.clone()))
    }

    pub async fn until_any_is_loaded(&self) {
        while self.table.lock().loaded.is_empty() {
            self.has_loaded.notified().await;
        }
    }

    /// Drops the sessions that nobody has used for `idle`, and tries again to close the turns that
    /// a full disk stopped.
    pub fn tidy(&self, idle: Duration) {
        self.common.provisions.forget_departed();
        for failed in self.loaded().iter().filter(|session| session.check().is_err()) {
            if let Err(error) = self.load(&failed.id)
                && error.code != code::NOT_FOUND
            {
                tracing::warn!("can't load the session {} again: {error}", failed.id);
            }
        }
        let Table { loaded, names, unstored, .. } = &mut *self.table.lock();
        // The table holds the only reference, so no transaction can be under way or begin.
        let is_idle = |session: &Arc<SessionHandle>| {
            Arc::strong_count(session) == 1
                && session.log.is_committed()
                && session.unused_for() >= idle
        };
        for (id, session) in loaded.extract_if(|_, session| is_idle(session)) {
            // Scripts leave closed sessions by the thousand, and each environment takes kilobytes.
            if session.parent_id.is_some() || session.state().is_closed {
                unstored.remove(&id);
            }
        }
        for (id, kept) in unstored.iter() {
            if !loaded.contains_key(id) && kept.jobs.list().is_empty() {
                kept.enclosure.release();
            }
        }
        names.retain(|_, id| loaded.contains_key(id));
    }

    /// Hides a session until the returned value is dropped.
    pub fn guard_deletion(&self, id: &str) -> DeletionGuard<'_> {
        let id: Arc<str> = id.into();
        self.table.lock().deleting.insert(id.clone());
        DeletionGuard { registry: self, id }
    }

    /// Removes all that is stored for these sessions and their sub-agents.
    pub async fn delete(&self, deleting: &[DeletionGuard<'_>]) -> Result<()> {
        let mut rows = Vec::new();
        for DeletionGuard { id, .. } in deleting {
            rows.extend(self.store().session(id)?);
            rows.extend(self.store().children(id)?);
        }
        for session in rows.iter().filter_map(|row| self.in_memory(&row.id)) {
            session.mark_deleted();
        }
        let deleted = self.store().delete(rows.iter().map(|row| row.key).collect()).await;
        // After a failure, this lets them be loaded again.
        for row in &rows {
            self.forget(&row.id);
        }
        deleted?;
        for guard in deleting {
            self.feed().send(&Change::Deleted(guard.id.clone()));
        }
        Ok(())
    }

    /// Whether a session is in memory, or has a job running.
    pub fn is_in_use(&self, id: &str) -> bool {
        let table = self.table.lock();
        let has_jobs =
            table.unstored.get(id).is_some_and(|unstored| !unstored.jobs.list().is_empty());
        has_jobs || table.loaded.contains_key(id)
    }

    pub fn in_memory(&self, id: &str) -> Option<Arc<SessionHandle>> {
        self.table.lock().loaded.get(id).cloned()
    }

    pub(super) fn row(&self, id: &str) -> Result<SessionRow> {
        self.store().session(id)?.ok_or_else(|| no_such_session(id))
    }

    fn insert(&self, session: &Arc<SessionHandle>) {
        let mut table = self.table.lock();
        table.unstored.insert(session.id.clone(), session.unstored.clone());
        table.loaded.insert(session.id.clone(), session.clone());
        self.has_loaded.notify_one();
    }

    fn forget(&self, id: &str) {
        let mut table = self.table.lock();
        table.unstored.remove(id);
        let session = table.loaded.remove(id);
        // Freeing a large session takes a while, and everyone needs the table.
        drop(table);
        drop(session);
    }
}

/// While this exists, its session can't be found by name or id.
pub struct DeletionGuard<'a> {
    registry: &'a Registry,
    pub id: Arc<str>,
}

impl Drop for DeletionGuard<'_> {
    fn drop(&mut self) {
        self.registry.table.lock().deleting.remove(&self.id);
        // If the session is still there, subscribers have missed what happened while it was hidden.
        self.registry.feed().send(&Change::Updated(self.id.clone()));
    }
}

pub(super) fn no_such_session(text: &str) -> Error {
    Error::not_found(format!("there is no session {text:?}; `cxagent sessions all` lists them"))
}
