//! Describes sessions to clients.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use cxagent_core::agent::current_branch;
use cxagent_core::session::{Result, SessionHandle};
use cxagent_protocol::{GetSession, Session};

use super::delegation::shown_settings;
use super::retention;
use crate::daemon::Daemon;

pub async fn get(daemon: Arc<Daemon>, request: GetSession) -> Result<Session> {
    let id = daemon.sessions.resolve(&request.session_id)?;
    let described = describe_by_id(&daemon, &id).await?;
    Ok(Session { branch: current_branch(&described.cwd), ..described })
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
pub fn add_derived_fields(daemon: &Daemon, sessions: &mut [Session]) {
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
        // Only an old stored summary lacks the outcome, and looking for it reads the log's end.
        let is_stored = || daemon.sessions.in_memory(&session.id).is_none();
        if has_had_turn && session.last_outcome.is_none() && is_stored() {
            // A damaged log is reported when it is loaded, and must not spoil a listing.
            session.last_outcome = daemon.sessions.read_last_outcome(session).unwrap_or(None);
        }
    }
}
