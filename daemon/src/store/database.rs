//! Opening a SQLite file, and bringing it up to date.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, ErrorCode, OpenFlags};
use rusqlite_migration::{M, Migrations};

/// How long another program may hold a lock on the file.
const PATIENCE: Duration = Duration::from_secs(3);
/// The kernel caches the file anyway.
const SMALL_CACHE: &str = "PRAGMA cache_size = -512";

/// Opens the one connection that writes. A file from a newer version is refused untouched.
pub fn open(path: &Path, migrations: &[M]) -> Result<Connection> {
    open_and_migrate(path, migrations).map_err(|error| {
        let fix = match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
            Some(ErrorCode::DatabaseBusy) => "; close the program that has it open",
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
                "; restore it from a backup, or move it away to start afresh"
            }
            _ => "",
        };
        anyhow::anyhow!("can't open {}: {}{fix}", path.display(), error.root_cause())
    })
}

fn open_and_migrate(path: &Path, migrations: &[M]) -> Result<Connection> {
    // SQLite gives its side files the mode of this one.
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(PATIENCE)?;
    let version: usize = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(version <= migrations.len(), "a newer cxagent wrote it; upgrade to use it");
    connection.execute_batch(SMALL_CACHE)?;
    // The empty transaction finds out now whether the file is locked.
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL;
         PRAGMA journal_mode = WAL;
         PRAGMA journal_size_limit = 8000000;
         PRAGMA secure_delete = ON;
         BEGIN IMMEDIATE; COMMIT;",
    )?;
    Migrations::from_slice(migrations).to_latest(&mut connection).context("can't migrate it")?;
    Ok(connection)
}

pub fn reader(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(PATIENCE)?;
    connection.execute_batch(SMALL_CACHE)?;
    Ok(connection)
}
