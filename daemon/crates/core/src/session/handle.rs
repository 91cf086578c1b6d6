//! A session in memory: its state under one lock, and its log.

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cxagent_os::sandbox::Enclosure;
use cxagent_os::{Env, Jobs, requester};
use cxagent_protocol::{Cause, Session};
use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use super::client::Client;
use super::error::{Error, Result};
use super::feed::{Change, Feed};
use super::file_watch::FileWatch;
use super::hook_memory::HookMemory;
use super::in_flight::{Holds, InFlight};
use super::pause::Pause;
use super::proposal::Proposal;
use super::provisions::Provisions;
use super::state::{MCP_SERVERS_LOST, State};
use crate::config::McpConfig;
use crate::store::{Log, Store, StoreError};

pub struct SessionHandle {
    pub id: Arc<str>,
    /// A copy of the state's folder, so that it can be read while the state is locked.
    pub(super) cwd: Mutex<PathBuf>,
    pub parent_id: Option<String>,
    pub(super) guarded: Mutex<Guarded>,
    pub(super) log: Log,
    pub(super) common: Arc<Common>,
    pub(super) unstored: Arc<Unstored>,
    /// The connections that follow the session, by id, each with the number of its subscriptions.
    pub(super) subscribers: Mutex<BTreeMap<String, (Arc<Client>, u32)>>,
    is_deleted: AtomicBool,
    used_at: Mutex<Instant>,
    delivery: Mutex<()>,
}

/// What changes together. The lock on it is never held across an await.
pub(super) struct Guarded {
    pub state: State,
    /// This token stops the running turn.
    pub cancel: CancellationToken,
    /// The client that cancelled the running turn.
    pub cancelled_by: Cause,
    /// The edits that wait for a person, by ask.
    pub proposals: HashMap<String, Proposal>,
    pub in_flight: InFlight,
    pub holds: Holds,
    /// Whether the running turn is the last daemon's, and no task runs it yet.
    pub is_unclaimed: bool,
    /// The turns that a crash had left open when the session was loaded.
    pub crashed_turns: Vec<String>,
    pub is_rewinding: bool,
    /// Whether the running turn has taken its last step.
    pub is_sealed: bool,
}

/// What all sessions share.
pub(super) struct Common {
    pub store: Store,
    pub feed: Feed,
    pub provisions: Provisions,
    pub pause: Pause,
    /// This token is cancelled when the daemon stops.
    pub stopping: CancellationToken,
}

/// What a session has beside its log. The registry keeps it while the session is unloaded.
#[derive(Default)]
pub(super) struct Unstored {
    pub env: Mutex<Option<Env>>,
    pub jobs: Arc<Jobs>,
    pub enclosure: Arc<Enclosure>,
    pub file_watch: Mutex<FileWatch>,
    pub hooks: Mutex<HookMemory>,
    pub mcp: Mutex<BTreeMap<String, Arc<McpConfig>>>,
}

impl SessionHandle {
    pub(super) fn new(
        state: State,
        log: Log,
        common: Arc<Common>,
        unstored: Arc<Unstored>,
    ) -> Self {
        let origin = state.origin.clone();
        let guarded = Guarded {
            state,
            cancel: CancellationToken::new(),
            cancelled_by: Cause::default(),
            proposals: HashMap::new(),
            in_flight: InFlight::default(),
            holds: Holds::default(),
            is_unclaimed: false,
            crashed_turns: Vec::new(),
            is_rewinding: false,
            is_sealed: false,
        };
        Self {
            id: origin.id.into(),
            cwd: Mutex::new(origin.cwd),
            parent_id: origin.parent_id,
            guarded: Mutex::new(guarded),
            log,
            common,
            unstored,
            subscribers: Mutex::default(),
            is_deleted: AtomicBool::new(false),
            used_at: Mutex::new(Instant::now()),
            delivery: Mutex::default(),
        }
    }

    /// The real path of the folder that the session is in.
    pub fn cwd(&self) -> PathBuf {
        self.cwd.lock().clone()
    }

    /// Locks the state for reading. It may be ahead of what is committed.
    pub fn state(&self) -> impl Deref<Target = State> {
        MutexGuard::map(self.guarded.lock(), |guarded| &mut guarded.state)
    }

    /// Resolves when every transaction so far is committed.
    pub async fn committed(&self) -> Result<()> {
        self.log.committed().await.map_err(|error| self.explain(error))
    }

    /// Waits until `find` finds something in a state that is committed.
    pub async fn until<T>(&self, mut find: impl FnMut(&State) -> Option<T>) -> Result<T> {
        let mut progress = self.log.watch();
        loop {
            progress.mark_unchanged();
            let found = find(&self.state());
            if let Some(found) = found {
                self.committed().await?;
                return Ok(found);
            }
            self.check()?;
            progress.changed().await.map_err(Error::internal)?;
        }
    }

