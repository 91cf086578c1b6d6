//! A terminal that is attached to one session. This file drives the [`Chat`], which does no I/O.

mod calls;
mod details;
mod errands;
mod frame;
mod keys;
mod log_segment;
mod message;
mod model;
mod offers;
mod own_commands;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::future::ready;
use std::time::{Duration, Instant};

use anyhow::Result;
use cxagent_protocol::client::Error;
use cxagent_protocol::prompt_history::PromptHistory;
use cxagent_protocol::{DaemonEvent, Event, GetConfig, GetSession, Level, Session, code};
use futures_util::future::LocalBoxFuture;
use futures_util::stream::{AbortHandle, FuturesUnordered, LocalBoxStream, SelectAll, abortable};
use futures_util::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use tokio::time::{sleep_until, timeout};

use super::alerts;
use super::history::remember;
use super::tty::{Input, Tty};
use super::widget::Composer;
use crate::daemon::ReconnectingClient;
use crate::render::Activity;
use calls::Caller;
use details::{Children, changed_lines};
pub use log_segment::LogSegment;
pub use message::LeaveReason;
use message::{Errand, Intent, Query, Update};
use model::Chat;
pub use model::GUARD;

/// A flood of events is drawn no more often than this. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(25);
/// How long leaving waits for an action that is on its way.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(3);
const UNCONFIRMED: &str =
    "The daemon has not confirmed what you sent last. A short prompt is in the history.";

/// What the chats of one program share.
pub struct ChatContext<'a> {
    pub tty: &'a mut Tty,
    pub client: &'a ReconnectingClient,
    pub history: &'a PromptHistory,
    pub is_watching: bool,
}

struct Driver<'a, 'b> {
    context: &'a mut ChatContext<'b>,
    chat: Chat,
    caller: &'a Caller,
    actions: FuturesUnordered<LocalBoxFuture<'a, Vec<Update>>>,
    queries: FuturesUnordered<LocalBoxFuture<'a, Vec<Update>>>,
    feeds: SelectAll<LocalBoxStream<'static, Update>>,
    children: HashMap<String, AbortHandle>,
    errands: VecDeque<Errand>,
}

impl ChatContext<'_> {
    /// Stays until the user leaves, and returns the session that was shown last.
    pub async fn attach(&mut self, id: &str) -> Result<(Session, LeaveReason)> {
        self.attach_and_send(id, None).await
    }

    pub async fn attach_and_send(
        &mut self,
        id: &str,
        mut first_prompt: Option<String>,
    ) -> Result<(Session, LeaveReason)> {
        let mut id = id.to_owned();
        let mut composer = None;
        // The callers outlast a redraw and a visit elsewhere, as the turns that they queued do.
        let mut callers = HashMap::new();
        loop {
            let session = self.client.call_with_retry(GetSession { session_id: id }).await?;
            let caller =
                callers.entry(session.id.clone()).or_insert(Caller::new(self.client, &session));
            let mut driver = Driver::start(self, caller, session, composer.take()).await?;
            if let Some(prompt) = first_prompt.take() {
                driver.chat.send_first(&prompt);
            }
            let leave_reason = driver.run().await?;
            let Chat { state, composer: kept, .. } = driver.leave().await?;
            match leave_reason {
                LeaveReason::GoTo(next) => {
                    id = next;
                    composer = Some(kept);
                }
                leave_reason => return Ok((state.session, leave_reason)),
            }
        }
    }
}

impl<'a, 'b> Driver<'a, 'b> {
    async fn start(
        context: &'a mut ChatContext<'b>,
        caller: &'a Caller,
        session: Session,
        composer: Option<Composer>,
    ) -> Result<Self> {
        let client = context.client;
        let id = session.id.clone();
        let (config, segment) = tokio::try_join!(
            client.call_with_retry(GetConfig::default()),
            LogSegment::read(client, &id, u64::MAX)
        )?;
        let is_watching = context.is_watching || session.parent_id.is_some();
        let mut chat = Chat::new(session, config, context.tty.size(), is_watching);
        chat.begin(&segment);
        let composer = match composer {
            Some(composer) => Ok(composer),
            None => context.history.load().map(Composer::new),
        };
        match composer {
            Ok(composer) => chat.composer = composer,
            Err(error) => chat.conversation.note(Level::Warning, &format!("{error:#}")),
        }
        chat.composer.set_keys(chat.config.ui.keys);
        let events = log_updates(client, &id, segment.head);
        let changes = client.changes().filter_map(move |change| ready(from_change(&id, change)));
        let outages = client.outages().map(Update::Outage).boxed_local();
        let feeds = [changes.boxed_local(), events, outages].into_iter().collect();
        Ok(Self {
            context,
            chat,
            caller,
            actions: FuturesUnordered::new(),
            queries: FuturesUnordered::new(),
            feeds,
            children: HashMap::new(),
            errands: VecDeque::new(),
        })
    }

