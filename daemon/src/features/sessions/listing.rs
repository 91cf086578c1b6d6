//! Lists and searches sessions, a page at a time.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_core::session::{Error, Query, Result};
use cxagent_core::store::{Cursor, Key, SessionRow, Store};
use cxagent_permission::real_path;
use cxagent_protocol::{Labels, ListSessions, Match, SessionPage, Worktree};
use serde::Deserialize;

use super::describe::add_derived_fields;
use crate::daemon::Daemon;
use crate::params::{bad_folder, check_absolute};

const DEFAULT_PAGE_ROWS: u32 = 100;
const MAX_PAGE_ROWS: u32 = 1000;

pub async fn list(daemon: Arc<Daemon>, request: ListSessions) -> Result<SessionPage> {
    let start = request.cursor.as_deref().map_or(Some(Place::Start), Place::parse);
    let start = start.ok_or_else(|| Error::invalid("cursor must be the nextCursor of a page"))?;
    let limit = request.limit.unwrap_or(DEFAULT_PAGE_ROWS).clamp(1, MAX_PAGE_ROWS);
    let mut filter = Filter {
        cwd: request.cwd.as_deref().map(listed_folder).transpose()?,
        with_worktrees: request.cwd.is_some() && request.worktrees == Some(true),
        under: request.under.as_deref().map(listed_folder).transpose()?,
        labels: request.labels.unwrap_or_default(),
        matches: None,
    };
    let query = request.query.as_deref().map(Query::parse).transpose()?;
    let (rows, next) = if query.is_none() && !filter.reads_summary() {
        filter.page(daemon.sessions.store(), start, limit)?
    } else {
        // This may read the whole database, which must not hold up the connection.
        let daemon = daemon.clone();
        let scan = tokio::task::spawn_blocking(move || {
            let store = daemon.sessions.store();
            filter.matches = query.map(|query| query.search(store)).transpose()?;
            filter.page(store, start, limit)
        });
        scan.await.map_err(Error::internal)??
    };
    let mut sessions = Vec::new();
    for (row, matched) in rows {
        let mut session = daemon.sessions.describe_row(&row).await;
        session.matched = matched;
        sessions.push(session);
    }
    // The stored row of a running session dates from the start of its turn.
    sessions.sort_by_key(|session| Reverse(session.updated_at));
    add_derived_fields(&daemon, &mut sessions);
    Ok(SessionPage { sessions, next_cursor: next.map(|place| place.to_string()) })
}

/// Resolves a folder that a listing is limited to. It may be gone, and still have sessions.
fn listed_folder(folder: &Path) -> Result<PathBuf> {
    check_absolute(folder)?;
    real_path(folder).map_err(|error| bad_folder(folder, error))
}

struct Filter {
    cwd: Option<PathBuf>,
    with_worktrees: bool,
    under: Option<PathBuf>,
    labels: Labels,
    /// What the query found, if there is one.
    matches: Option<HashMap<Key, Match>>,
}

/// The part of a stored summary that a filter reads.
#[derive(Deserialize)]
struct Summary {
    cwd: PathBuf,
    worktree: Option<Worktree>,
    #[serde(default)]
    labels: Labels,
}

type Rows = Vec<(SessionRow, Option<Match>)>;

impl Filter {
    /// The rows that pass, and the place after the last of them if another follows.
    fn page(&self, store: &Store, mut place: Place, limit: u32) -> Result<(Rows, Option<Place>)> {
        let cwd = self.cwd.as_deref().filter(|_| !self.with_worktrees).map(Path::to_string_lossy);
        let is_selective = self.matches.is_some() || self.reads_summary();
        let batch = if is_selective { MAX_PAGE_ROWS } else { limit + 1 };
        let mut page = Rows::new();
        loop {
            let rows = place.rows(store, cwd.as_deref(), batch)?;
            let is_last_batch = rows.len() < batch as usize;
            for row in rows {
                let after_row = place.after(&row);
                if self.passes(&row) && page.iter().all(|(listed, _)| listed.key != row.key) {
                    if page.len() == limit as usize {
                        return Ok((page, Some(place)));
                    }
                    let matched = self.matches.as_ref().and_then(|all| all.get(&row.key)).cloned();
                    page.push((row, matched));
                }
                place = after_row;
            }
            if is_last_batch {
                let Place::Listing { top, .. } = place else { return Ok((page, None)) };
                place = Place::CatchingUp { top, below: Key::MAX };
            }
        }
    }

    fn reads_summary(&self) -> bool {
        self.with_worktrees || self.under.is_some() || !self.labels.is_empty()
    }

    fn passes(&self, row: &SessionRow) -> bool {
        if self.matches.as_ref().is_some_and(|matches| !matches.contains_key(&row.key)) {
            return false;
        }
        if !self.reads_summary() {
            return true;
        }
        // A listing without a filter shows a damaged session.
        let Ok(summary) = serde_json::from_str::<Summary>(&row.summary) else { return false };
        let has_labels =
            self.labels.iter().all(|(key, value)| summary.labels.get(key) == Some(value));
        has_labels
            && self.cwd.as_ref().is_none_or(|folder| summary.belongs_to(folder))
            && self.under.as_ref().is_none_or(|folder| summary.is_under(folder))
    }
}

impl Summary {
    fn belongs_to(&self, folder: &Path) -> bool {
        let is_from_there = |Worktree { source, repository, .. }: &Worktree| {
            source == folder || (source.starts_with(folder) && folder.starts_with(repository))
        };
        self.cwd == folder || self.worktree.as_ref().is_some_and(is_from_there)
    }

    fn is_under(&self, folder: &Path) -> bool {
        let source = self.worktree.as_ref().map(|worktree| &worktree.source);
        self.cwd.starts_with(folder) || source.is_some_and(|source| source.starts_with(folder))
    }
}

/// How far a listing has come. A session that is used meanwhile moves above the `top` row, where
/// the listing has been, so those sessions follow at its end.
#[derive(Clone, Copy)]
enum Place {
    Start,
    Listing { top: Cursor, last: Cursor },
    CatchingUp { top: Cursor, below: Key },
}

impl Place {
    fn rows(self, store: &Store, cwd: Option<&str>, limit: u32) -> Result<Vec<SessionRow>> {
        Ok(match self {
            Self::Start => store.list(cwd, None, limit)?,
            Self::Listing { last, .. } => store.list(cwd, Some(last), limit)?,
            Self::CatchingUp { top, below } => store.list_active_after(cwd, top, below, limit)?,
        })
    }

    fn after(self, row: &SessionRow) -> Self {
        match self {
            Self::Start => Self::Listing { top: row.cursor, last: row.cursor },
            Self::Listing { top, .. } => Self::Listing { top, last: row.cursor },
            Self::CatchingUp { top, .. } => Self::CatchingUp { top, below: row.key },
        }
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some((top, last)) = text.split_once('-') {
            return Some(Self::Listing { top: top.parse().ok()?, last: last.parse().ok()? });
        }
        let (top, below) = text.split_once('_')?;
        Some(Self::CatchingUp { top: top.parse().ok()?, below: below.parse().ok()? })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start => Ok(()),
            Self::Listing { top, last } => write!(formatter, "{top}-{last}"),
            Self::CatchingUp { top, below } => write!(formatter, "{top}_{below}"),
        }
    }
}
