//! The screen from which all sessions are run. This file drives the [`Board`], which does no I/O.

mod board;
mod calls;
mod dialog;
mod frame;
mod keys;
mod message;
mod preview;
mod review;
mod roster;
mod start;

use std::path::PathBuf;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::Result;
use cxagent_protocol::ListSessions;
use cxagent_protocol::prompt_history::PromptHistory;
use cxagent_protocol::repository::repository_root;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use jiff::Timestamp;
use tokio::task::JoinSet;
use tokio::time::{sleep_until, timeout};

use super::chat::ChatContext;
use super::project_question::ask_for_approval;
use super::theme::theme;
use super::tty::{Input, Tty};
use super::view::wrapped;
use crate::daemon::{Daemon, ReconnectingClient};
use board::Board;
use message::{Action, Departure, Intent, Query, Redraw, Update, Visit};
use start::StartForm;

const MAX_SESSIONS: u32 = 1000;
/// Changes come in floods, so the next frame waits this many times as long as the last one took.
const PAUSE_FACTOR: u32 = 300;
const MIN_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_millis(500);
/// Nothing announces streamed text, or how slots change hands, so those are polled during work.
const BUSY_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// This keeps the ages of sessions right.
const IDLE_POLL_INTERVAL: Duration = Duration::from_secs(60);
/// How long leaving waits for the actions that are on their way.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(3);

struct Driver<'a> {
    tty: &'a mut Tty,
    client: &'a ReconnectingClient,
    board: Board,
    /// These are tasks, so that they go on during a visit to a session.
    actions: JoinSet<Update>,
    queries: FuturesUnordered<LocalBoxFuture<'a, Update>>,
}

/// New sessions start in `folder`, unless the user names another. Detaching comes back here.
pub async fn top(
    tty: &mut Tty,
    daemon: &Daemon,
    client: &ReconnectingClient,
    folder: PathBuf,
) -> Result<()> {
    let history = PromptHistory::new(&daemon.paths);
    let is_repository = repository_root(&folder).is_some();
    let board = Board::new(StartForm::new(folder, is_repository));
    let mut driver =
        Driver { tty, client, board, actions: JoinSet::new(), queries: FuturesUnordered::new() };
    loop {
        match driver.run().await? {
            Departure::Visit(Visit { id, is_watching }) => {
                let mut chat =
                    ChatContext { tty: driver.tty, client, history: &history, is_watching };
                if let Err(error) = chat.attach(&id).await {
                    driver.board.fail(format!("{error:#}"));
                }
            }
            // The settings can be longer than the screen, so they are shown in the scrollback.
            Departure::Approve(task) => {
                match ask_for_approval(driver.tty, client, &task.folder).await {
                    Ok(true) => driver.board.act(Action::Start(*task)),
                    Ok(false) => {}
                    Err(error) => driver.board.fail(format!("{error:#}")),
                }
            }
            Departure::Leave => return driver.leave().await,
        }
    }
}

impl Driver<'_> {
    async fn run(&mut self) -> Result<Departure> {
        let client = self.client;
        let mut changes = pin!(client.changes().then(async |change| match change {
            Some(change) => Ok(Update::Change(change)),
            None => {
                let request = ListSessions { limit: Some(MAX_SESSIONS), ..Default::default() };
                client.call_with_retry(request).await.map(|page| Update::All(page.sessions))
            }
        }));
        let mut outages = pin!(client.outages());
        let mut earliest = Instant::now();
        let mut due = Instant::now() + MIN_PAUSE;
        loop {
            let redraw = tokio::select! {
                biased;
                inputs = self.tty.inputs() => self.handle_inputs(inputs?),
                () = sleep_until(due.into()) => Redraw::Now,
                Some(update) = self.actions.join_next() => self.board.update(update?),
                Some(update) = self.queries.next() => self.board.update(update),
                Some(outage) = outages.next() => self.board.update(Update::Outage(outage)),
                Some(update) = changes.next() => self.board.update(update?),
            };
            match redraw {
                Redraw::Never => continue,
                Redraw::Soon => due = due.min(earliest),
                Redraw::Now => (earliest, due) = self.draw()?,
            }
            for intent in std::mem::take(&mut self.board.intents) {
                match intent {
                    Intent::Do(action) => {
                        self.actions.spawn(calls::perform(client.clone(), action));
                    }
                    Intent::Read(query) => self.read(query),
                    Intent::Notify(text) => self.tty.notify_if_unfocused(&text)?,
                }
            }
            if let Some(departure) = self.board.departure.take() {
                return Ok(departure);
            }
        }
    }

    fn handle_inputs(&mut self, inputs: Vec<Input>) -> Redraw {
        for input in inputs {
            match input {
                Input::Key(key) => self.board.key(key, Instant::now()),
                Input::Paste(text) => self.board.paste(&text),
                Input::Redraw => {}
            }
        }
        Redraw::Now
    }

    fn read(&mut self, query: Query) {
        self.queries.push(calls::read(self.client, query).boxed_local());
    }

    /// Returns when a change may be drawn at the earliest, and when the next frame is due anyway.
    fn draw(&mut self) -> Result<(Instant, Instant)> {
        let began = Instant::now();
        let rows = self.board.frame(self.tty.size(), Timestamp::now(), began);
        self.tty.draw_full_screen(&rows)?;
        self.tty.set_title(&self.board.title())?;
        let pause = (began.elapsed() * PAUSE_FACTOR).clamp(MIN_PAUSE, MAX_PAUSE);
        let interval = if self.board.is_busy() { BUSY_POLL_INTERVAL } else { IDLE_POLL_INTERVAL };
        Ok((began + pause, self.board.deadline(began).unwrap_or(began + interval)))
    }

    /// Lets what the user asked for arrive, and tells of what has failed.
    async fn leave(self) -> Result<()> {
        let failures = match timeout(LEAVE_TIMEOUT, self.actions.join_all()).await {
            Ok(updates) => updates.into_iter().filter_map(Update::into_failure).collect(),
            Err(_) => {
                vec!["Not all that you asked for is done yet; `cxagent top` shows it.".into()]
            }
        };
        let rows = wrapped(theme().warning, &failures.join("\n"), self.tty.size().width);
        self.tty.draw(&rows, &[])
    }
}
