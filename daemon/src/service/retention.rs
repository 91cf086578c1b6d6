//! Which sessions expire, and deleting them when they have.

use std::time::Duration;

use cxagent_protocol::{Session, SessionKind, Status};
use jiff::Timestamp;

use super::{Result, Service};
use crate::config::Config;
use crate::store::{Cursor, Stored};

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

impl Service {
    pub(super) async fn delete_expired(&self) -> Result<()> {
        let snapshot = self.host.config();
        // The default must not stand in for a longer time in a config that has a typo elsewhere.
        if snapshot.exists && !snapshot.usable {
            return Ok(());
        }
        let config = &snapshot.config;
        let retention = config.retention.unwrap_or(DEFAULT_RETENTION);
        let Ok(limit) = Timestamp::now().checked_sub(retention) else { return Ok(()) };
        let mut cursor = Cursor::at(limit);
        loop {
            let rows = self.sessions.store().list(None, Some(cursor), PAGE)?;
            let Some(last) = rows.last() else { return Ok(()) };
            cursor = last.cursor;
            let mut expired = Vec::new();
            for row in rows.iter().filter(|row| self.has_expired(row, limit, config)) {
                let doomed = self.sessions.doom(&row.id);
                // It may have been used again since the query.
                let fresh = self.sessions.store().session(&row.id)?;
                if fresh.is_some_and(|row| self.has_expired(&row, limit, config)) {
                    expired.push(doomed);
                }
            }
            if !expired.is_empty() {
                self.erase(&expired, false).await?;
            }
            tokio::task::yield_now().await;
        }
    }

    fn has_expired(&self, row: &Stored, limit: Timestamp, config: &Config) -> bool {
        // A damaged row can't show that its session may go.
        let Ok(session) = serde_json::from_str::<Session>(&row.summary) else { return false };
        row.cursor.is_before(limit)
            && expires_at(&session, config).is_some()
            && !self.sessions.is_in_use(&row.id)
    }
}
