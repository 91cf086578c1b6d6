//! The task of one session that is open in the editor.

use std::time::Duration;

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{self as acp, ClientRequest, SessionUpdate, StopReason};
use anyhow::{Result, anyhow, bail};
use cxagent_protocol::client::Error;
use cxagent_protocol::{
    Cancel, CancelCommands, CloseSession, CommandInfo, CommandOutput, ConfigureSession, Event,
    EventBody, GetConfig, ListCommands, McpServers, RunCommand, Session, Settings, Status, code,
};
use futures_util::future::{BoxFuture, OptionFuture, try_join_all};
use serde_json::{Value, to_value};
use tokio::sync::mpsc::UnboundedReceiver;

use super::asks::{Asks, Verdict};
use super::editor::{Pane, invalid, respond};
use super::feed::Feed;
use super::pending::{self, Pending};
use super::updates::{self, Updates};
use super::{options, prompt, servers};
use crate::daemon::{Daemon, DaemonClient};
use crate::render::lifted_guards;

/// How often a daemon that was stopped is looked for, since another client may start it.
const LOOK_AGAIN: Duration = Duration::from_secs(2);

pub enum Order {
    Answer(Box<ClientRequest>, Box<Responder>),
    Cancel,
    /// The editor is gone, and the session goes on without it.
    Leave,
}

pub struct Thread {
    pane: Pane,
    feed: Feed,
    /// Kept up to date from the log, as far as the editor shows it.
    session: Session,
    updates: Updates,
    asks: Asks,
    pending: Pending,
    /// As the editor was last told.
    commands: Vec<CommandInfo>,
    running: Option<RunningCommand>,
    is_over: bool,
}

/// A plugin's command can ask, so the thread goes on while one runs.
struct RunningCommand {
    output: BoxFuture<'static, Result<CommandOutput, Error>>,
    responder: Responder,
}

enum Reply {
    Now(Value),
    /// The state of the session follows, since an editor drops updates that come before this reply.
    Opened(Value),
    AtEndOf {
        turn_id: String,
    },
    OfCommand {
        line: String,
    },
}

/// What the editor asks.
impl Thread {
    pub fn new(pane: Pane, daemon: Daemon, link: DaemonClient, session: Session) -> Self {
        Self {
            feed: Feed::new(daemon, link, session.id.clone(), session.head),
            updates: Updates::new(session.cwd.clone()),
            asks: Asks::of(pane.clone(), &session),
            pending: Pending::default(),
            commands: Vec::new(),
            running: None,
            is_over: false,
            pane,
            session,
        }
    }

    pub async fn run(mut self, mut orders: UnboundedReceiver<Order>) {
        while !self.is_over {
            let awaits_daemon = self.feed.awaits_daemon();
            let is_command_running = self.running.is_some();
            let output = OptionFuture::from(self.running.as_mut().map(|it| &mut it.output));
            let done = tokio::select! {
                biased;
                Some(output) = output => self.end_command(output, StopReason::EndTurn).await,
                order = orders.recv() => self.obey(order.unwrap_or(Order::Leave)).await,
                Some(verdict) = self.asks.next() => self.pass_on(verdict).await,
                Some(received) = self.feed.next(is_command_running) => self.receive(received).await,
                () = tokio::time::sleep(LOOK_AGAIN), if awaits_daemon => self.look_again().await,
            };
            if let Err(error) = done {
                self.pane.warn(format!("{error:#}"));
            }
        }
        self.pending.fail("the editor has left the session, and the turn goes on");
        if let Some(RunningCommand { responder, .. }) = self.running {
            respond(responder, Err(anyhow!("the editor has left, and the command goes on")));
        }
    }

    async fn obey(&mut self, order: Order) -> Result<()> {
        match order {
            Order::Leave => self.is_over = true,
            Order::Cancel => self.cancel().await?,
            Order::Answer(request, responder) => {
                let reply = self.answer(*request).await;
                self.settle(*responder, reply).await?;
            }
        }
        Ok(())
    }

