//! The task of one session that is open in the editor.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{self as acp, ClientRequest, SessionUpdate, StopReason};
use anyhow::{Result, anyhow, bail};
use cxagent_protocol::client::Error;
use cxagent_protocol::{
    Cancel, CancelCommands, CloseSession, CommandInfo, CommandOutput, ConfigureSession, Event,
    EventBody, GetConfig, GetSession, ListCommands, McpServers, ModelInfo, RunCommand, Session,
    Settings, Status, code,
};
use futures_util::future::{BoxFuture, OptionFuture, try_join_all};
use serde_json::{Value, to_value};
use tokio::sync::mpsc::UnboundedReceiver;

use super::asks::{AskResponse, Asks};
use super::editor::{SessionView, invalid, respond};
use super::feed::Feed;
use super::pending::{self, Pending};
use super::updates::{self, Updates};
use super::{options, prompt, servers, texts};
use crate::daemon::ReconnectingClient;
use crate::render::lifted_guards;

/// The pause between attempts to follow the log again.
const RESUBSCRIBE_DELAY: Duration = Duration::from_secs(2);

/// What the bridge sends to the task of a session.
pub enum TaskMessage {
    Request(Box<ClientRequest>, Box<Responder>),
    Cancel,
    /// The editor is gone, and the session goes on without it.
    Leave,
}

pub struct SessionTask {
    view: SessionView,
    client: ReconnectingClient,
    feed: Feed,
    /// The feed keeps this up to date.
    session: Session,
    updates: Updates,
    asks: Asks,
    pending: Pending,
    /// The slash commands that the editor was last told of.
    commands: Vec<CommandInfo>,
    /// The models that the servers offered when the session was opened.
    models: Vec<ModelInfo>,
    shown_lifted_guards: Vec<&'static str>,
    /// Whether the editor shows settings that end with the running turn.
    has_shown_overrides: bool,
    running: Option<RunningCommand>,
    is_over: bool,
}

/// A plugin's command can ask, so the task goes on while one runs.
struct RunningCommand {
    output: BoxFuture<'static, Result<CommandOutput, Error>>,
    responder: Responder,
    is_cancelled: Arc<AtomicBool>,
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
impl SessionTask {
    pub fn new(view: SessionView, client: ReconnectingClient, session: Session) -> Self {
        Self {
            feed: Feed::new(client.clone(), &session),
            client,
            shown_lifted_guards: Vec::new(),
            has_shown_overrides: false,
            updates: Updates::new(session.cwd.clone()),
            asks: Asks::of(view.clone(), &session),
            pending: Pending::default(),
            commands: Vec::new(),
            models: Vec::new(),
            running: None,
            is_over: false,
            view,
            session,
        }
    }

    pub async fn run(mut self, mut inbox: UnboundedReceiver<TaskMessage>) {
        while !self.is_over {
            let is_following = self.feed.is_following();
            let is_command_running = self.running.is_some();
            let output =
                OptionFuture::from(self.running.as_mut().map(|command| &mut command.output));
            let done = tokio::select! {
                biased;
                Some(output) = output => self.end_command(output, StopReason::EndTurn).await,
                message = inbox.recv() => self.handle(message.unwrap_or(TaskMessage::Leave)).await,
                Some(response) = self.asks.next() => self.deliver(response).await,
                Some(received) = self.feed.next(&mut self.session, is_command_running) => self.receive(received).await,
                () = tokio::time::sleep(RESUBSCRIBE_DELAY), if !is_following => self.resubscribe().await,
            };
            if let Err(error) = done {
                self.view.warn(format!("{error:#}"));
            }
        }
        self.pending.fail("the editor has left the session, and the turn goes on");
        if let Some(RunningCommand { responder, .. }) = self.running {
            respond(responder, Err(anyhow!("the editor has left, and the command goes on")));
        }
    }

    async fn handle(&mut self, message: TaskMessage) -> Result<()> {
        match message {
            TaskMessage::Leave => self.is_over = true,
            TaskMessage::Cancel => self.cancel().await?,
            TaskMessage::Request(request, responder) => {
                let reply = self.answer(*request).await;
                self.send_reply(*responder, reply).await?;
            }
        }
        Ok(())
    }

