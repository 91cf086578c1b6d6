//! One conversation with a server, in either era of MCP.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ClientRequest,
    Implementation, ListToolsRequest, PaginatedRequestParams, ProgressNotificationParam,
    ProtocolVersion, ServerPeerInfo, SubscriptionFilter,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, NotificationContext, Peer, RunningService,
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
use super::pool::Web;
use super::server_spec::{Endpoint, Route, ServerSpec};
use super::stdio::{Noise, Process};

/// How long `rmcp` waits for an answer to `server/discover` before it tries `initialize`.
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// A process has this long to end after its pipes close, or after it is told to.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);
const RESUBSCRIBE_DELAY: Duration = Duration::from_secs(30);

/// Dropping it ends the conversation, and the process if there is one.
pub struct Connection {
    service: RunningService<RoleClient, Listener>,
    process: Option<Process>,
    meter: Meter,
    timeout: Duration,
}

/// What all connections to one server are made with.
pub struct Site {
    pub web: Arc<Web>,
    pub noise: Noise,
    /// Follows the processes. It is closed, so that it can be waited for at any time.
    pub tasks: TaskTracker,
    pub stop: CancellationToken,
}

impl Connection {
    /// Has no time limit of its own.
    pub async fn open(recipe: &ServerSpec, site: &Site) -> Result<Self, Failure> {
        let modern = || vec![ProtocolVersion::LATEST];
        let either =
            ClientLifecycleMode::Auto { preferred_versions: modern(), legacy_version: None };
        let began = Instant::now();
        let second_try = match Self::greet(recipe, site, either).await {
            Ok(connection) => return Ok(connection),
            Err(Miss::Unstarted(failure) | Miss::Ungreeted(failure @ Failure::Unauthorized(_))) => {
                return Err(failure);
            }
            // A modern server that is slow to start is taken for an old one, and refuses that.
            Err(Miss::Ungreeted(Failure::Refused(_))) if began.elapsed() >= PROBE_TIMEOUT => {
                ClientLifecycleMode::Discover { preferred_versions: modern() }
            }
            // Some old servers exit or fail if their first request is not `initialize`.
            Err(Miss::Ungreeted(_)) => ClientLifecycleMode::Initialize,
        };
        let greeted = Self::greet(recipe, site, second_try).await;
        greeted.map_err(|(Miss::Unstarted(failure) | Miss::Ungreeted(failure))| failure)
    }

