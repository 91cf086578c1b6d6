//! Deleting and copying whole sessions, in steps between which other sessions can commit.
//!
//! Meanwhile a session's row is a placeholder with an empty `parent_id`, which no lookup finds.
//! A start deletes the sessions that a crash left in that state.

use std::sync::Arc;
use std::thread;

use rusqlite::{Transaction, params};

use super::database::Database;
use super::error::{Cause, StoreError};
use super::log::{Batch, Record};
use super::syncer::Syncer;
use super::{Key, Store, room, sqlite, writer};

/// A step ends with the row that passes this size.
const STEP_BYTES: usize = 256 * 1024;
/// What a row costs beside its content, so that a step of small rows takes no longer.
const ROW_BYTES: usize = 256;

/// Each table that can be large, its content, and an order that its index gives. The newest rows
/// go first, as they lie nearest to the end of the file.
const LARGE_TABLES: [(&str, &str, &str); 3] =
    [("events", "json", "seq"), ("asides", "json", "number"), ("blobs", "data", "digest")];

impl Store {
    /// Removes all that is stored for these sessions, and gives the space back to the disk.
    /// Their logs must have been given up.
    pub async fn delete(&self, keys: Vec<Key>) -> Result<(), StoreError> {
        let deletion = self.deletion(keys);
        let deleted = tokio::task::spawn_blocking(move || deletion.run()).await;
        deleted.map_err(|_| StoreError::closed())?
    }

    /// Blocks while it stores the start of a new log. The session exists only from the commit of
    /// its first listing.
    pub fn stage(&self, key: Key, records: Vec<Record>) -> Result<(), StoreError> {
        let staged = self.stage_in_steps(key, records);
        if staged.is_err()
            && let Err(error) = self.deletion(vec![key]).run()
        {
            tracing::warn!("can't delete an unfinished copy of a session: {error}");
        }
        staged
    }

    fn stage_in_steps(&self, key: Key, records: Vec<Record>) -> Result<(), StoreError> {
        self.database.write(|transaction| hide(transaction, key))?;
        let mut records = records.into_iter().peekable();
        while records.peek().is_some() {
            let mut batch = Batch::default();
            let mut bytes = 0;
            while bytes < STEP_BYTES
                && let Some(record) = records.next()
            {
                bytes += record.size() + ROW_BYTES;
                batch.records.push(record);
            }
            self.database.write_step(|transaction| writer::insert(transaction, key, &batch))?;
        }
        Ok(())
    }

    pub(super) fn resume_deletions(&self) -> anyhow::Result<()> {
        let keys: Vec<_> = self.sessions("parent_id = ''", [])?.iter().map(|row| row.key).collect();
        if keys.is_empty() {
            return Ok(());
        }
        let deletion = self.deletion(keys);
        thread::Builder::new().name("delete".into()).spawn(move || {
            if let Err(error) = deletion.run() {
                tracing::warn!("can't finish deleting sessions: {error}");
            }
        })?;
        Ok(())
    }

    fn deletion(&self, keys: Vec<Key>) -> Deletion {
        Deletion { database: self.database.clone(), syncer: self.syncer.clone(), keys }
    }
}

struct Deletion {
    database: Arc<Database>,
    syncer: Syncer,
    keys: Vec<Key>,
}

impl Deletion {
    fn run(self) -> Result<(), StoreError> {
        let is_full = |result: &Result<(), StoreError>| {
            result.as_ref().is_err_and(|error| error.cause == Cause::Full)
        };
        let mut deleted = self.in_steps();
        if is_full(&deleted) {
            room::release_reserve(&self.database.path);
            deleted = self.database.checkpoint().and_then(|()| self.in_steps());
        }
        if is_full(&deleted) {
            deleted = self.database.rebuild(|copy| self.at_once(copy));
        }
        deleted?;
        if !self.database.read(sqlite::can_shrink)?
            && let Err(error) = self.database.rebuild(|_| Ok(()))
        {
            tracing::warn!("the space of deleted sessions stays in the file: {error}");
        }
        // The write-ahead log still holds the text.
        if self.database.empty_log()? {
            self.syncer.wake();
        } else {
            self.syncer.empty_log_later();
        }
        Ok(())
    }

    fn in_steps(&self) -> Result<(), StoreError> {
        self.database
            .write(|transaction| self.keys.iter().try_for_each(|key| hide(transaction, *key)))?;
        let mut left = &self.keys[..];
        while !left.is_empty() {
            left = self.database.write_step(|transaction| delete_some(transaction, left))?;
        }
        Ok(())
    }

    fn at_once(&self, transaction: &Transaction) -> rusqlite::Result<()> {
        let mut left = &self.keys[..];
        while !left.is_empty() {
            left = delete_some(transaction, left)?;
        }
        Ok(())
    }
}

fn hide(transaction: &Transaction, key: Key) -> rusqlite::Result<()> {
    let placeholder = "REPLACE INTO sessions VALUES (?1, '-' || ?1, NULL, '', '', 0, 1, 0, '')";
    transaction.prepare_cached(placeholder)?.execute([key])?;
    transaction.prepare_cached("DELETE FROM agendas WHERE session = ?")?.execute([key])?;
    Ok(())
}

/// Does one step, and gives the sessions that are not yet gone.
fn delete_some<'a>(transaction: &Transaction, mut keys: &'a [Key]) -> rusqlite::Result<&'a [Key]> {
    let mut bytes = 0;
    while let [key, rest @ ..] = keys {
        for (table, content, order) in LARGE_TABLES {
            let mut newest = transaction.prepare_cached(&format!(
                "SELECT rowid, octet_length({content}) FROM {table} WHERE session = ?
                 ORDER BY {order} DESC"
            ))?;
            let mut rows = newest.query([key])?;
            let mut deleting: Vec<i64> = Vec::new();
            while bytes < STEP_BYTES
                && let Some(row) = rows.next()?
            {
                deleting.push(row.get(0)?);
                bytes += row.get::<_, usize>(1)? + ROW_BYTES;
            }
            drop(rows);
            let mut delete =
                transaction.prepare_cached(&format!("DELETE FROM {table} WHERE rowid = ?"))?;
            for row in deleting {
                delete.execute([row])?;
            }
        }
        if bytes >= STEP_BYTES {
            break;
        }
        for sql in [
            "DELETE FROM agendas WHERE session = ?",
            "DELETE FROM firings WHERE session = ?",
            "DELETE FROM sessions WHERE key = ?",
        ] {
            transaction.execute(sql, params![key])?;
        }
        keys = rest;
    }
    // The pragma frees one page for each row that is read from it.
    transaction.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
    Ok(keys)
}
