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

use super::chat::Seat;
use super::tty::{Input, Tty};
use crate::daemon::{Daemon, ReconnectingClient};
use board::{Action, Board};

const MOST_SESSIONS: u32 = 1000;
const FRAME: Duration = Duration::from_millis(100);
/// Nothing announces how slots change hands among sub-agents, so they are polled during work.
const WHILE_BUSY: Duration = Duration::from_secs(1);
/// Keeps the ages of sessions right.
const WHILE_IDLE: Duration = Duration::from_secs(60);

enum Reply {
    Endpoints(Vec<Endpoint>),
    Answered,
}

enum Change {
    All(Result<Vec<Session>, Error>),
    One(DaemonEvent),
}

/// Detaching from a session comes back here.
pub async fn top(tty: &mut Tty, daemon: &Daemon, line: &ReconnectingClient) -> Result<()> {
    let history = PromptHistory::new(&daemon.paths);
    let mut board = Board::default();
    while let Some((id, is_watching)) = show(tty, line, &mut board).await? {
        let visit = Seat { tty, line, history: &history, is_watching }.attach(&id).await;
        board.failure = visit.err().map(|error| format!("{error:#}"));
    }
    Ok(())
}

/// Returns the session to attach to, and whether only to watch it.
async fn show(
    tty: &mut Tty,
    line: &ReconnectingClient,
    board: &mut Board,
) -> Result<Option<(String, bool)>> {
    let mut changes = pin!(line.changes().then(async |change| match change {
        Some(change) => Change::One(change),
        None => {
            let page = line
                .call_with_retry(ListSessions {
                    limit: Some(MOST_SESSIONS),
                    cwd: None,
                    cursor: None,
                })
                .await;
            Change::All(page.map(|page| page.sessions))
        }
    }));
    let mut outages = pin!(line.outages());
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
                    Some(Action::Answer(answer)) => calls.push(send(line, answer).boxed_local()),
                    None => {}
                }
            },
            () = sleep_until(due) => {
                if calls.is_empty() {
                    calls.push(endpoints(line).boxed_local());
                }
                drawn = Instant::now();
                due = drawn + if board.is_busy() { WHILE_BUSY } else { WHILE_IDLE };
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
    (board.outage.is_none() || !matches!(action, Action::Attach { .. })).then_some(action)
}

async fn send(line: &ReconnectingClient, answer: Answer) -> Result<Reply, Error> {
    line.answer(answer).await.map(|()| Reply::Answered)
}

async fn endpoints(line: &ReconnectingClient) -> Result<Reply, Error> {
    Ok(Reply::Endpoints(line.call_with_retry(GetStatus::default()).await?.endpoints))
}

fn by_id(sessions: Vec<Session>) -> HashMap<String, Session> {
    sessions.into_iter().map(|session| (session.id.clone(), session)).collect()
}
