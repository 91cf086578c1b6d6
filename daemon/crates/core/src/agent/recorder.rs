//! The daemon's one tracker, and the sessions for which it may have changes.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use cxagent_permission::real_path;
use cxagent_protocol::paths::Paths;
use cxagent_tracker::{Limits, Tracker};
use parking_lot::Mutex;
use tokio::task::{block_in_place, spawn_blocking};

use super::delivery::{Delivery, Source, mark_incomplete};
use crate::session::{Error, PrivateEntry, Registry, Result, SessionHandle};

pub struct Recorder {
    pub(super) tracker: Arc<Tracker>,
    /// Each is in use by a call or a job, or its job has ended while the session was unloaded.
    sources: Mutex<Vec<Arc<Source>>>,
}

/// While this exists, no command or job is blamed for changes to its paths.
pub struct Claim(Option<cxagent_tracker::Claim>);

impl Recorder {
    pub(super) fn new(paths: &Paths) -> io::Result<Self> {
        let state_dir = real_path(&paths.state_dir)?;
        let copies = state_dir.join("copies");
        let excluded = vec![state_dir, real_path(&paths.config_dir)?];
        let tracker = Tracker::new(copies, excluded, Limits::default());
        Ok(Self { tracker, sources: Mutex::default() })
    }

    /// Adds to a session's record what its jobs and running commands have changed so far. It costs
    /// nothing if there are none.
    pub async fn collect(&self, session: &Arc<SessionHandle>) -> Result<()> {
        let mut sources = self.sources.lock().clone();
        sources.retain(|source| source.session_id == session.id);
        if sources.is_empty() {
            return Ok(());
        }
        let session = session.clone();
        let collecting = spawn_blocking(move || {
            // The newest source has the session's present rules.
            let mut seen = HashSet::new();
            for source in sources.iter().rev().filter(|source| seen.insert(source.project.root())) {
                source.project.update();
                deliver(source, &session, &[])?;
            }
            Ok::<_, Error>(session.id.clone())
        });
        let id = collecting.await.map_err(Error::internal)??;
        self.sources
            .lock()
            .retain(|source| source.session_id != id || Arc::strong_count(source) > 1);
        Ok(())
    }

    /// Collects at the start of a turn. What changed beside a job since the last turn is often the
    /// user's own work, which must not make this turn's changes uncertain.
    pub(super) async fn collect_before_turn(&self, session: &Arc<SessionHandle>) -> Result<()> {
        let count = || session.state().checkpoints.record.all().len();
        let known = count();
        self.collect(session).await?;
        if count() > known {
            session.transaction()?.append_private(PrivateEntry::EarlierChanges)?;
        }
        Ok(())
    }

    /// Claims paths that are about to be written for a session, by code that records that itself.
    /// What the session's commands have done to them is recorded first.
    pub async fn claim(
        &self,
        session: &Arc<SessionHandle>,
        paths: HashSet<PathBuf>,
    ) -> Result<Claim> {
        if !self.tracker.is_busy() {
            return Ok(Claim(Some(self.tracker.claim(paths))));
        }
        let tracker = self.tracker.clone();
        let claim = spawn_blocking(move || Claim(Some(tracker.claim(paths))));
        let claim = claim.await.map_err(Error::internal)?;
        self.collect(session).await?;
        Ok(claim)
    }

    /// Deletes the copies that only deleted sessions have used.
    pub fn remove_unused(&self, sessions: &Registry) {
        if !self.tracker.has_copies() {
            return;
        }
        // A failed lookup must not cost a session its copies.
        let exists = |id: &str| {
            sessions.in_memory(id).is_some() || !matches!(sessions.store().session(id), Ok(None))
        };
        block_in_place(|| {
            self.sources.lock().retain(|source| exists(&source.session_id));
            self.tracker.remove_unused(exists);
        });
    }

    /// Stops watching the projects that no session in memory uses.
    pub fn unload_unused(&self, sessions: &Registry) {
        self.tracker.unload_unused(|id| sessions.in_memory(id).is_some());
    }

    pub(super) fn add_source(&self, source: Arc<Source>) {
        self.sources.lock().push(source);
    }

    pub(super) fn remove_source(&self, source: &Arc<Source>) {
        self.sources.lock().retain(|other| !Arc::ptr_eq(other, source));
    }
}

/// Empties a session's journal, and blocks meanwhile. It fails only if the session can't be stored.
pub(super) fn deliver(
    source: &Source,
    session: &SessionHandle,
    subagents: &[Arc<SessionHandle>],
) -> Result<()> {
    match (Delivery { source, session, subagents, skips_known: false }).run() {
        Ok(()) => Ok(()),
        Err(error) => mark_incomplete(session, &error.message),
    }
}

impl Drop for Claim {
    /// The tracker looks at the paths once more, which can wait for a scan.
    fn drop(&mut self) {
        match self.0.take() {
            Some(claim) if claim.can_block() => block_in_place(|| drop(claim)),
            _ => {}
        }
    }
}