    async fn settle(&mut self, responder: Responder, reply: Result<Reply>) -> Result<()> {
        match reply {
            Ok(Reply::Now(reply)) => respond(responder, Ok(reply)),
            Ok(Reply::Opened(reply)) => {
                respond(responder, Ok(reply));
                self.introduce().await?;
            }
            Ok(Reply::AtEndOf { turn_id }) => {
                self.updates.expect_own(&turn_id);
                self.pending.add(turn_id, responder);
            }
            Ok(Reply::OfCommand { line }) => {
                let connection = self.feed.link.connection.clone();
                let env = self.feed.link.environment();
                let request = RunCommand {
                    session_id: self.session.id.clone(),
                    line,
                    env,
                    ..Default::default()
                };
                let output = Box::pin(async move { connection.call(request).await });
                self.running = Some(RunningCommand { output, responder });
            }
            Err(error) => respond(responder, Err(error)),
        }
        Ok(())
    }

    async fn answer(&mut self, request: ClientRequest) -> Result<Reply> {
        use ClientRequest::*;
        Ok(match request {
            NewSessionRequest(request) => {
                let (modes, options) = self.open(&request.mcp_servers, false).await?;
                let reply = acp::NewSessionResponse::new(self.pane.id.clone());
                Reply::Opened(to_value(reply.modes(modes).config_options(options))?)
            }
            LoadSessionRequest(request) => {
                let (modes, options) = self.open(&request.mcp_servers, true).await?;
                let reply = acp::LoadSessionResponse::new();
                Reply::Opened(to_value(reply.modes(modes).config_options(options))?)
            }
            ResumeSessionRequest(request) => {
                let (modes, options) = self.open(&request.mcp_servers, false).await?;
                let reply = acp::ResumeSessionResponse::new();
                Reply::Opened(to_value(reply.modes(modes).config_options(options))?)
            }
            PromptRequest(request) => self.prompt(request.prompt).await?,
            SetSessionModeRequest(request) => {
                self.set(options::MODE, &request.mode_id.0.as_ref().into()).await?;
                Reply::Now(to_value(acp::SetSessionModeResponse::new())?)
            }
            SetSessionConfigOptionRequest(request) => {
                self.set(&request.config_id.0, &request.value).await?;
                let options = self.options().await?;
                Reply::Now(to_value(acp::SetSessionConfigOptionResponse::new(options))?)
            }
            CloseSessionRequest(_) => {
                self.close().await?;
                Reply::Now(to_value(acp::CloseSessionResponse::new())?)
            }
            _ => bail!(acp::Error::method_not_found()),
        })
    }

    async fn open(
        &mut self,
        servers: &[acp::McpServer],
        replays: bool,
    ) -> Result<(acp::SessionModeState, Vec<acp::SessionConfigOption>)> {
        // After a failure the editor knows no such session, and must get no updates for it.
        self.is_over = true;
        self.feed.connect().await?;
        if replays {
            self.replay().await?;
        }
        self.feed.follow().await?;
        self.feed.set_servers(servers::convert(servers)?).await?;
        let options = self.options().await?;
        self.is_over = false;
        Ok((options::modes(&self.session), options))
    }

    async fn introduce(&mut self) -> Result<()> {
        self.commands.clear();
        self.refresh_commands().await?;
        self.pane.show_all(updates::state(&self.session));
        self.asks.put(&self.feed.link, &self.session, &mut self.updates).await
    }

    /// No event tells that a skill was added or an experiment switched on, so each prompt looks.
    async fn refresh_commands(&mut self) -> Result<()> {
        let session_id = Some(self.session.id.clone());
        let commands = self.feed.link.call_with_retry(ListCommands { session_id }).await?.commands;
        if commands != self.commands {
            self.pane.show(updates::commands(&commands));
            self.commands = commands;
        }
        Ok(())
    }

