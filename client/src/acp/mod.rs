//! The Agent Client Protocol, version 1, as one more client of the daemon.
//!
//! Each session that the editor opens gets a task, which takes its requests in the order sent and
//! shows its log. The log is the only source of updates, so other clients' turns show like any other.

mod asks;
mod calls;
mod editor;
mod feed;
mod options;
mod pending;
mod prompt;
mod questions;
mod servers;
mod session;
mod stdio;
mod texts;
mod updates;

use std::collections::HashMap;
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{self as acp, ClientRequest, SessionId};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Agent, Client, Error, on_receive_notification, on_receive_request};
use anyhow::{Result, bail};
use cxagent_protocol::{CreateSession, DeleteSession, ListSessions, Session};
use futures_util::future::join_all;
use serde_json::{Value, to_value};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::daemon::{Daemon, DaemonClient, ReconnectingClient, WhileOffline};
use editor::{Editor, respond};
use session::{SessionTask, TaskMessage};

/// How long the requests that came just before the end of stdin may take to reach the daemon.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves an editor on stdin and stdout, until it closes stdin. That cancels nothing.
pub async fn serve(daemon: &Daemon) -> Result<()> {
    let (requests, inbox) = unbounded_channel();
    let cancels = requests.clone();
    let served = Agent
        .v1()
        .on_receive_request(
            async move |request: ClientRequest, responder, _| {
                let message = Message::Request(request.into(), Box::new(responder));
                requests.send(message).map_err(|_| Error::request_cancelled())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |cancel: acp::CancelNotification, _| {
                let message = Message::Cancel(cancel.session_id);
                cancels.send(message).map_err(|_| Error::request_cancelled())
            },
            on_receive_notification!(),
        )
        .connect_with(stdio::transport(), async |connection| {
            Bridge::new(daemon, connection).run(inbox).await;
            Ok(())
        });
    Ok(served.await?)
}

enum Message {
    Request(Box<ClientRequest>, Box<Responder>),
    Cancel(SessionId),
}

struct Bridge<'a> {
    daemon: &'a Daemon,
    editor: Editor,
    tasks: HashMap<SessionId, UnboundedSender<TaskMessage>>,
}

/// Who answers a request.
enum Route {
    Bridge(Value),
    SessionTask(UnboundedSender<TaskMessage>),
}

impl<'a> Bridge<'a> {
    fn new(daemon: &'a Daemon, connection: ConnectionTo<Client>) -> Self {
        Self { daemon, editor: Editor::new(connection), tasks: HashMap::new() }
    }

    async fn run(mut self, mut inbox: UnboundedReceiver<Message>) {
        loop {
            tokio::select! {
                biased;
                Some(message) = inbox.recv() => self.receive(message).await,
                () = self.editor.connection.incoming_closed() => break,
            }
        }
        let leaving = self.tasks.values().filter(|task| task.send(TaskMessage::Leave).is_ok());
        // A session that takes longer has lost its daemon.
        let _ =
            tokio::time::timeout(SHUTDOWN_TIMEOUT, join_all(leaving.map(UnboundedSender::closed)))
                .await;
    }

    /// A task that has just ended drops its message, and the library answers a dropped request.
    async fn receive(&mut self, message: Message) {
        match message {
            Message::Request(request, responder) => match self.route(&request).await {
                Ok(Route::SessionTask(task)) => {
                    drop(task.send(TaskMessage::Request(request, responder)))
                }
                Ok(Route::Bridge(reply)) => respond(*responder, Ok(reply)),
                Err(error) => respond(*responder, Err(error)),
            },
            Message::Cancel(id) => {
                if let Some(task) = self.tasks.get(&id) {
                    // A task that has ended has nothing to cancel.
                    let _ = task.send(TaskMessage::Cancel);
                }
            }
        }
    }

