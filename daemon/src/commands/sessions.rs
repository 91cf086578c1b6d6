//! The commands about this session and the others.

use cxagent_protocol::*;
use serde_json::json;

use super::{Invocation, columns, report, say};
use crate::service::{Error, Result};

const LISTED: u32 = 30;

pub async fn rename(invocation: Invocation) -> Result<CommandOutput> {
    let name = invocation.argument.clone();
    if name.is_empty() {
        return Err(Error::invalid("give the new name: /rename NAME"));
    }
    let request =
        build!(ConfigureSession { session_id: invocation.session_id(), name: Some(name.clone()) });
    invocation.service.configure(request).await?;
    say(format!("This session is now called {name}."))
}

pub async fn exit(invocation: Invocation) -> Result<CommandOutput> {
    invocation.service.close(build!(CloseSession { session_id: invocation.session_id() })).await?;
    say("The session is closed. A prompt opens it again.")
}

/// For `resume`, the data has the `sessionId` that the client is to go to.
pub async fn list(
    Invocation { service, session, argument, .. }: Invocation,
) -> Result<CommandOutput> {
    let cwd = match argument.split_once(char::is_whitespace) {
        Some(("resume", target)) => {
            let target =
                service.get(build!(GetSession { session_id: target.trim().into() })).await?;
            return report(
                format!("Session {}: {}", target.id, target.title),
                &json!({ "sessionId": target.id }),
            );
        }
        None if argument.is_empty() => Some(session.cwd.clone()),
        None if argument == "all" => None,
        _ => return Err(Error::invalid("use /sessions, /sessions all or /sessions resume ID")),
    };
    let shows_folders = cwd.is_none();
    let page = service.list(build!(ListSessions { cwd, limit: Some(LISTED) })).await?;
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

pub async fn jobs(Invocation { session, .. }: Invocation) -> Result<CommandOutput> {
    let jobs = session.jobs().list();
    let rows = jobs.iter().map(|job| {
        let command = job.command.trim().lines().next().unwrap_or_default();
        [
            job.id.to_string(),
            format!("pid {}", job.pid),
            format!("{command:.80}"),
            job.output.display().to_string(),
        ]
    });
    let text = if jobs.is_empty() { "No job is running.".into() } else { columns(rows) };
    report(text, &json!({ "jobs": jobs }))
}