    async fn send_reply(&mut self, responder: Responder, reply: Result<Reply>) -> Result<()> {
        match reply {
            Ok(Reply::Now(reply)) => respond(responder, Ok(reply)),
            Ok(Reply::Opened(reply)) => {
                respond(responder, Ok(reply));
                self.show_initial_state().await?;
            }
            Ok(Reply::AtEndOf { turn_id }) => {
                self.updates.expect_own(&turn_id);
                self.pending.add(turn_id, responder);
            }
            Ok(Reply::OfCommand { line }) => self.start_command(line, responder),
            Err(error) => respond(responder, Err(error)),
        }
        Ok(())
    }

    async fn answer(&mut self, request: ClientRequest) -> Result<Reply> {
        use ClientRequest::*;
        Ok(match request {
            NewSessionRequest(request) => {
                let (modes, options) = self.open(&request.mcp_servers, false).await?;
                let reply = acp::NewSessionResponse::new(self.view.id.clone());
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
                self.set(options::parse_mode(&request.mode_id.0)?).await?;
                Reply::Now(to_value(acp::SetSessionModeResponse::new())?)
            }
            SetSessionConfigOptionRequest(request) => {
                self.set(options::parse(&request.config_id.0, &request.value)?).await?;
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
        self.models = options::list_models(&self.client).await;
        let options = self.options().await?;
        self.remember_shown_settings();
        self.is_over = false;
        Ok((options::modes(&self.session), options))
    }

    async fn show_initial_state(&mut self) -> Result<()> {
        self.commands.clear();
        self.refresh_commands().await?;
        self.view.show_all(updates::state(&self.session));
        self.asks.send_requests(&self.client, &self.session, &mut self.updates).await
    }

    /// No event tells that a skill was added or an experiment switched on, so each prompt looks.
    async fn refresh_commands(&mut self) -> Result<()> {
        let session_id = Some(self.session.id.clone());
        let commands = self.client.call_with_retry(ListCommands { session_id }).await?.commands;
        if commands != self.commands {
            self.view.show(updates::commands(&commands));
            self.commands = commands;
        }
        Ok(())
    }

    async fn options(&mut self) -> Result<Vec<acp::SessionConfigOption>> {
        let config = self.client.call_with_retry(GetConfig::default()).await?;
        Ok(options::describe(&self.session, &config, &self.models))
    }

    async fn set(&mut self, settings: Settings) -> Result<()> {
        let session_id = self.session.id.clone();
        self.feed.wake().await?;
        let request = ConfigureSession { session_id, settings, ..Default::default() };
        self.session.settings = self.client.call_with_retry(request).await?.settings;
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
                self.view.warn("A command takes no attachments, so they were left out.");
            }
            return Ok(Reply::OfCommand { line: prompt.text });
        }
        prompt.session_id = self.session.id.clone();
        prompt.env = self.client.environment.clone();
        prompt.key = Some(format!("{:032x}", fastrand::u128(..)));
        Ok(Reply::AtEndOf { turn_id: self.client.call_with_retry(prompt).await?.turn_id })
    }

    fn start_command(&mut self, line: String, responder: Responder) {
        let request = RunCommand {
            session_id: self.session.id.clone(),
            line,
            env: self.client.environment.clone(),
            ..Default::default()
        };
        let is_cancelled = Arc::new(AtomicBool::new(false));
        let (client, flag) = (self.client.clone(), is_cancelled.clone());
        let output =
            Box::pin(async move { client.run_command(&request, || flag.load(SeqCst)).await });
        self.running = Some(RunningCommand { output, responder, is_cancelled });
    }

    async fn end_command(
        &mut self,
        output: Result<CommandOutput, Error>,
        reason: StopReason,
    ) -> Result<()> {
        let Some(RunningCommand { responder, .. }) = self.running.take() else { return Ok(()) };
        let reply = self.report(output, reason);
        self.send_reply(responder, reply).await
    }

    fn report(&self, output: Result<CommandOutput, Error>, reason: StopReason) -> Result<Reply> {
        let output = match output {
            // An editor would take this code to mean that its session is gone.
            Err(error) if error.code() == Some(code::NOT_FOUND) => {
                bail!(invalid(error.to_string()))
            }
            output => output?,
        };
        self.view.show_all(updates::report(&output.text));
        if output.data.is_some_and(|data| data["sessionId"].is_string()) {
            self.view.warn("This thread stays where it is. Open that session from the history.");
        }
        Ok(match output.turn_id {
            Some(turn_id) => Reply::AtEndOf { turn_id },
            None => Reply::Now(pending::reply(reason)?),
        })
    }

    /// Cancels only the editor's own turns, since a cancel that comes late must not hit a script's.
    async fn cancel(&mut self) -> Result<()> {
        if let Some(running) = &mut self.running {
            running.is_cancelled.store(true, SeqCst);
            let session_id = self.session.id.clone();
            self.client.call(CancelCommands { session_id }).await?;
            let output = (&mut running.output).await;
            self.end_command(output, StopReason::Cancelled).await?;
        }
        let client = &self.client;
        let id = &self.session.id;
        let cancel = |turn| client.call(Cancel { session_id: id.clone(), turn_id: Some(turn) });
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
            && let Some(received) = self.feed.next(&mut self.session, false).await
        {
            self.observe(&received?);
        }
        self.feed.set_servers(McpServers::new()).await?;
        let session = self.client.call(GetSession { session_id: self.session.id.clone() }).await?;
        let is_shared =
            session.clients > 1 || !session.automations.is_empty() || !session.workflows.is_empty();
        if session.status == Status::Idle && session.queue.is_empty() && !is_shared {
            self.client.call(CloseSession { session_id: session.id }).await?;
        }
        Ok(())
    }

    async fn deliver(&mut self, response: AskResponse) -> Result<()> {
        match response {
            // Nobody else may be there to answer, so the turn would wait for ever.
            AskResponse::Dismissed { turn_id } if self.pending.has(&turn_id) => self.cancel().await,
            AskResponse::Dismissed { turn_id } if turn_id.is_empty() && self.running.is_some() => {
                self.cancel().await
            }
            response => response.deliver(&self.client, &self.session).await,
        }
    }
}

/// What the log tells.
impl SessionTask {
    async fn replay(&mut self) -> Result<()> {
        self.feed.rewind();
        self.updates = Updates::new(self.session.cwd.clone());
        self.asks = Asks::new(self.view.clone());
        loop {
            let (events, is_last) = self.feed.page().await?;
            for event in &events {
                self.session.apply(event);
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
        self.updates.calls.texts = texts::written(&self.client, &self.session.id, &event).await;
        self.observe(&event);
        self.view.show_all(updates::changed_state(&self.session, &event));
        let changes_settings = match &event.body {
            EventBody::SessionUpdated(change) => change.settings != Settings::default(),
            EventBody::TurnStarted(started) => started.overrides.is_some(),
            EventBody::TurnEnded(_) => self.has_shown_overrides,
            _ => false,
        };
        if changes_settings {
            self.show_settings().await?;
        }
        self.asks.send_requests(&self.client, &self.session, &mut self.updates).await
    }

    fn observe(&mut self, event: &Event) {
        self.asks.observe(event);
        self.view.show_all(self.updates.of(event));
        if let (EventBody::TurnEnded(ended), Some(turn_id)) = (&event.body, &event.turn_id) {
            self.pending.finish(turn_id, ended, &self.view);
        }
    }

    async fn show_settings(&mut self) -> Result<()> {
        let shown_before = std::mem::take(&mut self.shown_lifted_guards);
        self.remember_shown_settings();
        let lifted = &self.shown_lifted_guards;
        if !lifted.is_empty() && *lifted != shown_before {
            self.view.warn(format!("Another client has set: {}.", lifted.join(", ")));
        }
        let mode = options::modes(&self.session).current_mode_id;
        let options = self.options().await?;
        self.view.show_all([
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

    fn remember_shown_settings(&mut self) {
        let overrides = self.session.overrides.as_ref();
        self.shown_lifted_guards = lifted_guards(&self.session.settings, overrides);
        self.has_shown_overrides = overrides.is_some();
    }

    /// Follows the log again once the daemon is back. A failure is shown only if the session is
    /// gone: the editor knows of the outage, and its next request names any new cause.
    async fn resubscribe(&mut self) -> Result<()> {
        if self.client.outage().is_some() {
            return Ok(());
        }
        let Err(error) = self.feed.follow().await else { return Ok(()) };
        self.is_over = error.downcast_ref().and_then(Error::code) == Some(code::NOT_FOUND);
        if self.is_over { Err(error) } else { Ok(()) }
    }
}