    async fn options(&mut self) -> Result<Vec<acp::SessionConfigOption>> {
        let config = self.feed.link.call_with_retry(GetConfig::default()).await?;
        Ok(options::describe(&self.session, &config))
    }

    async fn set(&mut self, id: &str, value: &acp::SessionConfigOptionValue) -> Result<()> {
        let session_id = self.session.id.clone();
        let settings = options::parse(id, value)?;
        self.feed.wake().await?;
        let changed = self.feed.link.call_with_retry(ConfigureSession {
            session_id,
            settings,
            ..Default::default()
        });
        self.session.settings = changed.await?.settings;
        Ok(())
    }

    /// A text that only looks like a command, such as a path, is a prompt.
    async fn prompt(&mut self, blocks: Vec<acp::ContentBlock>) -> Result<Reply> {
        let mut prompt = prompt::convert(blocks)?;
        self.feed.wake().await?;
        self.refresh_commands().await?;
        if let Some(name) = prompt::command_name(&prompt.text)
            && self.commands.iter().any(|command| command.name == name)
        {
            if self.running.is_some() {
                bail!(invalid("a command is still running; wait for it, or cancel it"));
            }
            if prompt.attachments.is_some() {
                self.pane.warn("A command takes no attachments, so they were left out.");
            }
            return Ok(Reply::OfCommand { line: prompt.text });
        }
        prompt.session_id = self.session.id.clone();
        prompt.env = self.feed.link.environment();
        prompt.key = Some(format!("{:032x}", fastrand::u128(..)));
        Ok(Reply::AtEndOf { turn_id: self.feed.link.call_with_retry(prompt).await?.turn_id })
    }

    async fn end_command(
        &mut self,
        output: Result<CommandOutput, Error>,
        reason: StopReason,
    ) -> Result<()> {
        let Some(RunningCommand { responder, .. }) = self.running.take() else { return Ok(()) };
        let reply = self.report(output, reason);
        self.settle(responder, reply).await
    }

    fn report(&self, output: Result<CommandOutput, Error>, reason: StopReason) -> Result<Reply> {
        let output = match output {
            // An editor would take this code to mean that its session is gone.
            Err(error) if error.code() == Some(code::NOT_FOUND) => {
                bail!(invalid(error.to_string()))
            }
            output => output?,
        };
        self.pane.show_all(updates::report(&output.text));
        if output.data.is_some_and(|data| data["sessionId"].is_string()) {
            self.pane.warn("This thread stays where it is. Open that session from the history.");
        }
        Ok(match output.turn_id {
            Some(turn_id) => Reply::AtEndOf { turn_id },
            None => Reply::Now(pending::reply(reason)?),
        })
    }

    /// Only the editor's own turns: a cancel that comes late must not hit a script's.
    async fn cancel(&mut self) -> Result<()> {
        if let Some(running) = &mut self.running {
            let session_id = self.session.id.clone();
            self.feed.link.call(CancelCommands { session_id }).await?;
            let output = (&mut running.output).await;
            self.end_command(output, StopReason::Cancelled).await?;
        }
        let link = &self.feed.link;
        let id = &self.session.id;
        let cancel = |turn| link.call(Cancel { session_id: id.clone(), turn_id: Some(turn) });
        // All at once, or the end of one would start the next.
        try_join_all(self.pending.cancel().into_iter().map(cancel)).await?;
        Ok(())
    }

    /// A session that another client or a script uses is only left.
    async fn close(&mut self) -> Result<()> {
        self.is_over = true;
        self.feed.wake().await?;
        self.cancel().await?;
        while !self.pending.is_empty()
            && let Some(received) = self.feed.next(false).await
        {
            self.observe(&received?);
        }
        self.feed.set_servers(McpServers::new()).await?;
        let session = self.feed.link.session(&self.session.id).await?;
        let is_shared =
            session.clients > 1 || !session.automations.is_empty() || !session.workflows.is_empty();
        if session.status == Status::Idle && session.queue.is_empty() && !is_shared {
            self.feed.link.call(CloseSession { session_id: session.id }).await?;
        }
        Ok(())
    }

