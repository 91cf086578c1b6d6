//! The SQLite file of one repository. Each worktree is a tree in it, and they share the copies.

mod tree;

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rusqlite::{Connection, params};

pub use self::tree::{Journaled, Tree, Update};
use crate::error::{Error, Result};

const VERSION: u32 = 1;
/// A deleted copy is overwritten, since a new deny rule may be why it goes.
const SETTINGS: &str = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON;
    PRAGMA journal_size_limit = 8388608; PRAGMA temp_store = MEMORY;";
const DELETE_UNUSED_CONTENTS: &str = "DELETE FROM contents
    WHERE NOT EXISTS (SELECT 1 FROM entries WHERE entries.digest = contents.digest)
    AND NOT EXISTS (SELECT 1 FROM journal WHERE before_digest = contents.digest)
    AND NOT EXISTS (SELECT 1 FROM journal WHERE after_digest = contents.digest)";

pub struct Store {
    pub folder: PathBuf,
    connection: Mutex<Connection>,
    is_damaged: AtomicBool,
}

impl Store {
    /// Opens the store in a folder of its own. One that is damaged, or that another version wrote,
    /// is replaced.
    pub fn open(folder: &Path) -> Result<Arc<Self>> {
        let connection = match connect(folder) {
            Err(Error::Damaged) => {
                remove(folder)?;
                connect(folder)?
            }
            connection => connection?,
        };
        let connection = Mutex::new(connection);
        Ok(Arc::new(Self { folder: folder.into(), connection, is_damaged: false.into() }))
    }

    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Relaxed)
    }

    /// Runs `work` as one transaction.
    fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let run = || {
            let mut connection = self.connection.lock();
            let transaction = connection.transaction()?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        let result = run();
        if matches!(result, Err(Error::Damaged)) {
            self.is_damaged.store(true, Relaxed);
        }
        result
    }

    pub fn tree(self: &Arc<Self>, root: &Path) -> Result<Tree> {
        let id = self.with(|db| {
            let root = root.as_os_str().as_bytes();
            db.execute("INSERT OR IGNORE INTO trees (root) VALUES (?)", [root])?;
            Ok(db.query_row("SELECT id FROM trees WHERE root = ?", [root], |row| row.get(0))?)
        })?;
        Ok(Tree { store: self.clone(), id, root: root.into() })
    }

    /// The roots of the trees that have an open mark, or changes in the journal.
    pub fn unfinished(&self) -> Result<Vec<PathBuf>> {
        self.with(|db| {
            let mut query = db.prepare(
                "SELECT root FROM trees
                 WHERE id IN (SELECT tree FROM marks UNION SELECT tree FROM journal)",
            )?;
            let roots = query.query_map([], |row| row.get(0).map(path_from))?;
            Ok(roots.collect::<Result<_, _>>()?)
        })
    }

    /// Lists each tree's root with each session that uses it.
    pub fn users(&self) -> Result<Vec<(PathBuf, String)>> {
        self.with(|db| {
            let mut query =
                db.prepare("SELECT root, session FROM users JOIN trees ON tree = id")?;
            let users = query.query_map([], |row| Ok((path_from(row.get(0)?), row.get(1)?)))?;
            Ok(users.collect::<Result<_, _>>()?)
        })
    }

    /// Forgets sessions, and with them the trees and copies that no other session uses.
    pub fn forget(&self, sessions: &[&str]) -> Result<()> {
        self.with(|db| {
            for session in sessions {
                db.execute("DELETE FROM users WHERE session = ?", [session])?;
                db.execute("DELETE FROM journal WHERE session = ?", [session])?;
            }
            db.execute_batch(
                "DELETE FROM trees WHERE id NOT IN (SELECT tree FROM users);
                 DELETE FROM marks WHERE tree NOT IN (SELECT id FROM trees);",
            )?;
            if db.execute("DELETE FROM entries WHERE tree NOT IN (SELECT id FROM trees)", [])? > 0 {
                db.execute(DELETE_UNUSED_CONTENTS, [])?;
                // Each step of this statement frees one page.
                let mut vacuum = db.prepare("PRAGMA incremental_vacuum")?;
                let mut steps = vacuum.query([])?;
                while steps.next()?.is_some() {}
            }
            Ok(())
        })
    }

    pub fn content(&self, digest: &str) -> Result<Vec<u8>> {
        self.with(|db| {
            let mut query =
                db.prepare_cached("SELECT compressed FROM contents WHERE digest = ?")?;
            let compressed: Vec<u8> = query.query_row([digest], |row| row.get(0))?;
            match lz4_flex::decompress_size_prepended(&compressed) {
                Ok(content) if crate::content::digest(&content) == digest => Ok(content),
                _ => Err(Error::Damaged),
            }
        })
    }
}

/// Deletes the folder of a store.
pub fn remove(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failure(folder, &error)),
        _ => Ok(()),
    }
}

fn connect(folder: &Path) -> Result<Connection> {
    let file = folder.join("copies.db");
    // SQLite gives its other files the mode of this one.
    let create = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        File::options().create(true).append(true).mode(0o600).open(&file)?.metadata()
    };
    let is_empty = create().map_err(|error| failure(&file, &error))?.len() == 0;
    let mut connection = Connection::open(&file)?;
    // An empty file has nothing to lose, and a journal for its first page would cost six syncs.
    if is_empty {
        connection.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")?;
    }
    connection.execute_batch(SETTINGS)?;
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        VERSION => {}
        0 => {
            let transaction = connection.transaction()?;
            transaction.execute_batch(include_str!("schema.sql"))?;
            transaction.commit()?;
        }
        _ => return Err(Error::Damaged),
    }
    Ok(connection)
}

fn add_content(db: &Connection, digest: &str, content: &[u8]) -> Result<()> {
    if !db.prepare_cached("SELECT 1 FROM contents WHERE digest = ?")?.exists([digest])? {
        let compressed = lz4_flex::compress_prepend_size(content);
        db.prepare_cached("INSERT INTO contents VALUES (?, ?)")?
            .execute(params![digest, compressed])?;
    }
    Ok(())
}

fn delete_content_if_unused(db: &Connection, digest: &str) -> Result<()> {
    db.prepare_cached(&format!("{DELETE_UNUSED_CONTENTS} AND digest = ?"))?.execute([digest])?;
    Ok(())
}

fn path_from(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

fn failure(path: &Path, error: &io::Error) -> Error {
    Error::Store(format!("{}: {error}", path.display()))
}
