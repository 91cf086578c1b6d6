//! Telling clients what has changed in sessions.

use std::path::Path;

use cxagent_core::session::{Change, Error, Inbox, Result, Subscriber};
use cxagent_protocol::{
    DaemonEvent, SessionChanged, SessionDeleted, SessionUpdated, SubscribeSession,
};

use super::methods;
use crate::daemon::Daemon;

pub fn follow(daemon: &Daemon, request: &SubscribeSession) -> Result<Subscriber> {
    let session = daemon.sessions.open(&request.session_id)?;
    let after = request.after.unwrap_or(0);
    let head = session.state().head;
    if after > head {
        let message = format!(
            "this session has no event {after}, as its newest is {head}; \
                 read it again from the start"
        );
        return Err(Error::invalid(message).with_data(serde_json::json!({ "head": head })));
    }
    Ok(Subscriber::new(session, after))
}

/// Waits for a session to change, and tells how it is now.
pub async fn next_change(daemon: &Daemon, inbox: &Inbox) -> DaemonEvent {
    loop {
        match inbox.next().await {
            Change::Deleted(id) => {
                let session_id = id.to_string();
                return DaemonEvent::Deleted(SessionDeleted { session_id });
            }
            // Closing a session is a part of deleting it, and no change of its own.
            Change::Updated(id) if daemon.sessions.is_being_deleted(&id) => {}
            Change::Updated(id) => {
                // After an error the session is gone, or the change was not stored.
                if let Ok(session) = daemon.sessions.describe(&id).await {
                    let session = methods::complete(daemon, vec![session]).remove(0).into();
                    return DaemonEvent::Changed(SessionChanged { session });
                }
            }
        }
    }
}

/// Reports the sessions that a decision about a folder has made trusted or untrusted.
/// `new_trust` gives a folder's trust if that has changed.
pub async fn report_trust(
    daemon: &Daemon,
    new_trust: impl Fn(&Path) -> Option<bool>,
) -> Result<()> {
    let mut changed = Vec::new();
    for session in daemon.sessions.loaded() {
        // A session that can't be written to has no subscribers.
        if session.parent_id.is_none()
            && let Some(trusted) = new_trust(&session.cwd())
            && let Ok(mut transaction) = session.transaction()
            && transaction.settings.trust.is_none()
        {
            transaction.emit(SessionUpdated { trusted: Some(trusted), ..Default::default() })?;
            changed.push(session.clone());
        }
    }
    for session in changed {
        if let Err(error) = session.committed().await {
            tracing::warn!("can't report the trust of the session {}: {error}", session.id);
        }
    }

    // Nobody follows the log of a session that is not in memory, but `top` shows its row.
    let mut cursor = None;
    while daemon.sessions.feed().has_subscribers() {
        let rows = daemon.sessions.store().list(None, cursor, 100)?;
        let Some(last) = rows.last() else { break };
        cursor = Some(last.cursor);
        for row in rows.iter().filter(|row| daemon.sessions.in_memory(&row.id).is_none()) {
            let session = daemon.sessions.describe_row(row).await;
            if session.settings.trust.is_none() && new_trust(&session.cwd).is_some() {
                daemon.sessions.feed().send(&Change::Updated(session.id.into()));
            }
        }
    }
    Ok(())
}