    async fn pass_on(&mut self, verdict: Verdict) -> Result<()> {
        match verdict {
            // Nobody else may be there to answer, so the turn would wait for ever.
            Verdict::Dismissed { turn_id } if self.pending.has(&turn_id) => self.cancel().await,
            Verdict::Dismissed { turn_id } if turn_id.is_empty() && self.running.is_some() => {
                self.cancel().await
            }
            verdict => verdict.deliver(&self.feed.link, &self.session).await,
        }
    }
}

/// What the log tells.
impl Thread {
    async fn replay(&mut self) -> Result<()> {
        self.feed.rewind();
        self.updates = Updates::new(self.session.cwd.clone());
        self.asks = Asks::new(self.pane.clone());
        loop {
            let (events, is_last) = self.feed.page().await?;
            for event in events.iter() {
                self.observe(event);
            }
            if is_last {
                return Ok(());
            }
        }
    }

    async fn receive(&mut self, received: Result<Event, Error>) -> Result<()> {
        let event = match received {
            Ok(event) => event,
            Err(cause) => return self.recover(cause).await,
        };
        self.observe(&event);
        let changes_settings = match &event.body {
            EventBody::SessionUpdated(change) => change.settings != Settings::default(),
            EventBody::TurnStarted(started) => started.overrides.is_some(),
            EventBody::TurnEnded(_) => self.session.overrides.is_some(),
            _ => false,
        };
        if changes_settings {
            self.show_settings().await?;
        }
        self.asks.put(&self.feed.link, &self.session, &mut self.updates).await
    }

    fn observe(&mut self, event: &Event) {
        self.asks.observe(event);
        self.pane.show_all(self.updates.of(event));
        self.pane.show_all(updates::track(&mut self.session, event));
        if let (EventBody::TurnEnded(ended), Some(turn_id)) = (&event.body, &event.turn_id) {
            self.pending.conclude(turn_id, ended, &self.pane);
        }
    }

    async fn show_settings(&mut self) -> Result<()> {
        let lifted =
            |session: &Session| lifted_guards(&session.settings, session.overrides.as_ref());
        let current = self.feed.link.session(&self.session.id).await?;
        let lifted_now = lifted(&current);
        if !lifted_now.is_empty() && lifted_now != lifted(&self.session) {
            self.pane.warn(format!("Another client has set: {}.", lifted_now.join(", ")));
        }
        self.session.settings = current.settings;
        self.session.overrides = current.overrides;
        let mode = options::modes(&self.session).current_mode_id;
        let options = self.options().await?;
        self.pane.show_all([
            SessionUpdate::CurrentModeUpdate(acp::CurrentModeUpdate::new(mode)),
            SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(options)),
        ]);
        Ok(())
    }

    /// After a crash the daemon is started again, and its log then tells how each turn ended.
    async fn recover(&mut self, cause: Error) -> Result<()> {
        self.is_over = cause.code() == Some(code::NOT_FOUND);
        let recovered = match cause {
            Error::Disconnected => self.feed.follow().await,
            other => Err(other.into()),
        };
        match recovered {
            Err(error) if !self.pending.is_empty() => self.pending.fail(&format!("{error:#}")),
            recovered => recovered?,
        }
        Ok(())
    }

    /// The editor was told when the daemon went, and its next request names any new cause.
    async fn look_again(&mut self) -> Result<()> {
        let woken = self.feed.wake_if_running().await;
        let code = woken.as_ref().err().and_then(|error| error.downcast_ref::<Error>()?.code());
        self.is_over = code == Some(code::NOT_FOUND);
        if self.is_over { woken } else { Ok(()) }
    }
}
