//! The sessions' database. It keeps JSON text, and knows nothing of what that means.

mod automations;
mod database;
mod file;
mod history;
mod log;
mod read;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Context;
use parking_lot::Mutex;
use rusqlite::Connection;
use rusqlite_migration::M;

pub use self::automations::AutomationRecord;
pub use self::file::write_private;
pub use self::history::{Fact, History, MAIN_AGENT};
pub use self::log::{Batch, Listing, Log, Progress, Record};
pub use self::read::{Page, Stored};
use self::writer::Writer;

/// A released migration never changes.
const MIGRATIONS: &[M] = &[M::up(include_str!("migrations/1.sql"))];

/// Stands for a session's id in the tables.
pub type Key = i64;

pub struct Store {
    path: PathBuf,
    writer: Writer,
    /// A read never waits for another, so there are as many as have run at once.
    readers: Mutex<Vec<Connection>>,
    last_key: AtomicI64,
}

/// The cause and the fix.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(String);

impl Store {
    pub fn open(state_dir: &Path) -> anyhow::Result<Self> {
        let path = state_dir.join("cxagent.db");
        let connection = database::open(&path, MIGRATIONS)?;
        let last_key = connection
            .query_row("SELECT ifnull(max(key), 0) FROM sessions", [], |row| row.get(0))
            .with_context(|| format!("can't read {}", path.display()))?;
        let writer = Writer::start(connection, path.clone())?;
        Ok(Self { path, writer, readers: Mutex::default(), last_key: AtomicI64::new(last_key) })
    }

    pub fn new_log(&self) -> Log {
        self.log(self.last_key.fetch_add(1, Ordering::Relaxed) + 1, 0)
    }

    /// Opens a log that ends at `head` for appending. A session may have only one that works.
    pub fn log(&self, key: Key, head: u64) -> Log {
        Log::new(key, head, self.writer.clone())
    }

    /// Removes all that is stored for these sessions.
    pub async fn delete(&self, keys: Vec<Key>) -> Result<(), StoreError> {
        self.writer.delete(keys).await
    }

    /// Commits what is queued, and leaves the database as one file.
    pub async fn close(&self) {
        self.readers.lock().clear();
        self.writer.close().await;
    }

    fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let idle = self.readers.lock().pop();
        let result = idle.map_or_else(|| database::reader(&self.path), Ok).and_then(|reader| {
            let result = query(&reader);
            self.readers.lock().push(reader);
            result
        });
        result.map_err(|error| StoreError(format!("can't read {}: {error}", self.path.display())))
    }
}
