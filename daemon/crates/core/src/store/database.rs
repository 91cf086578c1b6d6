//! The connections to `cxagent.db`, and what happens when the file has to be exchanged under them.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use parking_lot::{MappedRwLockReadGuard, Mutex, RwLock, RwLockReadGuard};
use rusqlite::Connection;
use rusqlite_migration::M;

use super::error::{Cause, StoreError};
use super::sqlite::{OpenFiles, Presence, folder_of, with_suffix};
use super::{space, sqlite};

pub const FILE_NAME: &str = "cxagent.db";
/// A released migration never changes.
pub const MIGRATIONS: &[M] = &[
    M::up(include_str!("migrations/1.sql")),
    M::up(include_str!("migrations/2.sql")),
    M::up(include_str!("migrations/3.sql")),
];

/// A commit that finds the write-ahead log this long empties it, and so waits for the disk. Usually
/// the syncer has done that long before.
const MAX_LOG_PAGES: u32 = 16_000;

pub struct Database {
    pub path: PathBuf,
    /// Every use holds the read lock. An error says why the file is out of use.
    state: RwLock<Result<Connections, StoreError>>,
}

struct Connections {
    /// A read never waits for another, so there are as many as have run at once.
    readers: Mutex<Vec<Connection>>,
    /// The writer is closed after the readers, since only a connection that writes removes the log.
    writer: Mutex<Connection>,
    /// The disk was too full for several connections, so reads use the writer's.
    is_exclusive: bool,
    files: OpenFiles,
    /// The write-ahead log. SQLite locks only the other files, so closing this drops no lock.
    log: File,
}

impl Connections {
    fn open(path: &Path) -> Result<Self, StoreError> {
        let open = || -> Result<Self> {
            let is_full = |opened: &Result<Connection>| {
                opened.as_ref().is_err_and(|error| Cause::of(error, path) == Cause::Full)
            };
            let mut writer = sqlite::open(path, MIGRATIONS);
            if is_full(&writer) {
                space::release_reserve(path);
                writer = sqlite::open(path, MIGRATIONS);
            }
            let is_exclusive = is_full(&writer);
            if is_exclusive {
                writer = sqlite::open_exclusively(path, MIGRATIONS);
            }
            let writer = writer?;
            writer.pragma_update(None, "wal_autocheckpoint", MAX_LOG_PAGES)?;
            Ok(Self {
                readers: Mutex::default(),
                writer: Mutex::new(writer),
                is_exclusive,
                files: OpenFiles::of(path)?,
                log: File::open(with_suffix(path, "-wal"))?,
            })
        };
        open().map_err(|error| StoreError::of("open", path, error))
    }
}

impl Database {
    pub fn open(path: &Path) -> Result<Self> {
        // The file may be a link, and SQLite keeps its side files beside the real one.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        space::move_back(&path)?;
        let database = Self { state: RwLock::new(Ok(Connections::open(&path)?)), path };
        // No session waits for the copy now. On a full disk it is left to the first deletion.
        if !database.read(sqlite::can_shrink)?
            && !space::is_short(folder_of(&database.path))
            && let Err(error) = database.rebuild(|_| Ok(()))
        {
            tracing::warn!("{error}");
        }
        Ok(database)
    }

