//! The rows of one project: its entries, its marks and its journal.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, add_content, delete_content_if_unused, path_from};
use crate::activity::{Blame, StoredMark};
use crate::entry::{Change, Entry};
use crate::error::{Error, Result};

#[derive(Clone)]
pub struct Tree {
    pub store: Arc<Store>,
    pub(super) id: i64,
    pub root: PathBuf,
}

/// The new state of one path.
pub struct Update {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
    /// The content for the new entry's digest, unless the old entry had the same.
    pub content: Option<Vec<u8>>,
    /// The sessions in whose journal the change goes.
    pub blamed: Vec<Blame>,
}

/// A change that a session has yet to store.
#[derive(Debug)]
pub struct Journaled {
    pub(crate) id: i64,
    pub run_id: Option<String>,
    pub change: Change,
}

impl Tree {
    pub fn add_user(&self, session: &str) -> Result<()> {
        self.store.with(|db| {
            db.prepare_cached("INSERT OR IGNORE INTO users VALUES (?, ?)")?
                .execute(params![self.id, session])?;
            Ok(())
        })
    }

    pub fn entry(&self, path: &Path) -> Result<Option<Entry>> {
        self.store.with(|db| {
            let (folder, name) = self.key(path);
            let mut query = db.prepare_cached(
                "SELECT entry FROM entries WHERE tree = ? AND folder = ? AND name = ?",
            )?;
            let entry = query.query_row(params![self.id, folder, name], |row| row.get(0));
            entry.optional()?.map(decode).transpose()
        })
    }

    pub fn children(&self, folder: &Path) -> Result<BTreeMap<OsString, Entry>> {
        self.store.with(|db| {
            let mut query =
                db.prepare_cached("SELECT name, entry FROM entries WHERE tree = ? AND folder = ?")?;
            let mut rows = query.query(params![self.id, self.relative(folder)])?;
            let mut children = BTreeMap::new();
            while let Some(row) = rows.next()? {
                children.insert(OsString::from_vec(row.get(0)?), decode(row.get(1)?)?);
            }
            Ok(children)
        })
    }

    pub fn visit(&self, mut visit: impl FnMut(&Path, &Entry)) -> Result<()> {
        self.store.with(|db| {
            let mut query = db.prepare("SELECT folder, name, entry FROM entries WHERE tree = ?")?;
            let mut rows = query.query([self.id])?;
            while let Some(row) = rows.next()? {
                let path = self.root.join(path_from(row.get(0)?)).join(path_from(row.get(1)?));
                visit(&path, &decode(row.get(2)?)?);
            }
            Ok(())
        })
    }

    /// Updates the index and the journal together, so that no crash can lose a change.
    pub fn apply(&self, updates: &[Update]) -> Result<()> {
        self.store.with(|db| {
            for update in updates {
                self.write_entry(db, update)?;
                for blame in &update.blamed {
                    self.write_journal(db, update, blame)?;
                }
            }
            for update in updates {
                if let Some(digest) = digest_of(&update.old) {
                    delete_content_if_unused(db, digest)?;
                }
            }
            Ok(())
        })
    }

    fn write_entry(&self, db: &Connection, update: &Update) -> Result<()> {
        let (folder, name) = self.key(&update.path);
        let Some(entry) = &update.new else {
            db.prepare_cached("DELETE FROM entries WHERE tree = ? AND folder = ? AND name = ?")?
                .execute(params![self.id, folder, name])?;
            return Ok(());
        };
        if let (Some(digest), Some(content)) = (&entry.digest, &update.content) {
            add_content(db, digest, content)?;
        }
        db.prepare_cached("REPLACE INTO entries VALUES (?, ?, ?, ?, ?)")?.execute(params![
            self.id,
            folder,
            name,
            encode(entry)?,
            entry.digest
        ])?;
        Ok(())
    }

    fn write_journal(&self, db: &Connection, update: &Update, blame: &Blame) -> Result<()> {
        db.prepare_cached("INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute(params![
                self.id,
                blame.author.session,
                blame.author.run_id,
                self.relative(&update.path),
                encode(&update.old)?,
                encode(&update.new)?,
                digest_of(&update.old),
                digest_of(&update.new),
                blame.is_uncertain,
            ])?;
        Ok(())
    }

    /// The oldest changes in a session's journal.
    pub fn journal(&self, session: &str, limit: u32) -> Result<Vec<Journaled>> {
        self.store.with(|db| {
            let mut query = db.prepare_cached(
                "SELECT id, run, path, before, after, is_uncertain FROM journal
                 WHERE tree = ? AND session = ? ORDER BY id LIMIT ?",
            )?;
            let rows = query.query_and_then(params![self.id, session, limit], |row| self.read(row));
            rows?.collect()
        })
    }

    fn read(&self, row: &Row) -> Result<Journaled> {
        let change = Change {
            path: self.root.join(path_from(row.get(2)?)),
            before: decode(row.get(3)?)?,
            after: decode(row.get(4)?)?,
            is_uncertain: row.get(5)?,
        };
        Ok(Journaled { id: row.get(0)?, run_id: row.get(1)?, change })
    }

    pub fn sessions_in_journal(&self) -> Result<Vec<String>> {
        self.store.with(|db| {
            let mut query = db.prepare("SELECT DISTINCT session FROM journal WHERE tree = ?")?;
            Ok(query.query_map([self.id], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }

    pub fn remove_from_journal(&self, rows: &[Journaled]) -> Result<()> {
        self.store.with(|db| {
            for Journaled { id, change, .. } in rows {
                db.prepare_cached("DELETE FROM journal WHERE id = ?")?.execute([id])?;
                for digest in digest_of(&change.before).into_iter().chain(digest_of(&change.after))
                {
                    delete_content_if_unused(db, digest)?;
                }
            }
            Ok(())
        })
    }

    pub fn save_mark(&self, mark: &StoredMark) -> Result<()> {
        self.store.with(|db| {
            db.prepare_cached("REPLACE INTO marks VALUES (?, ?, ?)")?.execute(params![
                mark.id,
                self.id,
                encode(mark)?
            ])?;
            Ok(())
        })
    }

    pub fn remove_mark(&self, id: i64) -> Result<()> {
        self.store.with(|db| {
            db.prepare_cached("DELETE FROM marks WHERE id = ?")?.execute([id])?;
            Ok(())
        })
    }

    pub fn marks(&self) -> Result<Vec<StoredMark>> {
        self.store.with(|db| {
            let mut query = db.prepare("SELECT mark FROM marks WHERE tree = ?")?;
            query.query_and_then([self.id], |row| decode(row.get(0)?))?.collect()
        })
    }

    fn key<'a>(&self, path: &'a Path) -> (&'a [u8], &'a [u8]) {
        let name = path.file_name().unwrap_or_default();
        (self.relative(path.parent().unwrap_or(path)), name.as_bytes())
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a [u8] {
        path.strip_prefix(&self.root).unwrap_or(path).as_os_str().as_bytes()
    }
}

fn digest_of(entry: &Option<Entry>) -> Option<&str> {
    entry.as_ref()?.digest.as_deref()
}

fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::Store(error.to_string()))
}

fn decode<T: DeserializeOwned>(json: String) -> Result<T> {
    serde_json::from_str(&json).map_err(|_| Error::Damaged)
}
