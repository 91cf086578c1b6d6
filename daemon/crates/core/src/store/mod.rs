//! The sessions' database. It keeps JSON text, and knows nothing of what that means.

mod automations;
mod backup;
mod bulk;
mod database;
mod error;
mod history;
mod log;
mod pages;
mod read;
mod room;
mod salvage;
mod sqlite;
mod syncer;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use rusqlite::Connection;
use rusqlite_migration::M;

pub use self::automations::AutomationRecord;
pub use self::backup::{Replacement, back_up};
use self::database::Database;
pub use self::error::StoreError;
pub use self::history::{Fact, History, MAIN_AGENT};
pub use self::log::{Batch, Listing, Log, Record};
pub use self::read::{Cursor, Page, SessionRow};
use self::syncer::Syncer;
use self::writer::Writer;

const FILE_NAME: &str = "cxagent.db";
/// A released migration never changes.
const MIGRATIONS: &[M] = &[M::up(include_str!("migrations/1.sql"))];

/// Stands for a session's id in the tables.
pub type Key = i64;

pub struct Store {
    database: Arc<Database>,
    writer: Writer,
    syncer: Syncer,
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
        let store = Self { database, writer, syncer, last_key: AtomicI64::new(last_key) };
        store.resume_deletions()?;
        Ok(store)
    }

    pub fn new_log(&self) -> Log {
        self.log(self.last_key.fetch_add(1, Ordering::Relaxed) + 1, 0)
    }

    /// Opens a log that ends at `head` for appending. A session may have only one that works.
    pub fn log(&self, key: Key, head: u64) -> Log {
        Log::new(key, head, self.writer.clone())
    }

    /// Fails if the file is out of use, or if SQLite finds damage in it. It reads the whole file.
    pub fn check(&self) -> Result<(), StoreError> {
        self.read(sqlite::check)
    }

    /// Commits what is queued, and leaves the database as one file.
    pub async fn close(&self) {
        self.writer.close().await;
    }

    fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.database.read(query)
    }
}
