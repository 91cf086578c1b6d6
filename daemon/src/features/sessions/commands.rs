//! `/new`, `/rename`, `/resume` and `/sessions`.

use cxagent_core::session::{Error, Result};
use cxagent_os::{Env, requester};
use cxagent_protocol::{
    CommandOutput, ConfigureSession, CreateSession, GetSession, ListSessions, Session,
};
use serde_json::json;

use super::configure::configure;
use super::create::create;
use super::describe::get;
use super::listing::list;
use crate::invocation::{Invocation, columns, report, say};

const MAX_LISTED_SESSIONS: u32 = 30;

pub async fn new(Invocation { daemon, session, .. }: Invocation) -> Result<CommandOutput> {
    let settings = session.state().settings.clone();
    let env = requester::env().filter(Env::was_sent).map(|env| env.variables().clone());
    let request = CreateSession { cwd: session.cwd(), settings, env, ..Default::default() };
    let created = create(daemon, request).await?;
    let text =
        format!("Started the session {:.6}. /resume {:.6} goes back.", created.id, session.id);
    // The client goes to the session that the data names.
    report(text, &json!({ "sessionId": created.id }))
}

pub async fn resume(mut invocation: Invocation) -> Result<CommandOutput> {
    if !invocation.argument.is_empty() {
        invocation.argument.insert_str(0, "resume ");
    }
    sessions(invocation).await
}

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
    configure(invocation.daemon, request).await?;
    say(format!("This session is now called {name}."))
}

pub async fn sessions(invocation: Invocation) -> Result<CommandOutput> {
    let Invocation { daemon, session, argument, .. } = invocation;
    if let Some(("resume", id)) = argument.split_once(char::is_whitespace) {
        let target = get(daemon, GetSession { session_id: id.trim().into() }).await?;
        let text = format!("Session {}: {}", target.id, target.title);
        // The client goes to the session that the data names.
        return report(text, &json!({ "sessionId": target.id }));
    }
    let cwd = match argument.as_str() {
        "" => {
            let worktree = session.state().origin.worktree.clone();
            Some(worktree.map_or(session.cwd(), |worktree| worktree.source))
        }
        "all" => None,
        _ => return Err(Error::invalid("use /sessions, /sessions all or /sessions resume ID")),
    };
    let shows_folders = cwd.is_none();
    let request = ListSessions {
        cwd,
        worktrees: Some(true),
        limit: Some(MAX_LISTED_SESSIONS),
        ..Default::default()
    };
    let page = list(daemon, request).await?;
    let rows = page.sessions.iter().map(|listed| session_row(listed, &session.id, shows_folders));
    let mut text = columns(rows);
    if page.next_cursor.is_some() {
        text += "\n`cxagent sessions` lists the older ones.";
    }
    report(text, &page)
}

fn session_row(session: &Session, current_id: &str, shows_folder: bool) -> [String; 4] {
    let mark = if session.id == current_id { '*' } else { ' ' };
    let mut status = session.status.to_string();
    if session.turn_id.is_none()
        && let Some(outcome) = session.listed_outcome()
    {
        status += &format!(", {outcome}");
    }
    if let Some(time) = session.expires_at {
        status += &format!(", kept until {}", time.strftime("%F"));
    }
    let title = if shows_folder {
        format!("{}  {}", session.cwd.display(), session.title)
    } else {
        session.title.clone()
    };
    [format!("{mark} {:.6}", session.id), session.name.clone().unwrap_or_default(), status, title]
}
