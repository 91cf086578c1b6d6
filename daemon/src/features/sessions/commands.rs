//! The commands about this session and the others.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{CloseSession, CommandOutput, ConfigureSession, GetSession, ListSessions};
use serde_json::json;

use super::methods;
use crate::invocation::{Invocation, columns, report, say};

const LISTED: u32 = 30;

pub async fn rename(invocation: Invocation) -> Result<CommandOutput> {
    let name = invocation.argument.clone();
    if name.is_empty() {
        return Err(Error::invalid("give the new name: /rename NAME"));
    }
    let request = ConfigureSession {
        session_id: invocation.session_id(),
        name: Some(name.clone()),
        ..Default::default()
    };
    methods::configure(&invocation.daemon, request).await?;
    say(format!("This session is now called {name}."))
}

pub async fn exit(invocation: Invocation) -> Result<CommandOutput> {
    methods::close(&invocation.daemon, CloseSession { session_id: invocation.session_id() })
        .await?;
    say("The session is closed. A prompt opens it again.")
}

/// For `resume`, the data has the `sessionId` that the client is to go to.
pub async fn list(
    Invocation { daemon, session, argument, .. }: Invocation,
) -> Result<CommandOutput> {
    let cwd = match argument.split_once(char::is_whitespace) {
        Some(("resume", target)) => {
            let target =
                methods::get(&daemon, GetSession { session_id: target.trim().into() }).await?;
            return report(
                format!("Session {}: {}", target.id, target.title),
                &json!({ "sessionId": target.id }),
            );
        }
        None if argument.is_empty() => Some(session.cwd()),
        None if argument == "all" => None,
        _ => return Err(Error::invalid("use /sessions, /sessions all or /sessions resume ID")),
    };
    let shows_folders = cwd.is_none();
    let page =
        methods::list(&daemon, ListSessions { cwd, limit: Some(LISTED), cursor: None }).await?;
    let rows = page.sessions.iter().map(|listed| {
        let mark = if *listed.id == *session.id { '*' } else { ' ' };
        let mut status = listed.status.to_string();
        if let Some(outcome) = listed.last_outcome.filter(|_| listed.turn_id.is_none()) {
            status += &format!(", {outcome}");
        }
        if let Some(time) = listed.expires_at {
            status += &format!(", kept until {}", time.strftime("%F"));
        }
        let folder = if shows_folders { format!("{}  ", listed.cwd.display()) } else { "".into() };
        [
            format!("{mark} {:.6}", listed.id),
            listed.name.clone().unwrap_or_default(),
            status,
            folder + listed.title.as_str(),
        ]
    });
    let more =
        if page.next_cursor.is_some() { "\n`cxagent sessions` lists the older ones." } else { "" };
    report(columns(rows) + more, &page)
}
