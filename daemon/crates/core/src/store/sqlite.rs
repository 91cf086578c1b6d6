//! Opening and copying a SQLite file, and noticing when it is taken away.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, ffi};
use rusqlite_migration::{M, Migrations};
use tempfile::TempPath;

/// How long another program may hold a lock on the file.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(3);
/// The size to which the write-ahead log is cut back.
pub const KEPT_LOG_BYTES: u64 = 4_000_000;

/// Opens the one connection that writes. A file from a newer version is refused untouched.
pub fn open(path: &Path, migrations: &[M]) -> Result<Connection> {
    // SQLite gives its side files the mode of this one.
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
    prepare(connect(path)?, migrations)
}

/// Opens the writing connection without the `-shm` file, for which a full disk has no room. No other connection can
/// use the database meanwhile.
pub fn open_exclusively(path: &Path, migrations: &[M]) -> Result<Connection> {
    prepare(connect_exclusively(path)?, migrations)
}

fn prepare(mut connection: Connection, migrations: &[M]) -> Result<Connection> {
    require_known_version(&connection, migrations)?;
    // This takes effect in a new file, and in every copy of an older one.
    if !can_shrink(&connection)? {
        let pages: u64 = connection.pragma_query_value(None, "page_count", |row| row.get(0))?;
        // An empty file has nothing to lose, and a journal for its first page would cost six syncs.
        if pages == 0 {
            connection.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")?;
        }
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    tune(&connection)?;
    connection.pragma_update(None, "journal_size_limit", KEPT_LOG_BYTES)?;
    // The empty transaction finds out now whether the file is locked.
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL;
         PRAGMA journal_mode = WAL;
         PRAGMA secure_delete = ON;
         BEGIN IMMEDIATE; COMMIT;",
    )?;
    Migrations::from_slice(migrations).to_latest(&mut connection).context("can't migrate it")?;
    Ok(connection)
}

fn tune(connection: &Connection) -> rusqlite::Result<()> {
    // Without this, SQLite plans a cached statement again whenever it gets other values.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // SQLite's own cache can be small, since the kernel caches the file anyway.
    connection.execute_batch("PRAGMA cache_size = -512")
}

pub fn require_known_version(connection: &Connection, migrations: &[M]) -> Result<()> {
    let version: usize = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(version <= migrations.len(), "a newer cxagent wrote it; upgrade to use it");
    Ok(())
}

/// Opens a file that exists, and changes nothing in it.
pub fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

pub fn connect_exclusively(path: &Path) -> rusqlite::Result<Connection> {
    let connection = connect(path)?;
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    Ok(connection)
}

pub fn reader(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    tune(&connection)?;
    Ok(connection)
}

/// Whether the file can give free pages back to the disk. Those that 0.1.0 made can't.
pub fn can_shrink(connection: &Connection) -> rusqlite::Result<bool> {
    connection.pragma_query_value(None, "auto_vacuum", |row| row.get(0))
}

/// Fails if SQLite finds damage anywhere in the file.
pub fn check(connection: &Connection) -> rusqlite::Result<()> {
    let verdict: String =
        connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if verdict == "ok" {
        return Ok(());
    }
    let cause = verdict.lines().last().map(String::from);
    Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), cause))
}

/// Writes a compact, private copy of the database into a folder, and syncs it.
pub fn copy(connection: &Connection, folder: &Path) -> Result<TempPath> {
    let copy = tempfile::Builder::new().prefix("cxagent-").tempfile_in(folder)?.into_temp_path();
    // The name is bound as bytes, since a path need not be UTF-8.
    connection.execute("VACUUM INTO CAST(? AS TEXT)", [copy.as_os_str().as_encoded_bytes()])?;
    File::open(&copy)?.sync_all()?;
    Ok(copy)
}

/// Gives a finished copy its name, so that it has it after a power cut too.
pub fn rename(copy: TempPath, path: &Path) -> io::Result<()> {
    copy.persist(path)?;
    File::open(folder_of(path))?.sync_all()
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// A free name beside `path`, such as `cxagent.db.damaged-20261225-093000`.
pub fn name_for_keeping(path: &Path, reason: &str) -> PathBuf {
    let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    let mut name = with_suffix(path, &format!(".{reason}-{time}"));
    while name.exists() {
        name = with_suffix(&name, "+");
    }
    name
}

/// SQLite would apply a log that is left behind to whichever database gets this name next.
pub fn remove_log(path: &Path) -> io::Result<()> {
    remove_if_there(&with_suffix(path, "-wal"))?;
    remove_if_there(&with_suffix(path, "-shm"))
}

pub fn remove_if_there(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// The files that a connection has open. SQLite goes on writing to them after they are deleted.
pub struct OpenFiles {
    path: PathBuf,
    log_path: PathBuf,
    id: Option<FileId>,
    log_id: Option<FileId>,
}

/// A device and an inode.
type FileId = (u64, u64);

#[derive(PartialEq)]
pub enum Presence {
    There,
    /// The database or its write-ahead log is gone.
    Deleted,
    /// Another file has the database's name.
    Replaced,
}

impl OpenFiles {
    pub fn of(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        let log_path = with_suffix(&path, "-wal");
        Ok(Self { id: file_id(&path), log_id: file_id(&log_path), path, log_path })
    }

    pub fn presence(&self) -> Presence {
        match file_id(&self.path) {
            None => Presence::Deleted,
            id if id != self.id => Presence::Replaced,
            _ if file_id(&self.log_path) != self.log_id => Presence::Deleted,
            _ => Presence::There,
        }
    }

    /// Leaves a log alone that belongs to the file which took this one's place.
    pub fn remove_own_log(&self) -> io::Result<()> {
        if file_id(&self.log_path) == self.log_id { remove_log(&self.path) } else { Ok(()) }
    }
}

fn file_id(path: &Path) -> Option<FileId> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.dev(), metadata.ino()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_file_is_as_safe_as_one_that_is_opened_again() {
        let folder = tempfile::tempdir().unwrap();
        let sql = "SELECT journal_mode, synchronous, auto_vacuum
            FROM pragma_journal_mode, pragma_synchronous, pragma_auto_vacuum";
        for _ in 0..2 {
            let connection =
                open(&folder.path().join("db"), &[M::up("CREATE TABLE t (a)")]).unwrap();
            let settings: (String, u8, u8) =
                connection.query_row(sql, [], |row| row.try_into()).unwrap();
            // The numbers stand for NORMAL and INCREMENTAL.
            assert_eq!(settings, ("wal".into(), 1, 2));
        }
    }
}
