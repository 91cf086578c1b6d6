//! A terminal that is attached to one session. This file drives the [`Chat`], which does no I/O.

mod calls;
mod frame;
mod keys;
mod message;
mod model;
mod past;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::future::ready;
use std::time::{Duration, Instant};

use anyhow::Result;
use cxagent_protocol::client::Error;
use cxagent_protocol::prompt_history::PromptHistory;
use cxagent_protocol::{DaemonEvent, Event, GetConfig, GetSession, Level, Session, code};
use futures_util::future::LocalBoxFuture;
use futures_util::stream::{AbortHandle, FuturesUnordered, LocalBoxStream, SelectAll, abortable};
use futures_util::{FutureExt, StreamExt};
use jiff::Timestamp;
use tokio::time::{sleep_until, timeout};

use super::history::remember;
use super::tty::{Input, Tty};
use super::widget::Composer;
use crate::daemon::ReconnectingClient;
use crate::render::Activity;
use calls::Caller;
pub use message::Farewell;
use message::{Intent, Query, Update};
use model::Chat;
use past::Past;

/// A flood of events is drawn no more often than this. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(25);
/// How long leaving waits for an order that is on its way.
const LAST_ORDERS: Duration = Duration::from_secs(3);

/// What the chats of one program share.
pub struct Seat<'a> {
    pub tty: &'a mut Tty,
    pub line: &'a ReconnectingClient,
    pub history: &'a PromptHistory,
    pub is_watching: bool,
}

struct Driver<'a, 'b> {
    seat: &'a mut Seat<'b>,
    chat: Chat,
    caller: &'a Caller,
    orders: FuturesUnordered<LocalBoxFuture<'a, Vec<Update>>>,
    queries: FuturesUnordered<LocalBoxFuture<'a, Vec<Update>>>,
    feeds: SelectAll<LocalBoxStream<'static, Update>>,
    children: HashMap<String, AbortHandle>,
}

impl Seat<'_> {
    /// Stays until the user leaves, and returns the session that was shown last.
    pub async fn attach(&mut self, id: &str) -> Result<(Session, Farewell)> {
        let mut id = id.to_owned();
        let mut composer = None;
        // They outlast a redraw and a visit elsewhere, as the turns that they queued do.
        let mut callers = HashMap::new();
        loop {
            let session = self.line.call_with_retry(GetSession { session_id: id }).await?;
            let caller =
                callers.entry(session.id.clone()).or_insert(Caller::new(self.line, &session));
            let mut driver = Driver::start(self, caller, session, composer.take()).await?;
            let farewell = driver.run().await?;
            let Chat { state, composer: kept, .. } = driver.leave().await?;
            match farewell {
                Farewell::GoTo(next) => (id, composer) = (next, Some(kept)),
                farewell => return Ok((state.session, farewell)),
            }
        }
    }
}

impl<'a, 'b> Driver<'a, 'b> {
    async fn start(
        seat: &'a mut Seat<'b>,
        caller: &'a Caller,
        session: Session,
        composer: Option<Composer>,
    ) -> Result<Self> {
        let line = seat.line;
        let id = session.id.clone();
        let (config, past) = tokio::try_join!(
            line.call_with_retry(GetConfig::default()),
            Past::read(line, &id, u64::MAX)
        )?;
        let is_watching = seat.is_watching || session.parent_id.is_some();
        let mut chat = Chat::new(session, config, seat.tty.size(), is_watching);
        chat.begin(&past);
        match composer.map_or_else(|| seat.history.load().map(Composer::new), Ok) {
            Ok(composer) => chat.composer = composer,
            Err(error) => chat.conversation.note(Level::Warning, &format!("{error:#}")),
        }
        let events = line.events(&id, past.head).map(from_log).boxed_local();
        let changes = line.changes().filter_map(move |change| ready(about(&id, change)));
        let outages = line.outages().map(Update::Outage).boxed_local();
        let feeds = [changes.boxed_local(), events, outages].into_iter().collect();
        let (orders, queries, children) = Default::default();
        Ok(Self { seat, chat, caller, orders, queries, feeds, children })
    }

    async fn run(&mut self) -> Result<Farewell> {
        let mut drawn = Instant::now();
        let mut due = Some(Instant::now());
        loop {
            if due.is_some_and(|due| due <= Instant::now()) {
                self.draw()?;
                drawn = Instant::now();
                let animation = self.chat.is_animated().then_some(drawn + Activity::FRAME);
                due = animation.or(self.chat.deadline());
            }
            if let Some(farewell) = self.act()? {
                return Ok(farewell);
            }
            let updates = tokio::select! {
                biased;
                inputs = self.seat.tty.inputs() => {
                    self.take(inputs?);
                    due = Some(Instant::now());
                    continue;
                }
                Some(updates) = self.orders.next() => updates,
                Some(updates) = self.queries.next() => updates,
                Some(update) = self.feeds.next() => vec![update],
                () = sleep_until(due.unwrap_or(drawn).into()), if due.is_some() => continue,
            };
            // What settles is wrapped at once, so a resize must not wait for its signal.
            self.chat.resize(self.seat.tty.size());
            for update in updates.into_iter() {
                self.chat.update(update);
            }
            due = Some(due.unwrap_or(drawn + FRAME).min(drawn + FRAME));
        }
    }