    async fn route(&mut self, request: &ClientRequest) -> Result<Route> {
        use ClientRequest::*;
        Ok(match request {
            InitializeRequest(request) => {
                self.editor.capabilities = request.client_capabilities.clone();
                Route::Bridge(to_value(initialize_response())?)
            }
            ListSessionsRequest(request) => Route::Bridge(to_value(self.list(request).await?)?),
            DeleteSessionRequest(request) => {
                let session_id = request.session_id.to_string();
                self.daemon
                    .connect()
                    .await?
                    .call(DeleteSession { session_id, force: None })
                    .await?;
                Route::Bridge(to_value(acp::DeleteSessionResponse::new())?)
            }
            NewSessionRequest(request) => self.create(request).await?,
            LoadSessionRequest(request) => self.open(&request.session_id).await?,
            ResumeSessionRequest(request) => self.open(&request.session_id).await?,
            PromptRequest(request) => self.find(&request.session_id)?,
            SetSessionModeRequest(request) => self.find(&request.session_id)?,
            SetSessionConfigOptionRequest(request) => self.find(&request.session_id)?,
            CloseSessionRequest(request) => {
                let route = self.find(&request.session_id)?;
                self.tasks.remove(&request.session_id);
                route
            }
            _ => bail!(acp::Error::method_not_found()),
        })
    }

    async fn list(&self, request: &acp::ListSessionsRequest) -> Result<acp::ListSessionsResponse> {
        let cwd = request.cwd.clone();
        let cursor = request.cursor.clone();
        let page = self
            .daemon
            .connect()
            .await?
            .call(ListSessions { cwd, cursor, ..Default::default() })
            .await?;
        let sessions = page.sessions.iter().map(|session| {
            acp::SessionInfo::new(session.id.clone(), &session.cwd)
                .title(updates::title(session))
                .updated_at(session.updated_at.to_string())
        });
        Ok(acp::ListSessionsResponse::new(sessions.collect()).next_cursor(page.next_cursor))
    }

    async fn create(&mut self, request: &acp::NewSessionRequest) -> Result<Route> {
        let mcp = Some(servers::convert(&request.mcp_servers)?);
        let client = self.daemon.connect().await?;
        let cwd = request.cwd.clone();
        let env = client.environment();
        let session = client.call(CreateSession { cwd, env, mcp, ..Default::default() }).await?;
        self.start(session.id.clone().into(), client, session)
    }

    async fn open(&mut self, id: &SessionId) -> Result<Route> {
        if let Ok(route) = self.find(id) {
            return Ok(route);
        }
        let client = self.daemon.connect().await?;
        let session = client.session(&id.0).await?;
        self.start(id.clone(), client, session)
    }

    fn start(&mut self, id: SessionId, client: DaemonClient, session: Session) -> Result<Route> {
        let (sender, inbox) = unbounded_channel();
        let client = ReconnectingClient::new(client, WhileOffline::Fail);
        let task = SessionTask::new(self.editor.view(id.clone()), client, session);
        self.editor.connection.spawn(async {
            task.run(inbox).await;
            Ok(())
        })?;
        self.tasks.insert(id, sender.clone());
        Ok(Route::SessionTask(sender))
    }

    fn find(&self, id: &SessionId) -> Result<Route> {
        match self.tasks.get(id) {
            Some(task) if !task.is_closed() => Ok(Route::SessionTask(task.clone())),
            _ => bail!(acp::Error::new(
                acp::ErrorCode::ResourceNotFound.into(),
                format!("the session {id} is not open; load or resume it, or start a new one"),
            )),
        }
    }
}

/// It needs no daemon, so that the editor isn't kept waiting while one starts.
fn initialize_response() -> acp::InitializeResponse {
    let sessions = acp::SessionCapabilities::new()
        .list(acp::SessionListCapabilities::new())
        .resume(acp::SessionResumeCapabilities::new())
        .close(acp::SessionCloseCapabilities::new())
        .delete(acp::SessionDeleteCapabilities::new());
    let capabilities = acp::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(acp::McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    acp::InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .agent_info(acp::Implementation::new("cxagent", env!("CARGO_PKG_VERSION")))
}
