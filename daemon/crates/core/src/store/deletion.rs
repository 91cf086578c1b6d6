//! Removing sessions' rows in small steps, also on a full disk.

use std::sync::Arc;
use std::thread;

use rusqlite::{Connection, params};

use super::database::Database;
use super::error::{Cause, StoreError};
use super::records::{Key, ROW_BYTES};
use super::syncer::Syncer;
use super::{space, sqlite};

/// A step ends with the row that passes this size.
pub const STEP_BYTES: usize = 256 * 1024;

/// Each table that can be large, its content, and an order that its index gives. The newest rows
/// go first, as they lie nearest to the end of the file.
const LARGE_TABLES: [(&str, &str, &str); 3] = [
    ("events", "ifnull(earlier, json)", "seq"),
    ("asides", "json", "number"),
    ("blobs", "data", "digest"),
];

pub struct Deletion {
    pub database: Arc<Database>,
    pub syncer: Syncer,
    pub keys: Vec<Key>,
}

impl Deletion {
    /// Goes on, in the background, with the deletions that a crash cut short.
    pub fn resume(database: &Arc<Database>, syncer: &Syncer) -> anyhow::Result<()> {
        let sql = "SELECT key FROM sessions WHERE parent_id = ''";
        let keys: Vec<Key> = database
            .read(|reader| reader.prepare(sql)?.query_map([], |row| row.get(0))?.collect())?;
        if keys.is_empty() {
            return Ok(());
        }
        let deletion = Self { database: database.clone(), syncer: syncer.clone(), keys };
        thread::Builder::new().name("delete".into()).spawn(move || {
            if let Err(error) = deletion.run() {
                tracing::warn!("can't finish deleting sessions: {error}");
            }
        })?;
        Ok(())
    }

    pub fn run(self) -> Result<(), StoreError> {
        let is_full = |result: &Result<(), StoreError>| {
            result.as_ref().is_err_and(|error| error.cause == Cause::Full)
        };
        let mut deleted = self.in_steps();
        if is_full(&deleted) {
            space::release_reserve(&self.database.path);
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
        self.database.write(|transaction| {
            for key in &self.keys {
                hide(transaction, *key)?;
            }
            Ok(())
        })?;
        let mut left = &self.keys[..];
        while !left.is_empty() {
            left = self.database.write_step(|transaction| delete_some(transaction, left))?;
        }
        Ok(())
    }

    fn at_once(&self, transaction: &Connection) -> rusqlite::Result<()> {
        let mut left = &self.keys[..];
        while !left.is_empty() {
            left = delete_some(transaction, left)?;
        }
        Ok(())
    }
}

/// Replaces a session's row with a placeholder that no lookup finds.
pub fn hide(transaction: &Connection, key: Key) -> rusqlite::Result<()> {
    let placeholder = "REPLACE INTO sessions VALUES (?1, '-' || ?1, NULL, '', '', 0, 1, 0, '')";
    transaction.prepare_cached(placeholder)?.execute([key])?;
    transaction.prepare_cached("DELETE FROM agendas WHERE session = ?")?.execute([key])?;
    Ok(())
}

/// Does one step, and returns the sessions that are not yet gone.
fn delete_some<'a>(transaction: &Connection, mut keys: &'a [Key]) -> rusqlite::Result<&'a [Key]> {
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
