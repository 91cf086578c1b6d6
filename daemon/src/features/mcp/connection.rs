//! One connection to a server. An old server begins it with `initialize`, a modern one with
//! `server/discover`.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cxagent_provider::Clients;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ClientRequest,
    Implementation, ListToolsRequest, PaginatedRequestParams, ProgressNotificationParam,
    ProtocolVersion, ServerPeerInfo, SubscriptionFilter,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, NotificationContext, RunningService,
    serve_client_with_lifecycle_and_ct,
};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{ClientHandler, RoleClient, ServiceError};
use serde_json::{Map, Value};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::failure::Failure;
use super::http::Http;
use super::meter::Meter;
use super::oauth::Tokens;
use super::server_spec::{Endpoint, ServerSpec, Transport};
use super::stdio::{Process, StderrTail};

/// How long `rmcp` waits for an answer to `server/discover` before it tries `initialize`.
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// A process has this long to end after its pipes close, or after it is told to.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);
const RESUBSCRIBE_DELAY: Duration = Duration::from_secs(30);

/// Dropping a connection closes it, and ends the server's process if there is one.
pub struct Connection {
    service: RunningService<RoleClient, NotificationHandler>,
    process: Option<Process>,
    meter: Meter,
    timeout: Duration,
}

/// What all connections to one server are made with.
pub struct ConnectionContext {
    pub http: Arc<HttpClients>,
    pub stderr_tail: StderrTail,
    /// This tracks the server's processes. It is closed, so that it can be waited for at any time.
    pub tasks: TaskTracker,
    pub stop: CancellationToken,
}

/// What it takes to reach servers over HTTP.
pub struct HttpClients {
    pub clients: Clients,
    pub tokens: Tokens,
}

impl Connection {
    /// Starts or reaches the server, and completes the handshake. The caller sets the time limit.
    pub async fn open(spec: &ServerSpec, context: &ConnectionContext) -> Result<Self, Failure> {
        let modern = || vec![ProtocolVersion::LATEST];
        let either =
            ClientLifecycleMode::Auto { preferred_versions: modern(), legacy_version: None };
        let began = Instant::now();
        let second_try = match Self::handshake(spec, context, either).await {
            Ok(connection) => return Ok(connection),
            Err(
                HandshakeError::NotStarted(failure)
                | HandshakeError::Failed(failure @ Failure::Unauthorized(_)),
            ) => {
                return Err(failure);
            }
            // A modern server that is slow to start is taken for an old one, and refuses that.
            Err(HandshakeError::Failed(Failure::Refused(_)))
                if began.elapsed() >= PROBE_TIMEOUT =>
            {
                ClientLifecycleMode::Discover { preferred_versions: modern() }
            }
            // Some old servers exit or fail if their first request is not `initialize`.
            Err(HandshakeError::Failed(_)) => ClientLifecycleMode::Initialize,
        };
        match Self::handshake(spec, context, second_try).await {
            Ok(connection) => Ok(connection),
            Err(HandshakeError::NotStarted(failure) | HandshakeError::Failed(failure)) => {
                Err(failure)
            }
        }
    }

    async fn handshake(
        spec: &ServerSpec,
        context: &ConnectionContext,
        mode: ClientLifecycleMode,
    ) -> Result<Self, HandshakeError> {
        let closing = context.stop.child_token();
        let meter = Meter::default();
        let close_on_failure = closing.clone().drop_guard();
        let not_started =
            |error: anyhow::Error| HandshakeError::NotStarted(Failure::Lost(format!("{error:#}")));
        let (served, process) = match &spec.transport {
            Transport::Stdio(program) => {
                // The last process may hold a port or a lock. A long call keeps it alive, though.
                _ = timeout(EXIT_TIMEOUT, context.tasks.wait()).await;
                let started = Process::start(
                    program,
                    &context.stderr_tail,
                    &meter,
                    closing.clone(),
                    &context.tasks,
                );
                let (process, pipes) = started.await.map_err(not_started)?;
                let served = tokio::select! {
                    served = serve(pipes, mode, closing.clone()) => served.map_err(Failure::from),
                    reason = process.ended() => Err(Failure::Lost(reason)),
                };
                (served, Some(process))
            }
            Transport::Http(endpoint) => {
                let served = tokio::select! {
                    served = serve_http(endpoint, &context.http, &meter, mode, closing.clone()) => {
                        served.map_err(not_started)?.map_err(Failure::from)
                    }
                    reason = meter.flooded() => Err(Failure::Lost(reason)),
                };
                (served, None)
            }
        };
        match served {
            Ok(service) => {
                tokio::spawn(closing.run_until_cancelled_owned(subscribe(&service)));
                close_on_failure.disarm();
                Ok(Self { service, process, meter, timeout: spec.timeout })
            }
            Err(failure) => {
                let failure = with_cause(failure, process.as_ref()).await;
                if let Some(process) = process {
                    process.read_remaining_stdout();
                }
                Err(HandshakeError::Failed(failure))
            }
        }
    }

    pub fn info(&self) -> Option<Arc<ServerPeerInfo>> {
        self.service.peer_info()
    }

