//! Finding sessions, and getting the one that a script works in.

use std::collections::HashSet;

use anyhow::Result;
use cxagent_protocol::client::Error;
use cxagent_protocol::{
    CreateSession, EventBody, ListSessions, ReadEvents, Session, Settings, code,
};

use super::client::DaemonClient;
use crate::{output, render};

impl DaemonClient {
    /// Reads all the pages of a listing.
    pub async fn all_sessions(&self, mut request: ListSessions) -> Result<Vec<Session>, Error> {
        request.limit = Some(1000);
        let mut sessions = Vec::new();
        // A session that is used between two pages can come twice.
        let mut seen = HashSet::new();
        loop {
            let page = self.call(request.clone()).await?;
            sessions.extend(page.sessions.into_iter().filter(|one| seen.insert(one.id.clone())));
            request.cursor = page.next_cursor;
            if request.cursor.is_none() {
                return Ok(sessions);
            }
        }
    }

    /// Makes a session, or gives the one that has the name. It prints what a new worktree lacks.
    ///
    /// The request's settings are for a new session. The caller must also send them as overrides,
    /// since an existing one keeps its own.
    pub async fn open_for_script(&mut self, mut request: CreateSession) -> Result<Session> {
        loop {
            let error = match self.call_with_retry(request.clone()).await {
                Ok(session) => {
                    self.print_worktree_warnings(&session).await?;
                    return Ok(session);
                }
                Err(error) => error,
            };
            let Some(Error::Rpc(refusal)) = error.downcast_ref() else { return Err(error) };
            if refusal.code == code::NAME_TAKEN && request.settings != Settings::default() {
                request.settings = Settings::default();
            } else if refusal.code == code::INVALID_PARAMS && request.kind.is_some() {
                // The daemon from before an upgrade may not know `kind`. If something else is wrong,
                // the next attempt gets the same refusal.
                request.kind = None;
            } else {
                return Err(error);
            }
        }
    }

    /// They come before any turn, so following one doesn't show them.
    async fn print_worktree_warnings(&mut self, session: &Session) -> Result<()> {
        if session.created != Some(true) || session.worktree.is_none() {
            return Ok(());
        }
        let session_id = session.id.clone();
        let request = ReadEvents { session_id, after: Some(0), ..Default::default() };
        for event in self.call_with_retry(request).await?.events {
            if let EventBody::Notice(notice) = event.body {
                output::notes(render::warning(&notice.text));
            }
        }
        Ok(())
    }
}
