//! Why changes can't be recorded.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each text can follow "because", and names the fix if there is one.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is or holds the home folder; start the session in a project's folder", .0.display())]
    Home(PathBuf),
    #[error(
        "{} holds more than {limit} outside ignored folders; list the large folders in .gitignore",
        root.display()
    )]
    TooLarge { root: PathBuf, limit: String },
    #[error("the disk of {} has too little room for copies of the project; free some", .0.display())]
    NoRoom(PathBuf),
    #[error("{} can't be read: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("the copies of the project can't be stored: {0}")]
    Store(String),
    #[error("the copies of the project were damaged; the next command makes them again")]
    Damaged,
    #[error("the session works in the ignored folder {}; run `git init` there, or stop ignoring it", .0.display())]
    Ignored(PathBuf),
}

impl Error {
    pub(crate) fn unreadable(path: &Path, cause: &io::Error) -> Self {
        Self::Unreadable { path: path.into(), cause: cause.to_string() }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        match error.sqlite_error_code() {
            Some(DatabaseCorrupt | NotADatabase) => Self::Damaged,
            _ => Self::Store(error.to_string()),
        }
    }
}