    async fn greet(
        recipe: &ServerSpec,
        site: &Site,
        mode: ClientLifecycleMode,
    ) -> Result<Self, Miss> {
        let closing = site.stop.child_token();
        let meter = Meter::default();
        let unless_greeted = closing.clone().drop_guard();
        let unstarted = |error: anyhow::Error| Miss::Unstarted(Failure::Lost(format!("{error:#}")));
        let (greeted, process) = match &recipe.route {
            Route::Stdio(program) => {
                // The last process may hold a port or a lock. A long call keeps it alive, though.
                _ = timeout(EXIT_TIMEOUT, site.tasks.wait()).await;
                let started =
                    Process::start(program, &site.noise, &meter, closing.clone(), &site.tasks);
                let (process, pipes) = started.await.map_err(unstarted)?;
                let greeted = tokio::select! {
                    greeted = serve(pipes, mode, closing.clone()) => greeted.map_err(Failure::from),
                    reason = process.ended() => Err(Failure::Lost(reason)),
                };
                (greeted, Some(process))
            }
            Route::Http(endpoint) => {
                let greeted = tokio::select! {
                    greeted = serve_http(endpoint, &site.web, &meter, mode, closing.clone()) => {
                        greeted.map_err(unstarted)?.map_err(Failure::from)
                    }
                    reason = meter.flooded() => Err(Failure::Lost(reason)),
                };
                (greeted, None)
            }
        };
        match greeted {
            Ok(service) => {
                tokio::spawn(closing.run_until_cancelled_owned(subscribe(&service)));
                unless_greeted.disarm();
                Ok(Self { service, process, meter, timeout: recipe.timeout })
            }
            Err(failure) => {
                let failure = with_cause(failure, process.as_ref()).await;
                process.into_iter().for_each(Process::salvage);
                Err(Miss::Ungreeted(failure))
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

    /// Resolves with the reason when the process ends. Over HTTP, only a flood shows unasked.
    pub async fn lost(&self) -> Failure {
        Failure::Lost(match &self.process {
            Some(process) => process.ended().await,
            None => self.meter.flooded().await,
        })
    }

    /// One page of tools, as plain JSON, so that a malformed tool doesn't spoil the others.
    pub async fn list_tools(&self, cursor: Option<String>) -> Result<Value, Failure> {
        let request =
            ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let page =
            self.request(self.service.send_request(ClientRequest::ListToolsRequest(request)));
        serde_json::to_value(page.await?).map_err(|error| Failure::Refused(error.to_string()))
    }

    /// Dropping the future cancels the call at the server.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> Result<CallToolResult, Failure> {
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let progress = &self.service.service().0.progress;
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
        self.meter.note_request();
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

enum Miss {
    Unstarted(Failure),
    Ungreeted(Failure),
}

type Greeted = Result<RunningService<RoleClient, Listener>, ClientInitializeError>;

async fn serve<E: std::error::Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    mode: ClientLifecycleMode,
    closing: CancellationToken,
) -> Greeted {
    serve_client_with_lifecycle_and_ct(Listener::default(), transport, mode, closing).await
}

async fn serve_http(
    endpoint: &Endpoint,
    web: &Web,
    meter: &Meter,
    mode: ClientLifecycleMode,
    closing: CancellationToken,
) -> anyhow::Result<Greeted> {
    let client = web.clients.reaching(&endpoint.url, &endpoint.network)?;
    let client = Http { client, meter: meter.clone(), closing: closing.clone() };
    let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str())
        .custom_headers(endpoint.headers.clone())
        // All sessions share the connection, and slow calls must not hold up the others.
        .max_concurrent_requests(256);
    Ok(match web.tokens.authorize(endpoint, &client).await? {
        Some(client) => {
            serve(StreamableHttpClientTransport::with_client(client, config), mode, closing).await
        }
        None => {
            serve(StreamableHttpClientTransport::with_client(client, config), mode, closing).await
        }
    })
}

/// A closed pipe says less than how the process ended.
async fn with_cause(failure: Failure, process: Option<&Process>) -> Failure {
    match (&failure, process) {
        (Failure::Lost(_), Some(process)) => {
            timeout(EXIT_TIMEOUT, process.ended()).await.map_or(failure, Failure::Lost)
        }
        _ => failure,
    }
}

/// A modern server announces changes only to those who ask.
fn subscribe(service: &RunningService<RoleClient, Listener>) -> impl Future<Output = ()> + use<> {
    let announces = service.peer_info().is_some_and(|info| {
        let tools = info.capabilities.tools.as_ref();
        !info.protocol_version.has_initialize()
            && tools.is_some_and(|tools| tools.list_changed == Some(true))
    });
    let (peer, news): (Peer<RoleClient>, _) = (service.peer().clone(), service.service().0.clone());
    async move {
        let mut filter = SubscriptionFilter::default();
        filter.tools_list_changed = Some(true);
        while announces && let Ok(mut changes) = peer.listen(filter.clone()).await {
            while let Ok(Some(_)) = changes.next().await {
                news.tools_changed.store(true, Relaxed);
            }
            sleep(RESUBSCRIBE_DELAY).await;
            // Nobody was listening meanwhile.
            news.tools_changed.store(true, Relaxed);
        }
    }
}

/// Takes what a server sends unasked. It declares no capability, so it is asked for nothing.
#[derive(Default)]
struct Listener(Arc<News>);

#[derive(Default)]
struct News {
    tools_changed: AtomicBool,
    progress: Notify,
}

impl ClientHandler for Listener {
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
