//! Makes the board's calls to the daemon.

use std::path::PathBuf;

use cxagent_protocol::client::Error;
use cxagent_protocol::*;

use super::message::{Action, LogQuery, Query, Task, Update};
use crate::daemon::ReconnectingClient;
use crate::render;
use crate::terminal::chat::LogSegment;
use crate::terminal::project_question::is_undecided;
use crate::terminal::prompts::{Files, is_command, new_prompt};
use crate::terminal::widget::Mention;

const MAX_FOUND: u32 = 200;
const MAX_NEW_EVENTS: u32 = 5000;
/// The first turn starts among a log's first few events.
const FIRST_EVENTS: u32 = 50;

type Client = ReconnectingClient;

pub async fn perform(client: Client, action: Action) -> Update {
    let client = &client;
    client.request_start();
    let done = match action {
        Action::Start(task) => {
            let started = start(client, task).await;
            return started.unwrap_or_else(|error| Update::NotStarted(error.to_string()));
        }
        Action::Prompt { id, text, mentions } => match send(client, &id, &text, &mentions).await {
            Ok(output) => Ok(Update::Done(output)),
            Err(error) => Ok(Update::Unsent { id, text, error: error.to_string() }),
        },
        Action::Answer(answer) => client.answer(answer).await.map(|()| Update::Done(String::new())),
        Action::Merge(merge) => {
            let id = merge.session_id.clone();
            let merged = client.call(Merge { env: client.environment.clone(), ..merge }).await;
            merged.map(|merged| Update::Merged(id, merged.into()))
        }
        Action::TakeBack { id, path } => take_back(client, id, path).await,
        Action::BringBack(session_id) => {
            let redone = client.call(Redo { session_id }).await;
            redone.map(|redone| Update::Done(format!("{}.", render::redo(&redone))))
        }
        Action::Cancel(session_id) => {
            let cancelled = client.call_with_retry(Cancel { session_id, turn_id: None }).await;
            cancelled.map(|_| Update::Done(String::new()))
        }
        Action::Close(session_id) => {
            let closed = client.call_with_retry(CloseSession { session_id }).await;
            closed.map(|_| Update::Done(String::new()))
        }
    };
    done.unwrap_or_else(|error| Update::Failed(error.to_string()))
}

pub async fn read(client: &Client, query: Query) -> Update {
    let as_text = |error: Error| error.to_string();
    match query {
        Query::Endpoints => {
            let status = client.call_with_retry(GetStatus::default()).await;
            Update::Endpoints(status.map(|status| status.endpoints).map_err(as_text))
        }
        Query::Log(query) => {
            let events = log(client, &query).await;
            Update::Log(query, events.map_err(as_text))
        }
        Query::Changes(id) => {
            let changes = changes(client, &id).await;
            Update::Changes(id, changes.map_err(as_text))
        }
        Query::Search(words) => {
            let query = Some(words.clone());
            let request = ListSessions { query, limit: Some(MAX_FOUND), ..Default::default() };
            match client.call_with_retry(request).await {
                Ok(page) => Update::Found(words, page.sessions),
                Err(error) => Update::Failed(error.to_string()),
            }
        }
    }
}

async fn start(client: &Client, task: Task) -> Result<Update, Error> {
    let folder = match task.trust.clone() {
        Some(answer) => client.call_with_retry(answer).await?,
        None => client.call_with_retry(GetFolder { path: task.folder.clone() }).await?,
    };
    if folder.trusted.is_none() {
        return Ok(Update::NeedsTrust(Task { folder: folder.path, ..task }));
    }
    if is_undecided(&client.call_with_retry(GetProject { cwd: task.folder.clone() }).await?) {
        return Ok(Update::NeedsApproval(task));
    }
    let edits = if folder.contained == Some(true) { Some(EditMode::Contained) } else { None };
    let request = CreateSession {
        cwd: task.folder.clone(),
        name: task.name.clone(),
        worktree: Some(task.has_worktree),
        env: client.environment.clone(),
        settings: Settings { provider: task.model.clone(), edits, ..Default::default() },
        ..Default::default()
    };
    let session = client.call(request).await?;
    if session.created == Some(false) {
        let name = render::name_or_id(&session);
        return Ok(Update::NotStarted(format!("A session is called {name}; choose another name.")));
    }
    if let Err(error) = begin(client, &session.id, &task).await {
        // The form keeps the task, and the empty session would stand in the way of another try.
        if error.code().is_some() {
            client.call(DeleteSession { session_id: session.id, force: None }).await?;
        }
        return Err(error);
    }
    Ok(Update::Started(session.into()))
}

