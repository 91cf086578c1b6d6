//! Describes sessions to clients.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_core::session::{Error, Result, SessionHandle};
use cxagent_permission::real_path;
use cxagent_protocol::{GetSession, ListSessions, Session, SessionPage};

use super::delegation::shown_settings;
use super::retention;
use crate::daemon::Daemon;
use crate::params::{bad_folder, check_absolute};

const DEFAULT_PAGE_ROWS: u32 = 100;
const MAX_PAGE_ROWS: u32 = 1000;

pub async fn get(daemon: Arc<Daemon>, request: GetSession) -> Result<Session> {
    let id = daemon.sessions.resolve(&request.session_id)?;
    describe_by_id(&daemon, &id).await
}

pub async fn list(daemon: Arc<Daemon>, request: ListSessions) -> Result<SessionPage> {
    let Ok(after) = request.cursor.as_deref().map(str::parse).transpose() else {
        return Err(Error::invalid("cursor must be the nextCursor of a page"));
    };
    let folder = request.cwd.as_deref().map(listed_folder).transpose()?;
    let limit = request.limit.unwrap_or(DEFAULT_PAGE_ROWS).clamp(1, MAX_PAGE_ROWS);
    // One extra row shows whether there is a next page.
    let mut rows = daemon.sessions.store().list(folder.as_deref(), after, limit + 1)?;
    let mut next_cursor = None;
    if rows.len() > limit as usize {
        rows.truncate(limit as usize);
        next_cursor = rows.last().map(|row| row.cursor.to_string());
    }
    let mut sessions = Vec::new();
    for row in &rows {
        sessions.push(daemon.sessions.describe_row(row).await);
    }
    // The stored row of a running session dates from the start of its turn.
    sessions.sort_by_key(|session| Reverse(session.updated_at));
    add_derived_fields(&daemon, &mut sessions);
    Ok(SessionPage { sessions, next_cursor })
}

/// Resolves the folder that a listing is limited to. It may be gone, and still have sessions.
fn listed_folder(cwd: &Path) -> Result<String> {
    check_absolute(cwd)?;
    let real = real_path(cwd).map_err(|error| bad_folder(cwd, error))?;
    Ok(real.to_string_lossy().into_owned())
}

pub async fn describe(daemon: &Daemon, session: &SessionHandle) -> Result<Session> {
    let mut described = session.describe().await?;
    add_derived_fields(daemon, std::slice::from_mut(&mut described));
    Ok(described)
}

/// Describes a session without loading it.
pub async fn describe_by_id(daemon: &Daemon, id: &str) -> Result<Session> {
    let mut described = daemon.sessions.describe(id).await?;
    add_derived_fields(daemon, std::slice::from_mut(&mut described));
    Ok(described)
}

/// Fills in the fields that a session's stored summary doesn't hold.
fn add_derived_fields(daemon: &Daemon, sessions: &mut [Session]) {
    let config = daemon.core.config().config.clone();
    // A store that can't be read trusts nothing here. The next turn reports it.
    let look_up = daemon.core.folders.lookups().ok();
    let is_trusted = |cwd: &PathBuf| match &look_up {
        Some(look_up) => look_up(cwd).is_ok_and(|folder| folder.trusted == Some(true)),
        None => false,
    };
    let mut trust_by_folder = HashMap::new();
    for session in sessions {
        session.trusted = match session.settings.trust {
            Some(trusted) => trusted,
            None => *trust_by_folder.entry(session.cwd.clone()).or_insert_with_key(is_trusted),
        };
        session.expires_at = retention::expires_at(session, &config);
        session.settings = shown_settings(&config, std::mem::take(&mut session.settings));
        let has_had_turn = !session.title.is_empty() && session.turn_id.is_none();
        if has_had_turn && session.last_outcome.is_none() {
            // A damaged log is reported when it is loaded, and must not spoil a listing.
            session.last_outcome = daemon.sessions.read_last_outcome(session).unwrap_or(None);
        }
    }
}
