//! Decides when a session expires.

use std::time::Duration;

use cxagent_core::config::Config;
use cxagent_protocol::{Session, SessionKind, Status};
use jiff::Timestamp;

/// One-shot sessions are kept this long, unless the config sets a time.
pub const DEFAULT_RETENTION: Duration = Duration::from_hours(30 * 24);

/// Returns the time at which a session is deleted, unless it is used again.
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
