//! Copying `cxagent.db` out, and putting another database in its place.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use tempfile::TempDir;

use super::database::{FILE_NAME, MIGRATIONS};
use super::error::{Cause, StoreError};
use super::sqlite::{folder_of, with_suffix};
use super::{salvage, sqlite};

/// Writes a consistent copy of the sessions to a new file. A daemon may be writing meanwhile.
pub fn back_up(state_dir: &Path, target: &Path) -> Result<()> {
    let path = state_dir.join(FILE_NAME);
    ensure!(path.exists(), "there is nothing to back up, as {} doesn't exist", path.display());
    ensure!(!target.exists(), "{} exists; remove it, or give another name", target.display());
    let source = open_source(&path).map_err(|error| StoreError::of("read", &path, error))?;
    let copy = sqlite::copy(&source, folder_of(target)).map_err(|error| {
        match Cause::of(&error, target) {
            Cause::Damaged => StoreError::of("read", &path, error),
            _ => StoreError::of("write", target, error),
        }
    })?;
    sqlite::rename(copy, target).with_context(|| format!("can't write {}", target.display()))
}

/// Opens a database to copy it, and leaves its content as it is.
fn open_source(path: &Path) -> Result<Connection> {
    let check = |connection: Connection| -> Result<Connection> {
        // Closing would write the log into a file that may be damaged.
        let has_log = fs::metadata(with_suffix(path, "-wal")).is_ok_and(|log| log.len() > 0);
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
        sqlite::require_known_version(&connection, MIGRATIONS)?;
        Ok(connection)
    };
    match check(sqlite::connect(path)?) {
        Err(error) if Cause::of(&error, path) == Cause::Full => {
            check(sqlite::connect_exclusively(path)?)
        }
        checked => checked,
    }
}

/// A database that is being prepared beside `cxagent.db`. Dropping it changes nothing.
pub struct Replacement {
    folder: TempDir,
    current: PathBuf,
    /// Whether the database was pieced together from a damaged file.
    pub is_salvaged: bool,
}

impl Replacement {
    /// Fails unless the file is a whole database of sessions.
    pub fn check_backup(backup: &Path) -> Result<()> {
        let check = || -> Result<()> {
            File::open(backup)?;
            let source = open_source(backup)?;
            if !source.table_exists(None, "asides")? {
                bail!("it is not a backup of cxagent's sessions");
            }
            Ok(sqlite::check(&source)?)
        };
        Ok(check().map_err(|error| StoreError::explain("use", backup, &error, "take another"))?)
    }

    pub fn from_backup(state_dir: &Path, backup: &Path) -> Result<Self> {
        Self::check_backup(backup)?;
        let replacement = Self::empty(state_dir)?;
        let copied = replacement.copy(&open_source(backup)?);
        copied.map_err(|error| StoreError::of("copy the backup into", state_dir, error))?;
        Ok(replacement)
    }

    /// Prepares a database with all that can be read from the current database.
    pub fn from_current(state_dir: &Path) -> Result<Self> {
        let mut replacement = Self::empty(state_dir)?;
        let current = replacement.current.clone();
        let source = open_source(&current).and_then(|source| {
            sqlite::check(&source)?;
            Ok(source)
        });
        let filled = match source {
            Ok(source) => replacement.copy(&source),
            Err(error) if Cause::of(&error, &current) == Cause::Damaged => {
                replacement.is_salvaged = true;
                sqlite::open(&replacement.path(), MIGRATIONS)
                    .and_then(|mut target| salvage::copy_rows(&current, &mut target))
            }
            Err(error) => Err(error),
        };
        filled.map_err(|error| StoreError::of("repair", &current, error))?;
        Ok(replacement)
    }

    /// Whether there is a database to repair.
    pub fn has_current(state_dir: &Path) -> bool {
        state_dir.join(FILE_NAME).exists()
    }

    /// A state directory in which `Store::open` finds this database.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Makes this the current database, and returns the name under which the old one is kept.
    /// No daemon may be running.
    pub fn install(self, reason: &str) -> Result<Option<PathBuf>> {
        let kept = sqlite::name_for_keeping(&self.current, reason);
        let had_one = self.current.exists();
        File::open(self.path())?.sync_all()?;
        if had_one {
            for suffix in ["", "-wal"] {
                match fs::rename(with_suffix(&self.current, suffix), with_suffix(&kept, suffix)) {
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    moved => moved.with_context(|| format!("can't write {}", kept.display()))?,
                }
            }
        }
        sqlite::remove_log(&self.current)?;
        fs::rename(self.path(), &self.current)?;
        File::open(folder_of(&self.current))?.sync_all()?;
        Ok(if had_one { Some(kept) } else { None })
    }

    fn empty(state_dir: &Path) -> Result<Self> {
        let current = state_dir.join(FILE_NAME);
        let current = current.canonicalize().unwrap_or(current);
        let folder = TempDir::with_prefix_in("cxagent-", folder_of(&current))
            .map_err(|error| StoreError::of("write to", state_dir, error))?;
        Ok(Self { folder, current, is_salvaged: false })
    }

    fn copy(&self, source: &Connection) -> Result<()> {
        let copy = sqlite::copy(source, self.folder())?;
        Ok(sqlite::rename(copy, &self.path())?)
    }

    fn path(&self) -> PathBuf {
        self.folder().join(FILE_NAME)
    }
}
