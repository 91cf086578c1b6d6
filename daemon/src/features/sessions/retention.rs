//! Which sessions expire, and deleting them when they have.

use std::time::Duration;

use cxagent_core::config::Config;
use cxagent_core::session::Result;
use cxagent_core::store::{Cursor, SessionRow};
use cxagent_protocol::{Session, SessionKind, Status};
use jiff::Timestamp;

use super::methods;
use crate::daemon::Daemon;

/// For one-shot sessions, unless the config sets a time.
const DEFAULT_RETENTION: Duration = Duration::from_hours(30 * 24);
const PAGE: u32 = 100;

/// When a session is deleted unless it is used again.
pub fn expires_at(session: &Session, config: &Config) -> Option<Timestamp> {
    let is_closed = session.status == Status::Closed;
    // Nobody stays to close the session of a detached run.
    let is_at_rest = session.status == Status::Idle
        && session.workflows.is_empty()
        && session.automations.is_empty();
    let is_one_shot = session.kind == Some(SessionKind::OneShot) && session.name.is_none();
    let expires =
        if is_one_shot { is_closed || is_at_rest } else { is_closed && config.retention.is_some() };
    if !expires {
        return None;
    }
    session.updated_at.checked_add(config.retention.unwrap_or(DEFAULT_RETENTION)).ok()
}

pub async fn delete_expired(daemon: &Daemon) -> Result<()> {
    let snapshot = daemon.core.config();
    // The default must not stand in for a longer time in a config that has a typo elsewhere.
    if snapshot.exists && !snapshot.usable {
        return Ok(());
    }
    let config = &snapshot.config;
    let retention = config.retention.unwrap_or(DEFAULT_RETENTION);
    let Ok(limit) = Timestamp::now().checked_sub(retention) else { return Ok(()) };
    let mut cursor = Cursor::at(limit);
    loop {
        let rows = daemon.sessions.store().list(None, Some(cursor), PAGE)?;
        let Some(last) = rows.last() else { return Ok(()) };
        cursor = last.cursor;
        let mut expired = Vec::new();
        for row in rows.iter().filter(|row| has_expired(daemon, row, limit, config)) {
            let deleting = daemon.sessions.guard_deletion(&row.id);
            // It may have been used again since the query.
            let fresh = daemon.sessions.store().session(&row.id)?;
            if fresh.is_some_and(|row| has_expired(daemon, &row, limit, config)) {
                expired.push(deleting);
            }
        }
        if !expired.is_empty() {
            methods::erase(daemon, &expired, false).await?;
        }
        tokio::task::yield_now().await;
    }
}

fn has_expired(daemon: &Daemon, row: &SessionRow, limit: Timestamp, config: &Config) -> bool {
    // A damaged row can't show that its session may go.
    let Ok(session) = serde_json::from_str::<Session>(&row.summary) else { return false };
    row.cursor.is_before(limit)
        && expires_at(&session, config).is_some()
        && !daemon.sessions.is_in_use(&row.id)
}
