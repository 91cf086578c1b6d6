//! The live view of all sessions, asks and provider slots.

mod board;

use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use cxagent_protocol::client::Error;
use cxagent_protocol::prompt_history::PromptHistory;
use cxagent_protocol::{Answer, DaemonEvent, Endpoint, GetStatus, ListSessions, Session};
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use super::chat::ChatContext;
use super::tty::{Input, Tty};
use crate::daemon::{Daemon, ReconnectingClient};
use board::{Action, Board};

const MAX_SESSIONS: u32 = 1000;
const FRAME: Duration = Duration::from_millis(100);
/// Nothing announces how slots change hands among sub-agents, so they are polled during work.
const BUSY_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// This keeps the ages of sessions right.
const IDLE_POLL_INTERVAL: Duration = Duration::from_secs(60);

enum Reply {
    Endpoints(Vec<Endpoint>),
    Answered,
}

enum Change {
    All(Result<Vec<Session>, Error>),
    One(DaemonEvent),
}

/// Detaching from a session comes back here.
pub async fn top(tty: &mut Tty, daemon: &Daemon, client: &ReconnectingClient) -> Result<()> {
    let history = PromptHistory::new(&daemon.paths);
    let mut board = Board::default();
    while let Some((id, is_watching)) = show(tty, client, &mut board).await? {
        let visit = ChatContext { tty, client, history: &history, is_watching }.attach(&id).await;
        board.failure = visit.err().map(|error| format!("{error:#}"));
    }
    Ok(())
}

/// Returns the session to attach to, and whether only to watch it.
async fn show(
    tty: &mut Tty,
    client: &ReconnectingClient,
    board: &mut Board,
) -> Result<Option<(String, bool)>> {
    let mut changes = pin!(client.changes().then(async |change| match change {
        Some(change) => Change::One(change),
        None => {
            let page = client
                .call_with_retry(ListSessions { limit: Some(MAX_SESSIONS), ..Default::default() })
                .await;
            Change::All(page.map(|page| page.sessions))
        }
    }));
    let mut outages = pin!(client.outages());
    let mut calls = FuturesUnordered::<LocalBoxFuture<Result<Reply, Error>>>::new();
    let mut drawn = Instant::now() - FRAME;
    let mut due = Instant::now() + FRAME;
    loop {
        tokio::select! {
            biased;
            inputs = tty.inputs() => for input in inputs? {
                match act(board, input) {
                    Some(Action::Leave) => return Ok(None),
                    Some(Action::Attach { id, is_watching }) => return Ok(Some((id, is_watching))),
                    Some(Action::Answer(answer)) => calls.push(send(client, answer).boxed_local()),
                    None => {}
                }
            },
            () = sleep_until(due) => {
                if calls.is_empty() {
                    calls.push(endpoints(client).boxed_local());
                }
                drawn = Instant::now();
                due = drawn + if board.is_busy() { BUSY_POLL_INTERVAL } else { IDLE_POLL_INTERVAL };
            }
            Some(reply) = calls.next() => match reply {
                Ok(Reply::Endpoints(endpoints)) => board.endpoints = endpoints,
                Ok(Reply::Answered) => {}
                Err(error) => board.failure = Some(error.to_string()),
            },
            Some(outage) = outages.next() => board.outage = outage,
            Some(change) = changes.next() => {
                match change {
                    Change::One(change) => board.apply(change),
                    Change::All(sessions) => board.sessions = by_id(sessions?),
                }
                // Changes come in floods, so they wait for the next frame.
                due = due.min(drawn + FRAME);
                continue;
            }
        }
        tty.draw_full_screen(&board.rows(tty.size(), Timestamp::now()))?;
    }
}

fn act(board: &mut Board, input: Input) -> Option<Action> {
    let action = match input {
        Input::Key(key) => board.key(key)?,
        Input::Paste(text) => {
            board.paste(&text);
            return None;
        }
        Input::Redraw => return None,
    };
    // Without the daemon there would be nothing to draw.
    if board.outage.is_some() && matches!(action, Action::Attach { .. }) {
        return None;
    }
    Some(action)
}

async fn send(client: &ReconnectingClient, answer: Answer) -> Result<Reply, Error> {
    client.answer(answer).await.map(|()| Reply::Answered)
}

async fn endpoints(client: &ReconnectingClient) -> Result<Reply, Error> {
    Ok(Reply::Endpoints(client.call_with_retry(GetStatus::default()).await?.endpoints))
}

fn by_id(sessions: Vec<Session>) -> HashMap<String, Session> {
    sessions.into_iter().map(|session| (session.id.clone(), session)).collect()
}
