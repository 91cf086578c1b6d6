//! Names the work that a stop with `--when-idle` waits for.

use std::collections::HashMap;

use anyhow::Result;
use cxagent_protocol::client::Error;
use cxagent_protocol::{DaemonEvent, ListSessions, Session, SubscribeDaemon};

use crate::daemon::DaemonClient;
use crate::output;
use crate::render::{count, excerpt, name_or_id};

const EXCERPT_CHARACTERS: usize = 80;

pub async fn until_stopped(client: &DaemonClient) -> Result<()> {
    // Under `--host`, Ctrl+C ends only ssh, and this process sees no more than its output closing.
    output::exit_when_stdout_closes();
    loop {
        match report_work(client).await {
            Err(Error::Lagged) => {}
            Ok(()) | Err(Error::Disconnected) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
}

async fn report_work(client: &DaemonClient) -> Result<(), Error> {
    let mut changes = client.connection.subscribe(SubscribeDaemon::default()).await?;
    let mut reported = HashMap::new();
    let mut report = |session: &Session| {
        let Some(work) = work_of(session) else { return };
        if reported.is_empty() {
            output::note("Waiting for this work to end. Ctrl+C withdraws the stop.");
        }
        if reported.get(&session.id) != Some(&work) {
            output::note(format!("  {}: {work}", name_or_id(session)));
            reported.insert(session.id.clone(), work);
        }
    };
    for session in client.all_sessions(ListSessions::default()).await? {
        report(&session);
    }
    loop {
        if let DaemonEvent::Changed(changed) = changes.next().await?
            && changed.session.parent_id.is_none()
        {
            report(&changed.session);
        }
    }
}

fn work_of(session: &Session) -> Option<String> {
    let mut work = Vec::new();
    if session.turn_id.is_some() {
        work.push(format!("a turn of \"{}\"", excerpt(&session.title, EXCERPT_CHARACTERS)));
    }
    if !session.queue.is_empty() {
        work.push(count(session.queue.len(), "queued prompt"));
    }
    for run in &session.workflows {
        work.push(format!("the workflow {}", run.name));
    }
    if let Some(ask) = session.asks.first() {
        let summary = excerpt(&ask.summary, EXCERPT_CHARACTERS);
        work.push(format!("an answer to \"{summary}\" (see `cxagent asks {}`)", ask.ask_id));
    }
    if work.is_empty() { None } else { Some(work.join(", ")) }
}