    pub fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let failed = |error: rusqlite::Error| StoreError::of("read", &self.path, error);
        let connections = self.connections()?;
        if connections.is_exclusive {
            return query(&connections.writer.lock()).map_err(failed);
        }
        let idle = connections.readers.lock().pop();
        let reader = match idle {
            Some(reader) => reader,
            None => sqlite::reader(&self.path).map_err(failed)?,
        };
        let result = query(&reader);
        connections.readers.lock().push(reader);
        result.map_err(failed)
    }

    /// Does the work in one transaction.
    pub fn write<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.with_writer(|writer| transact(writer, work))
    }

    /// Does the same if nothing has to be waited for. If that or anything else fails, nothing has
    /// changed, and [`Self::write`] will wait or say why.
    pub fn try_write<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Option<T> {
        let state = self.state.try_read()?;
        let open = state.as_ref().ok().filter(|open| open.files.presence() == Presence::There)?;
        let writer = open.writer.try_lock()?;
        without_waiting(&writer, |writer| transact(writer, work)).ok()
    }

    /// Does one step of a long job in a transaction. The slow part, which is emptying the log into
    /// the file, comes afterwards, while others can write again.
    pub fn write_step<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let result = self.with_writer(|writer| {
            let usual: u32 =
                writer.pragma_query_value(None, "wal_autocheckpoint", |row| row.get(0))?;
            writer.pragma_update(None, "wal_autocheckpoint", 0)?;
            let result = transact(writer, work);
            writer.pragma_update(None, "wal_autocheckpoint", usual)?;
            result
        })?;
        self.checkpoint()?;
        Ok(result)
    }

    /// Copies the write-ahead log into the file, as far as readers allow. No writer waits for it.
    pub fn checkpoint(&self) -> Result<(), StoreError> {
        let sql = "PRAGMA wal_checkpoint(PASSIVE)";
        let connections = self.connections()?;
        let done = if connections.is_exclusive {
            connections.writer.lock().execute_batch(sql)
        } else {
            sqlite::connect(&self.path).and_then(|own| own.execute_batch(sql))
        };
        done.map_err(|error| StoreError::of("write to", &self.path, error))
    }

    pub fn log_bytes(&self) -> Result<u64, StoreError> {
        let log = self.connections()?.log.metadata();
        Ok(log.map_err(|error| StoreError::of("read", &self.path, error))?.len())
    }

    /// Cuts the write-ahead log to nothing. It returns false at once if a reader still needs the log.
    pub fn empty_log(&self) -> Result<bool, StoreError> {
        self.checkpoint()?;
        self.with_writer(|writer| {
            let is_busy: bool = without_waiting(writer, |writer| {
                writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))
            })?;
            Ok(!is_busy)
        })
    }

    /// A commit is in the write-ahead log until a checkpoint has synced it into the file.
    pub fn sync(&self) -> Result<(), StoreError> {
        let synced = self.connections()?.log.sync_data();
        synced.map_err(|error| StoreError::of("sync", &self.path, error))
    }

    /// Exchanges the file for a compact copy, to which `change` is made first. All other use waits.
    pub fn rebuild(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<()>,
    ) -> Result<(), StoreError> {
        let failed = |error: anyhow::Error| StoreError::of("compact", &self.path, error);
        let mut state = self.state.write();
        let writer = state.as_mut().map_err(|error| error.clone())?.writer.get_mut();
        let prepare = || -> Result<_> {
            let sql = "SELECT (page_count - freelist_count) * page_size
                FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
            let bytes = writer.query_row(sql, [], |row| row.get(0))?;
            let Some(folder) = space::for_copy(&self.path, bytes) else {
                return Err(io::Error::from(io::ErrorKind::StorageFull).into());
            };
            let copy = sqlite::copy(writer, &folder)?;
            let connection = sqlite::connect(&copy)?;
            connection.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA secure_delete = ON")?;
            transact(&connection, change)?;
            Ok(copy)
        };
        let copy = prepare().map_err(failed)?;
        *state = Err(StoreError::closed());
        let replaced = space::replace(&self.path, copy);
        *state = match &replaced {
            Err(error) if !self.path.exists() => Err(StoreError::new(format!(
                "{error:#}. Make room, and run `cxagent daemon restart`"
            ))),
            _ => Connections::open(&self.path),
        };
        replaced.map_err(failed)
    }

    /// Goes back to several connections once the disk has room for that.
    pub fn share_again(&self) {
        let is_exclusive = self.state.read().as_ref().is_ok_and(|open| open.is_exclusive);
        if is_exclusive && !space::is_short(folder_of(&self.path)) {
            let mut state = self.state.write();
            if state.is_ok() {
                *state = Err(StoreError::closed());
                *state = Connections::open(&self.path);
            }
        }
    }

    pub fn close(&self) {
        // A file that was deleted since its last use is written back first.
        if let Err(error) = self.connections() {
            tracing::error!("{error}");
        }
        *self.state.write() = Err(StoreError::closed());
    }

    fn with_writer<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let result = work(&self.connections()?.writer.lock());
        result.map_err(|error| StoreError::of("write to", &self.path, error))
    }

    /// The connections, once it is certain that they lead to the file that has the name.
    fn connections(&self) -> Result<MappedRwLockReadGuard<'_, Connections>, StoreError> {
        let mut state = self.state.read();
        if state.as_ref().is_ok_and(|open| open.files.presence() != Presence::There) {
            drop(state);
            self.rescue()?;
            state = self.state.read();
        }
        RwLockReadGuard::try_map(state, |state| state.as_ref().ok())
            .map_err(|state| state.as_ref().err().cloned().unwrap_or_else(StoreError::closed))
    }

    /// Saves a database that has lost its name, and that only these connections can still read.
    fn rescue(&self) -> Result<(), StoreError> {
        let mut state = self.state.write();
        let Ok(connections) = &mut *state else { return Ok(()) };
        let presence = connections.files.presence();
        if presence == Presence::There {
            return Ok(());
        }
        let is_replaced = presence == Presence::Replaced;
        let target = if is_replaced {
            sqlite::name_for_keeping(&self.path, "replaced")
        } else {
            self.path.clone()
        };
        let mut save = || -> Result<()> {
            connections.files.remove_own_log()?;
            let copy = sqlite::copy(connections.writer.get_mut(), folder_of(&self.path))?;
            if !is_replaced {
                sqlite::remove_log(&self.path)?;
            }
            Ok(sqlite::rename(copy, &target)?)
        };
        save()
            .map_err(|error| StoreError::of("save the deleted or replaced", &self.path, error))?;
        let path = self.path.display();
        if is_replaced {
            let message = format!(
                "{path} was replaced while the daemon ran, and the sessions that it had are kept \
                 in {}. Run `cxagent daemon restart` to use the new file",
                target.display()
            );
            tracing::error!("{message}");
            *state = Err(StoreError::new(message));
        } else {
            tracing::warn!("{path} or its log was deleted while in use, so it was written again");
            *state = Err(StoreError::closed());
            *state = Connections::open(&self.path);
        }
        Ok(())
    }
}

/// Does the work without waiting for the locks of other connections.
fn without_waiting<T>(
    connection: &Connection,
    work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    connection.busy_timeout(Duration::ZERO)?;
    let result = work(connection);
    // SQLite only stores the number, so this can't fail, and must not make a commit look failed.
    _ = connection.busy_timeout(sqlite::BUSY_TIMEOUT);
    result
}

/// rusqlite's own transactions parse their statements each time, which is a tenth of a small commit.
fn transact<T>(
    connection: &Connection,
    work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
    let _rollback = Rollback(connection);
    let result = work(connection)?;
    connection.prepare_cached("COMMIT")?.execute([])?;
    Ok(result)
}

/// Takes back a transaction that is still open when this is dropped.
struct Rollback<'a>(&'a Connection);

impl Drop for Rollback<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit()
            && let Err(error) = self.0.execute_batch("ROLLBACK")
        {
            tracing::error!("can't take back a transaction: {error}");
        }
    }
}
