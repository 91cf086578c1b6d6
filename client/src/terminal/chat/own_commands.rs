//! The work of `/copy` and `/export`, which are the terminal's own since they act on its machine.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use cxagent_protocol::client::Error;
use cxagent_protocol::{EventBody, GetSession, ReadEvents, Session};

use super::log_segment::LogSegment;
use crate::daemon::ReconnectingClient;
use crate::render::{Markdown, home_as_tilde, short_id};
use crate::{input, whole_output};

/// The newest reply that has any text, as the model wrote it.
pub async fn last_answer(client: &ReconnectingClient, id: &str) -> Result<Option<String>, Error> {
    let mut before = Some(u64::MAX);
    while let Some(seq) = before {
        let segment = LogSegment::read(client, id, seq).await?;
        for event in segment.events.into_iter().rev() {
            if let EventBody::AssistantMessage(reply) = event.body
                && !reply.text.trim().is_empty()
            {
                return Ok(Some(reply.text));
            }
        }
        before = segment.unread_before;
    }
    Ok(None)
}

/// Writes the session to a new file, and gives a sentence that names it.
pub async fn export(client: &ReconnectingClient, id: &str, file: &str) -> Result<String> {
    let session = client.call_with_retry(GetSession { session_id: id.into() }).await?;
    let path = match (file.strip_prefix("~/"), std::env::home_dir()) {
        _ if file.is_empty() => format!("cxagent-{}-{}.md", short_id(id), session.head).into(),
        (Some(below), Some(home)) => home.join(below),
        _ => PathBuf::from(file),
    };
    let path = input::absolute(&path)?;
    let shown = home_as_tilde(&path);
    let document = document(client, &session).await?;
    match std::fs::File::create_new(&path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{shown} exists already; give another name, as in /export FILE")
        }
        created => created
            .and_then(|mut file| file.write_all(document.as_bytes()))
            .with_context(|| format!("can't write {shown}"))?,
    }
    Ok(format!("Wrote {shown}"))
}

async fn document(client: &ReconnectingClient, session: &Session) -> Result<String, Error> {
    let mut document = Markdown::heading(session);
    let mut markdown = Markdown::default();
    let mut after = 0;
    loop {
        let request =
            ReadEvents { session_id: session.id.clone(), after: Some(after), ..Default::default() };
        let events = client.call_with_retry(request).await?.events;
        let is_done = events.last().is_none_or(|last| last.seq >= session.head);
        for mut event in events {
            let read = async |read| client.call_with_retry(read).await;
            whole_output::restore(&mut event, &session.id, read).await?;
            document += &markdown.render(&event);
            after = event.seq;
        }
        if is_done {
            return Ok(document + &markdown.finish());
        }
    }
}
