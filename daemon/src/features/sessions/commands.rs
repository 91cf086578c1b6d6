//! The commands about this session and the others.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{
    CommandOutput, ConfigReport, ConfigureSession, GetSession, ListSessions, ProviderInfo, Settings,
};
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
    methods::configure(invocation.daemon, request).await?;
    say(format!("This session is now called {name}."))
}

/// For `resume`, the data has the `sessionId` that the client is to go to.
pub async fn list(
    Invocation { daemon, session, argument, .. }: Invocation,
) -> Result<CommandOutput> {
    let cwd = match argument.split_once(char::is_whitespace) {
        Some(("resume", target)) => {
            let target =
                methods::get(daemon, GetSession { session_id: target.trim().into() }).await?;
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
        methods::list(daemon, ListSessions { cwd, limit: Some(LISTED), cursor: None }).await?;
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

pub async fn model(invocation: Invocation) -> Result<CommandOutput> {
    let Invocation { daemon, session, argument, .. } = &invocation;
    if !argument.is_empty() {
        let settings = Settings { provider: Some(argument.clone()), ..Default::default() };
        let session = methods::configure(
            daemon.clone(),
            ConfigureSession {
                session_id: invocation.session_id(),
                settings,
                ..Default::default()
            },
        )
        .await?;
        return say(format!(
            "This session now uses {}.",
            session.settings.provider.unwrap_or_default()
        ));
    }
    let snapshot = daemon.core.config();
    let ConfigReport { providers, default_provider, .. } = snapshot.report();
    let current = session.state().settings.provider.clone().or(default_provider);
    if providers.is_empty() {
        return say(snapshot.provider(None).err().unwrap_or_default());
    }
    let rows = providers.iter().map(|ProviderInfo { name, kind, model, .. }| {
        let mark = if current.as_ref() == Some(name) { '*' } else { ' ' };
        [format!("{mark} {name}"), kind.clone(), model.clone()]
    });
    report(columns(rows), &json!({ "current": current, "providers": providers }))
}