    async fn run(&mut self) -> Result<LeaveReason> {
        let mut drawn = Instant::now();
        let mut due = Some(Instant::now());
        loop {
            if due.is_some_and(|due| due <= Instant::now()) {
                self.draw()?;
                drawn = Instant::now();
                due = if self.chat.is_animated() {
                    Some(drawn + Activity::FRAME)
                } else {
                    self.chat.deadline()
                };
            }
            if let Some(leave_reason) = self.act()? {
                return Ok(leave_reason);
            }
            if let Some(errand) = self.errands.pop_front() {
                errands::run(errand, &mut self.chat, self.context.tty, self.context.client).await?;
                due = Some(Instant::now());
                continue;
            }
            let updates = tokio::select! {
                biased;
                inputs = self.context.tty.inputs() => {
                    self.handle_inputs(inputs?);
                    due = Some(Instant::now());
                    continue;
                }
                Some(updates) = self.actions.next() => updates,
                Some(updates) = self.queries.next() => updates,
                Some(update) = self.feeds.next() => vec![update],
                () = sleep_until(due.unwrap_or(drawn).into()), if due.is_some() => continue,
            };
            // What settles is wrapped at once, so a resize must not wait for its signal.
            self.chat.resize(self.context.tty.size());
            for update in updates {
                self.chat.update(update);
            }
            due = Some(due.unwrap_or(drawn + FRAME).min(drawn + FRAME));
        }
    }

    fn handle_inputs(&mut self, inputs: Vec<Input>) {
        for input in inputs {
            match input {
                Input::Key(key) => self.chat.key(key, Instant::now()),
                Input::Paste(text) => errands::paste(&mut self.chat, &text),
                Input::Redraw => {}
            }
        }
    }

    fn draw(&mut self) -> Result<()> {
        self.follow_children();
        let chat = &mut self.chat;
        let tty = &mut self.context.tty;
        chat.resize(tty.size());
        chat.follow_asks(Instant::now());
        tty.set_title(&alerts::title(&chat.state.session))?;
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
    fn act(&mut self) -> Result<Option<LeaveReason>> {
        let mut leave_reason = None;
        self.caller.work_in(&self.chat.state.session.cwd);
        for intent in std::mem::take(&mut self.chat.intents) {
            match intent {
                Intent::Do(action) => {
                    self.chat.expect_reply(&action);
                    self.actions.push(self.caller.perform(action).boxed_local());
                }
                Intent::Read(query) => self.queries.push(self.caller.read(query).boxed_local()),
                Intent::Remember(text) => {
                    let session_id = &self.chat.state.session.id;
                    if let Err(error) = remember(self.context.history, session_id, &text) {
                        self.chat.conversation.note(Level::Warning, &format!("{error:#}"));
                    }
                }
                Intent::Notify => {
                    self.context
                        .tty
                        .notify_if_unfocused(&alerts::news(&self.chat.state.session))?;
                }
                Intent::Errand(errand) => self.errands.push_back(errand),
                // Without the daemon there would be nothing to draw.
                Intent::Redraw if self.chat.outage.is_some() => {}
                Intent::Redraw => {
                    self.context.tty.clear()?;
                    leave_reason = Some(LeaveReason::GoTo(self.chat.state.session.id.clone()));
                }
                // A daemon on another machine can't reach this history.
                Intent::Leave(LeaveReason::Deleted) => {
                    self.context.history.forget(&[&self.chat.state.session.id], &[])?;
                    leave_reason = Some(LeaveReason::Deleted);
                }
                Intent::Leave(reason) => leave_reason = Some(reason),
            }
        }
        Ok(leave_reason)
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
                let (events, subscription) = abortable(self.context.client.events(id, 0));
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
        match timeout(LEAVE_TIMEOUT, self.actions.concat()).await {
            Ok(updates) => {
                for update in updates {
                    chat.update(update);
                }
            }
            Err(_) => chat.conversation.note(Level::Warning, UNCONFIRMED),
        }
        self.context.tty.draw(&chat.conversation.take_settled(), &[])?;
        Ok(self.chat)
    }
}

/// The session's events, each after the details that its rows need.
fn log_updates(
    client: &ReconnectingClient,
    id: &str,
    after: u64,
) -> LocalBoxStream<'static, Update> {
    let events = client.events(id, after).boxed_local();
    let start = (events, client.clone(), id.to_owned(), Children::default());
    let batches = stream::unfold(start, async |(mut events, client, id, mut children)| {
        let received = events.next().await?;
        let mut updates = Vec::new();
        if let Ok(event) = &received {
            if let Some((call_id, work)) = children.observe(&client, event).await {
                updates.push(Update::ChildEnded(call_id, work));
            }
            updates.extend(changed_lines(&client, &id, event).await.map(Update::ChangedLines));
        }
        updates.push(from_log(received));
        Some((stream::iter(updates), (events, client, id, children)))
    });
    batches.flatten().boxed_local()
}

fn from_log(event: Result<Event, Error>) -> Update {
    match event {
        Ok(event) => Update::Event(event),
        Err(error) if error.code() == Some(code::NOT_FOUND) => Update::Leave(LeaveReason::Deleted),
        Err(error) => Update::Failed(error.to_string()),
    }
}

fn from_change(id: &str, change: Option<DaemonEvent>) -> Option<Update> {
    match change {
        None => Some(Update::Subscribed),
        Some(DaemonEvent::Changed(changed)) if changed.session.id == id => {
            Some(Update::Session(changed.session))
        }
        Some(DaemonEvent::Deleted(deleted)) if deleted.session_id == id => {
            Some(Update::Leave(LeaveReason::Deleted))
        }
        Some(_) => None,
    }
}
