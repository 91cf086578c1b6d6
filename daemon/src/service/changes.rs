//! Telling clients what has changed in sessions.

use std::path::Path;

use cxagent_protocol::*;

use super::{Error, Result, Service};
use crate::session::{Change, Follower, Inbox};

impl Service {
    pub fn follow(&self, request: &SubscribeSession) -> Result<Follower> {
        let session = self.sessions.open(&request.session_id)?;
        let after = request.after.unwrap_or(0);
        let head = session.state().head;
        if after > head {
            let message = format!(
                "this session has no event {after}, as its newest is {head}; \
                 read it again from the start"
            );
            return Err(Error::invalid(message).with_data(serde_json::json!({ "head": head })));
        }
        Ok(Follower::new(session, after))
    }

    /// Waits for a session to change, and tells how it is now.
    pub async fn next_change(&self, inbox: &Inbox) -> DaemonEvent {
        loop {
            match inbox.next().await {
                Change::Deleted(id) => {
                    let session_id = id.to_string();
                    return DaemonEvent::Deleted(build!(SessionDeleted { session_id }));
                }
                // Closing a session is a part of deleting it, and no change of its own.
                Change::Updated(id) if self.sessions.is_doomed(&id) => {}
                Change::Updated(id) => {
                    // After an error the session is gone, or the change was not stored.
                    if let Ok(session) = self.sessions.describe(&id).await {
                        let session = self.complete(vec![session]).remove(0).into();
                        return DaemonEvent::Changed(build!(SessionChanged { session }));
                    }
                }
            }
        }
    }

    /// Reports the sessions that a decision about a folder has made trusted or untrusted.
    /// `new_trust` gives a folder's trust if that has changed.
    pub(super) async fn report_trust(
        &self,
        new_trust: impl Fn(&Path) -> Option<bool>,
    ) -> Result<()> {
        let mut changed = Vec::new();
        for session in self.sessions.loaded() {
            // A session that can't be written to has no subscribers.
            if session.parent_id.is_none()
                && let Some(trusted) = new_trust(&session.cwd)
                && let Ok(mut edit) = session.edit()
                && edit.settings.trust.is_none()
            {
                edit.emit(build!(SessionUpdated { trusted: Some(trusted) }))?;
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
        while self.sessions.feed().has_followers() {
            let rows = self.sessions.store().list(None, cursor, 100)?;
            let Some(last) = rows.last() else { break };
            cursor = Some(last.cursor);
            for row in rows.iter().filter(|row| self.sessions.in_memory(&row.id).is_none()) {
                let session = self.sessions.describe_row(row).await;
                if session.settings.trust.is_none() && new_trust(&session.cwd).is_some() {
                    self.sessions.feed().send(&Change::Updated(session.id.into()));
                }
            }
        }
        Ok(())
    }
}
