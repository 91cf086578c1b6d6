//! Opening and closing `cxagent.db`. The store's queries are in the files beside this one.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use rusqlite::Connection;

use super::database::{Database, FILE_NAME};
use super::deletion::Deletion;
use super::error::StoreError;
use super::log::Log;
use super::records::Key;
use super::sqlite;
use super::syncer::Syncer;
use super::writer::Writer;

pub struct Store {
    pub(super) database: Arc<Database>,
    writer: Writer,
    pub(super) syncer: Syncer,
    last_key: AtomicI64,
}

impl Store {
    pub fn open(state_dir: &Path) -> anyhow::Result<Self> {
        let database = Arc::new(Database::open(&state_dir.join(FILE_NAME))?);
        let last_key = database.read(|reader| {
            reader.query_row("SELECT ifnull(max(key), 0) FROM sessions", [], |row| row.get(0))
        })?;
        let syncer = Syncer::start(database.clone())?;
        let writer = Writer::start(database.clone(), syncer.clone())?;
        Deletion::resume(&database, &syncer)?;
        Ok(Self { database, writer, syncer, last_key: AtomicI64::new(last_key) })
    }

    pub fn new_log(&self) -> Log {
        self.log(self.last_key.fetch_add(1, Ordering::Relaxed) + 1, 0)
    }

    /// Opens a log that ends at `head` for appending. A session may have only one log that has
    /// not failed.
    pub fn log(&self, key: Key, head: u64) -> Log {
        Log::new(key, head, self.writer.clone())
    }

    /// Fails if the file is out of use, or if SQLite finds damage in it. It reads the whole file.
    pub fn check(&self) -> Result<(), StoreError> {
        self.read(sqlite::check)
    }

    /// Commits what is queued, and returns once every reader of a log has been woken for it.
    /// Waiting for one log's commit is not enough for that, since readers are woken one by one.
    pub async fn flush(&self) {
        self.writer.flush().await;
    }

    /// Commits what is queued, and leaves the database as one file.
    pub async fn close(&self) {
        self.writer.close().await;
    }

    pub(super) fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.database.read(query)
    }
}