    /// Resolves when nothing more can be stored through this handle.
    pub async fn failure(&self) -> Error {
        self.explain(self.log.failed().await)
    }

    pub async fn describe(&self) -> Result<Session> {
        let mut session = self.state().describe();
        for (client, subscriptions) in self.subscribers.lock().values() {
            session.clients += subscriptions;
            session.attached.push(client.describe());
        }
        self.committed().await?;
        Ok(session)
    }

    /// Keeps the changes that commands made in order, when several calls store them at once.
    pub(crate) fn lock_delivery(&self) -> MutexGuard<'_, ()> {
        self.delivery.lock()
    }

    /// The number of connections that follow the session.
    pub fn clients(&self) -> usize {
        self.subscribers.lock().len()
    }

    pub fn pause(&self) -> &Pause {
        &self.common.pause
    }

    pub fn provisions(&self) -> &Provisions {
        &self.common.provisions
    }

    /// The real paths of the files that have unsaved changes in an editor, by what the running
    /// turn's prompts said and by what the clients say now.
    pub fn unsaved(&self) -> Vec<PathBuf> {
        let mut paths = match &self.state().turns.running {
            Some(turn) => turn.unsaved.clone(),
            None => Vec::new(),
        };
        for provision in self.provisions().of(&self.id) {
            paths.extend(provision.unsaved);
        }
        paths
    }

    pub fn jobs(&self) -> &Arc<Jobs> {
        &self.unstored.jobs
    }

    /// Holds the private network of the session's commands. A sub-agent uses its parent's.
    pub fn enclosure(&self) -> &Arc<Enclosure> {
        &self.unstored.enclosure
    }

    pub fn hook_memory(&self) -> &Mutex<HookMemory> {
        &self.unstored.hooks
    }

    pub(crate) fn file_watch(&self) -> &Mutex<FileWatch> {
        &self.unstored.file_watch
    }

    /// The environment for work that was not given one.
    pub fn env(&self) -> Env {
        let state = self.state();
        if let Some(env) = self.requesters_env(&state) {
            return env;
        }
        let own = self.unstored.env.lock().clone();
        own.unwrap_or_else(|| with_stored_path(Env::of_account(), &state))
    }

    /// What the request that is being served brings to this session: the variables that it sent,
    /// or else its client's own if the session has none. `state` is this session's.
    pub fn requesters_env(&self, state: &State) -> Option<Env> {
        let env = requester::env()?;
        if env.was_sent() {
            Some(env)
        } else if self.has_env() {
            None
        } else {
            Some(with_stored_path(env, state))
        }
    }

    pub fn has_env(&self) -> bool {
        self.unstored.env.lock().is_some()
    }

    /// The MCP servers that a client gave for this session alone.
    pub fn own_mcp_servers(&self) -> BTreeMap<String, Arc<McpConfig>> {
        self.unstored.mcp.lock().clone()
    }

    pub fn mcp_warning(&self) -> Option<&'static str> {
        let had_any = !self.state().mcp_names.is_empty();
        if had_any && self.unstored.mcp.lock().is_empty() { Some(MCP_SERVERS_LOST) } else { None }
    }

    pub fn blob(&self, digest: &str) -> Result<Vec<u8>> {
        Ok(self.common.store.blob(self.log.key(), digest)?)
    }

    pub fn has_blob(&self, digest: &str) -> Result<bool> {
        Ok(self.common.store.has_blob(self.log.key(), digest)?)
    }

    /// Fails once memory and disk may differ. The registry then loads the session again.
    pub(super) fn check(&self) -> Result<()> {
        match self.log.failure() {
            Some(error) => Err(self.explain(error)),
            None => Ok(()),
        }
    }

    /// Stops storing through this handle, because its running turn can't be ended. The registry then
    /// loads the session again.
    pub fn abandon(&self, cause: &Error) {
        self.log.fail(cause.message.clone());
    }

    pub(super) fn mark_deleted(&self) {
        self.is_deleted.store(true, Relaxed);
        self.log.fail(format!("the session {} was deleted", self.id));
    }

    /// Tells the daemon's subscribers that the session has changed. Sub-agents are left out, as in
    /// a listing.
    pub(super) fn announce(&self) {
        if self.parent_id.is_none() {
            self.common.feed.send(&Change::Updated(self.id.clone()));
        }
    }

    /// Notes a use of the session, which puts off its unloading.
    pub(super) fn touch(&self) {
        *self.used_at.lock() = Instant::now();
    }

    pub(crate) fn unused_for(&self) -> Duration {
        self.used_at.lock().elapsed()
    }

    fn explain(&self, error: StoreError) -> Error {
        if self.is_deleted.load(Relaxed) {
            Error::not_found(error.to_string())
        } else {
            error.into()
        }
    }
}

fn with_stored_path(env: Env, state: &State) -> Env {
    match &state.stored_path {
        Some(path) => env.with("PATH", path),
        None => env,
    }
}