/// The check is the session's, so that it also holds for later prompts and for the merge.
async fn begin(client: &Client, id: &str, task: &Task) -> Result<String, Error> {
    if let Some(check) = &task.check {
        send(client, id, &format!("/until {check}"), &[]).await?;
    }
    send(client, id, &task.prompt, &task.mentions).await
}

/// Sends a prompt or a slash command, and gives the command's output.
async fn send(
    client: &Client,
    id: &str,
    text: &str,
    mentions: &[Mention],
) -> Result<String, Error> {
    let session_id = id.to_owned();
    let env = client.environment.clone();
    if text == "/continue" {
        client.call_with_retry(Continue { session_id, env, turn_id: None }).await?;
    } else if is_command(text) {
        let command = RunCommand { session_id, env, line: text.into(), ..Default::default() };
        return Ok(client.call(command).await?.text);
    } else {
        let cwd = client.call_with_retry(GetSession { session_id }).await?.cwd;
        let attachments = Files { client, cwd: &cwd }.attachments(mentions).await?;
        let prompt = Prompt { attachments: Some(attachments), ..new_prompt(client, id, text) };
        client.call_with_retry(prompt).await?;
    }
    Ok(String::new())
}

/// The review shows what all turns did to the file, so all of that is undone.
async fn take_back(client: &Client, id: String, path: PathBuf) -> Result<Update, Error> {
    let name = path.file_name().unwrap_or_default().display().to_string();
    let turn_id = first_turn(client, &id).await?;
    let session_id = id.clone();
    let request = Rewind { session_id, turn_id, paths: Some(vec![path]), ..Default::default() };
    let rewound = client.call(request).await?;
    let remarks = rewound.remarks.join(" ");
    Ok(if !rewound.conflicts.is_empty() {
        Update::Failed(format!("{name} stays as it is, since someone else has changed it too."))
    } else if rewound.restored.is_empty() {
        Update::Failed(format!("{name} could not be taken back. {remarks}"))
    } else {
        Update::TookBack(id, format!("Took {name} back; b brings the change back. {remarks}"))
    })
}

async fn first_turn(client: &Client, id: &str) -> Result<Option<String>, Error> {
    let mut after = 0;
    loop {
        let events = events_after(client, id, after, FIRST_EVENTS).await?;
        let Some(last) = events.last() else { return Ok(None) };
        after = last.seq;
        let is_start = |event: &Event| matches!(event.body, EventBody::TurnStarted(_));
        if let Some(start) = events.into_iter().find(is_start) {
            return Ok(start.turn_id);
        }
    }
}

/// The log is read in pages, since a subscription would count as a client of the session.
async fn log(client: &Client, query: &LogQuery) -> Result<Vec<Event>, Error> {
    if let Some(seen) = query.seen {
        return events_after(client, &query.id, seen, MAX_NEW_EVENTS).await;
    }
    let before = query.last.map_or(u64::MAX, |last| last + 1);
    Ok(LogSegment::read(client, &query.id, before).await?.events)
}

async fn events_after(
    client: &Client,
    id: &str,
    after: u64,
    limit: u32,
) -> Result<Vec<Event>, Error> {
    let request = ReadEvents {
        session_id: id.into(),
        after: Some(after),
        limit: Some(limit),
        skip_deltas: Some(true),
        ..Default::default()
    };
    Ok(client.call_with_retry(request).await?.events)
}

async fn changes(client: &Client, id: &str) -> Result<Changes, Error> {
    let request = GetChanges { session_id: id.into(), ..Default::default() };
    let mut all = client.call_with_retry(request.clone()).await?;
    while let Some(offset) = all.next_offset {
        let next = GetChanges { offset: Some(offset), ..request.clone() };
        let page = client.call_with_retry(next).await?;
        all.files.extend(page.files);
        all.next_offset = page.next_offset;
    }
    Ok(all)
}
