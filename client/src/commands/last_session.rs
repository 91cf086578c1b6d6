//! The session that `--continue` means.

use std::path::Path;

use anyhow::Result;
use cxagent_protocol::{ListSessions, Session};

use crate::daemon::DaemonClient;
use crate::exit::Exit;

/// The id of the folder's most recently active session that has had a turn.
pub async fn find(client: &DaemonClient, folder: &Path) -> Result<String> {
    let has_turns = |session: &Session| session.turn_id.is_some() || session.last_outcome.is_some();
    let mut request = ListSessions { cwd: Some(folder.into()), ..Default::default() };
    loop {
        let page = client.call(request.clone()).await?;
        if let Some(session) = page.sessions.into_iter().find(has_turns) {
            return Ok(session.id);
        }
        request.cursor = page.next_cursor;
        if request.cursor.is_none() {
            return Err(Exit::Usage.because(
                "this folder has no session to continue; `cxagent --resume` lists those of others",
            ));
        }
    }
}