    pub fn pid(&self) -> Option<u32> {
        self.process.as_ref().map(|process| process.pid)
    }

    /// Whether the server has announced a change of its tools since this was last asked.
    pub fn take_change(&self) -> bool {
        self.service.service().0.tools_changed.swap(false, Relaxed)
    }

    /// Waits until the connection is lost, and gives the reason. Over HTTP only a flood shows
    /// between requests.
    pub async fn lost(&self) -> Failure {
        let reason = match &self.process {
            Some(process) => process.ended().await,
            None => self.meter.flooded().await,
        };
        Failure::Lost(reason)
    }

    /// Fetches one page of tools as plain JSON, so that a malformed tool doesn't spoil the others.
    pub async fn list_tools(&self, cursor: Option<String>) -> Result<Value, Failure> {
        let params = PaginatedRequestParams::default().with_cursor(cursor);
        let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(params));
        let page = self.request(self.service.send_request(request)).await?;
        serde_json::to_value(page).map_err(|error| Failure::Refused(error.to_string()))
    }

    /// Dropping the future cancels the call at the server.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> Result<CallToolResult, Failure> {
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let progress = &self.service.service().0.progress;
        // Each progress notification starts the timeout again.
        let silence = async { while timeout(self.timeout, progress.notified()).await.is_ok() {} };
        tokio::select! {
            biased;
            result = self.request(self.service.call_tool(params)) => result,
            () = silence => Err(Failure::silent(self.timeout)),
        }
    }

    async fn request<T>(
        &self,
        answer: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, Failure> {
        self.meter.reset();
        let answer = tokio::select! {
            biased;
            answer = answer => answer.map_err(Failure::from),
            reason = self.meter.flooded() => Err(Failure::Lost(reason)),
        };
        match answer {
            Ok(answer) => Ok(answer),
            Err(failure) => Err(with_cause(failure, self.process.as_ref()).await),
        }
    }
}

enum HandshakeError {
    /// The process or the HTTP client could not be set up.
    NotStarted(Failure),
    Failed(Failure),
}

type Served = Result<RunningService<RoleClient, NotificationHandler>, ClientInitializeError>;

async fn serve<E: std::error::Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    mode: ClientLifecycleMode,
    closing: CancellationToken,
) -> Served {
    serve_client_with_lifecycle_and_ct(NotificationHandler::default(), transport, mode, closing)
        .await
}

async fn serve_http(
    endpoint: &Endpoint,
    http: &HttpClients,
    meter: &Meter,
    mode: ClientLifecycleMode,
    closing: CancellationToken,
) -> anyhow::Result<Served> {
    let client = http.clients.reaching(&endpoint.url, &endpoint.network)?;
    let client = Http { client, meter: meter.clone(), closing: closing.clone() };
    let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str())
        .custom_headers(endpoint.headers.clone())
        // All sessions share the connection, and slow calls must not hold up the others.
        .max_concurrent_requests(256);
    let served = match http.tokens.authorize(endpoint, &client).await? {
        Some(client) => {
            serve(StreamableHttpClientTransport::with_client(client, config), mode, closing).await
        }
        None => {
            serve(StreamableHttpClientTransport::with_client(client, config), mode, closing).await
        }
    };
    Ok(served)
}

/// Replaces a lost connection's reason with how the process ended, which says more.
async fn with_cause(failure: Failure, process: Option<&Process>) -> Failure {
    if let Failure::Lost(_) = failure
        && let Some(process) = process
        && let Ok(reason) = timeout(EXIT_TIMEOUT, process.ended()).await
    {
        return Failure::Lost(reason);
    }
    failure
}

/// A modern server announces changes only to those who ask.
fn subscribe(
    service: &RunningService<RoleClient, NotificationHandler>,
) -> impl Future<Output = ()> + use<> {
    let announces = service.peer_info().is_some_and(|info| {
        let tools = info.capabilities.tools.as_ref();
        !info.protocol_version.has_initialize()
            && tools.is_some_and(|tools| tools.list_changed == Some(true))
    });
    let peer = service.peer().clone();
    let notifications = service.service().0.clone();
    async move {
        let mut filter = SubscriptionFilter::default();
        filter.tools_list_changed = Some(true);
        while announces && let Ok(mut changes) = peer.listen(filter.clone()).await {
            while let Ok(Some(_)) = changes.next().await {
                notifications.tools_changed.store(true, Relaxed);
            }
            sleep(RESUBSCRIBE_DELAY).await;
            // Nobody was listening meanwhile.
            notifications.tools_changed.store(true, Relaxed);
        }
    }
}

/// Takes the server's notifications. It declares no capability, so the server sends no requests.
#[derive(Default)]
struct NotificationHandler(Arc<Notifications>);

#[derive(Default)]
struct Notifications {
    tools_changed: AtomicBool,
    progress: Notify,
}

impl ClientHandler for NotificationHandler {
    fn get_info(&self) -> ClientConfig {
        let client = Implementation::new("cxagent", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), client)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.tools_changed.store(true, Relaxed);
    }

    async fn on_progress(&self, _: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        self.0.progress.notify_waiters();
    }
}