    fn take(&mut self, inputs: Vec<Input>) {
        for input in inputs {
            match input {
                Input::Key(key) => self.chat.key(key, Instant::now()),
                Input::Paste(text) => self.chat.paste(&text),
                Input::Redraw => {}
            }
        }
    }

    fn draw(&mut self) -> Result<()> {
        self.follow_children();
        let chat = &mut self.chat;
        let tty = &mut self.seat.tty;
        chat.resize(tty.size());
        chat.follow_asks(Instant::now());
        let Some(pager) = &mut chat.pager else {
            return tty.draw(&chat.conversation.take_settled(), &chat.frame(Timestamp::now()));
        };
        let rows = pager.rows(!chat.state.session.asks.is_empty(), chat.size);
        if let Some(before) = pager.wanted(chat.size.height) {
            chat.read(Query::Before(before));
        }
        tty.draw_full_screen(&rows)
    }

    /// Carries out the chat's intents.
    fn act(&mut self) -> Result<Option<Farewell>> {
        let mut farewell = None;
        for intent in std::mem::take(&mut self.chat.intents) {
            match intent {
                Intent::Do(order) => self.orders.push(self.caller.carry_out(order).boxed_local()),
                Intent::Read(query) => self.queries.push(self.caller.read(query).boxed_local()),
                Intent::Remember(text) => {
                    let session_id = &self.chat.state.session.id;
                    if let Err(error) = remember(self.seat.history, session_id, &text) {
                        self.chat.conversation.note(Level::Warning, &format!("{error:#}"));
                    }
                }
                Intent::Ring => self.seat.tty.call_attention()?,
                // Without the daemon there would be nothing to draw.
                Intent::Redraw if self.chat.outage.is_some() => {}
                Intent::Redraw => {
                    self.seat.tty.clear()?;
                    farewell = Some(Farewell::GoTo(self.chat.state.session.id.clone()));
                }
                // A daemon on another machine can't reach this history.
                Intent::Leave(Farewell::Deleted) => {
                    self.seat.history.forget(&[&self.chat.state.session.id], &[])?;
                    farewell = Some(Farewell::Deleted);
                }
                Intent::Leave(reason) => farewell = Some(reason),
            }
        }
        Ok(farewell)
    }

    /// Keeps one subscription for each sub-agent that is at work.
    fn follow_children(&mut self) {
        let wanted: Vec<_> = self.chat.conversation.children().collect();
        let ended = self.children.extract_if(|id, _| !wanted.contains(&id.as_str()));
        for (_, subscription) in ended {
            subscription.abort();
        }
        for id in wanted {
            self.children.entry(id.into()).or_insert_with_key(|id| {
                let (events, subscription) = abortable(self.seat.line.events(id, 0));
                let id = id.clone();
                // Without its log, the row only lacks detail.
                let events = events.filter_map(|event| ready(event.ok()));
                let updates = events.map(move |event| Update::ChildEvent(id.clone(), event));
                self.feeds.push(updates.boxed_local());
                subscription
            });
        }
    }

    /// Lets what the user sent arrive, and leaves only settled rows on the screen.
    async fn leave(mut self) -> Result<Chat> {
        let chat = &mut self.chat;
        match timeout(LAST_ORDERS, self.orders.concat()).await {
            Ok(updates) => updates.into_iter().for_each(|update| chat.update(update)),
            Err(_) => chat.conversation.note(
                Level::Warning,
                "The daemon has not confirmed what you sent last. A short prompt is in the history.",
            ),
        }
        self.seat.tty.draw(&chat.conversation.take_settled(), &[])?;
        Ok(self.chat)
    }
}

fn from_log(event: Result<Event, Error>) -> Update {
    match event {
        Ok(event) => Update::Event(event),
        Err(error) if error.code() == Some(code::NOT_FOUND) => Update::Leave(Farewell::Deleted),
        Err(error) => Update::Failed(error.to_string()),
    }
}

fn about(id: &str, change: Option<DaemonEvent>) -> Option<Update> {
    match change {
        None => Some(Update::Subscribed),
        Some(DaemonEvent::Changed(changed)) if changed.session.id == id => {
            Some(Update::Session(changed.session))
        }
        Some(DaemonEvent::Deleted(deleted)) if deleted.session_id == id => {
            Some(Update::Leave(Farewell::Deleted))
        }
        Some(_) => None,
    }
}
