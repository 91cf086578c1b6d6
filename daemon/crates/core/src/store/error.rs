//! Why a database can't be used, and what to do about it.

use std::io::{self, ErrorKind};
use std::path::Path;

use rusqlite::ErrorCode;

use super::{space, sqlite};

const REPAIR: &str = "run `cxagent doctor --repair`, which saves what is whole";

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    /// The message names the cause and the fix.
    pub(super) message: String,
    pub(super) cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    Full,
    Locked,
    Damaged,
    Closed,
    Other,
}

impl StoreError {
    pub(super) fn new(message: String) -> Self {
        Self { message, cause: Cause::Other }
    }

    pub(super) fn closed() -> Self {
        Self { message: "the daemon is stopping; start it again".into(), cause: Cause::Closed }
    }

    /// A failure of the sessions' database.
    pub(super) fn of(verb: &str, path: &Path, error: impl Into<anyhow::Error>) -> Self {
        Self::explain(verb, path, &error.into(), REPAIR)
    }

    /// `repair` says what to do if the file is damaged.
    pub(super) fn explain(verb: &str, path: &Path, error: &anyhow::Error, repair: &str) -> Self {
        let cause = Cause::of(error, path);
        let fix = match cause {
            Cause::Full => {
                ". The disk is full; make room, for example with `cxagent rm`, and try again".into()
            }
            Cause::Locked => "; close the program that has it open".into(),
            Cause::Damaged => format!(". The file is damaged; {repair}"),
            Cause::Closed | Cause::Other => String::new(),
        };
        let detail = match error.downcast_ref::<rusqlite::Error>() {
            Some(error) => error.to_string(),
            None => error.root_cause().to_string(),
        };
        Self { message: format!("can't {verb} {}: {detail}{fix}", path.display()), cause }
    }
}

impl Cause {
    pub(super) fn of(error: &anyhow::Error, path: &Path) -> Self {
        if let Some(error) = error.downcast_ref::<io::Error>() {
            let is_full = matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
            return if is_full { Self::Full } else { Self::Other };
        }
        let error = error.chain().find_map(|cause| cause.downcast_ref::<rusqlite::Error>());
        match error.and_then(rusqlite::Error::sqlite_error_code) {
            Some(ErrorCode::DiskFull) => Self::Full,
            // This is how SQLite reports a side file that it has no room for.
            Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen)
                if space::is_short(sqlite::folder_of(path)) =>
            {
                Self::Full
            }
            Some(ErrorCode::DatabaseBusy) => Self::Locked,
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => Self::Damaged,
            _ => Self::Other,
        }
    }
}
