//! A shared server across its starts and crashes.
//!
//! It restarts only when a turn, a call or a listing wants it, so a broken one costs nothing idle.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::AUTHORIZATION;
use rmcp::model::CallToolResult;
use serde_json::{Map, Value};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::catalog::{Catalog, shortened};
use super::connection::{Connection, ConnectionContext, HttpClients};
use super::failure::Failure;
use super::server_spec::ServerSpec;

/// How long a start may go on after its timeout, when nobody waits for it any more.
const BACKGROUND_GRACE: Duration = Duration::from_mins(5);
const FIRST_BACK_OFF: Duration = Duration::from_millis(250);
const LONGEST_BACK_OFF: Duration = Duration::from_mins(5);
/// A call waits out a back-off that is no longer than this.
const LONGEST_WAIT_FOR_RETRY: Duration = Duration::from_secs(5);
/// A server that has run this long is forgiven its earlier failures.
const STABLE_AFTER: Duration = Duration::from_mins(1);
const MAX_REASON_BYTES: usize = 1000;
const MAX_STDERR_BYTES: usize = 2000;

pub struct Server {
    pub spec: ServerSpec,
    context: ConnectionContext,
    state: watch::Sender<State>,
    /// Each lease holds a receiver of this channel, which counts them.
    leases: watch::Sender<()>,
    leased: Notify,
}

/// Keeps a server from being stopped as unused.
#[derive(Clone)]
pub struct Lease {
    server: Arc<Server>,
    _counted: watch::Receiver<()>,
}

#[derive(Clone)]
pub struct State {
    pub phase: Phase,
    /// The catalog outlasts a crash, so that the sessions' tool lists stay as they are.
    pub catalog: Option<Arc<Catalog>>,
    /// The `WWW-Authenticate` header, once a request has been refused for want of a login.
    pub challenge: Option<String>,
    /// While a catalog is on its way, this says how long to wait for it.
    awaited_until: Option<Instant>,
    is_relisting: bool,
    /// This is cancelled when a newer start or a failure has ended the current start.
    attempt: CancellationToken,
    began: Instant,
    failures: u32,
}

#[derive(Clone)]
pub enum Phase {
    Starting,
    Ready(Arc<Connection>),
    Down { failure: Failure, retry_at: Instant },
}

impl Server {
    pub fn start(spec: ServerSpec, http: Arc<HttpClients>) -> Arc<Self> {
        let tasks = TaskTracker::new();
        let stop = CancellationToken::new();
        tasks.close();
        let state = State {
            phase: Phase::Starting,
            catalog: None,
            challenge: None,
            awaited_until: None,
            is_relisting: false,
            attempt: stop.child_token(),
            began: Instant::now(),
            failures: 0,
        };
        let server = Arc::new(Self {
            spec,
            context: ConnectionContext { http, stderr_tail: Default::default(), tasks, stop },
            state: watch::Sender::new(state),
            leases: watch::Sender::new(()),
            leased: Notify::new(),
        });
        server.restart();
        server
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// Starts afresh. Calls that are under way finish on the old connection.
    pub fn restart(self: &Arc<Self>) {
        self.state.send_modify(|state| {
            state.failures = 0;
            self.begin(state);
        });
    }

    /// Starts the server again if it is down and its back-off is over, and renews an outdated
    /// catalog.
    pub fn wake(self: &Arc<Self>) {
        self.state.send_modify(|state| match state.phase.clone() {
            Phase::Down { retry_at, .. } if retry_at <= Instant::now() => self.begin(state),
            Phase::Ready(connection) if !state.is_relisting => self.relist(state, connection),
            _ => {}
        });
    }

    /// Waits for a catalog that is on its way, up to the timeout from when it was asked for.
    pub async fn settled(&self) {
        let mut state = self.state.subscribe();
        let Some(deadline) = state.borrow().awaited_until else { return };
        _ = timeout_at(deadline, state.wait_for(|state| state.awaited_until.is_none())).await;
    }

    /// Sends the call once, without a retry. Dropping the future cancels it.
    pub async fn call(
        self: &Arc<Self>,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> Result<CallToolResult, Failure> {
        let (connection, attempt) = self.connected().await?;
        let result = connection.call(tool, arguments).await;
        if let Err(failure) = &result {
            self.update(&attempt, |state| self.record_failure(state, failure));
        }
        result
    }

    async fn connected(self: &Arc<Self>) -> Result<(Arc<Connection>, CancellationToken), Failure> {
        if let Phase::Down { retry_at, .. } = self.state().phase
            && retry_at <= Instant::now() + LONGEST_WAIT_FOR_RETRY
        {
            sleep_until(retry_at).await;
            self.wake();
        }
        if matches!(self.state().phase, Phase::Starting) {
            self.settled().await;
        }
        let State { phase, attempt, .. } = self.state();
        match phase {
            Phase::Ready(connection) => Ok((connection, attempt)),
            Phase::Starting => Err(Failure::silent(self.spec.timeout)),
            Phase::Down { failure, .. } => Err(failure),
        }
    }

    fn begin(self: &Arc<Self>, state: &mut State) {
        if self.is_stopped() {
            return;
        }
        state.attempt.cancel();
        state.attempt = self.context.stop.child_token();
        state.phase = Phase::Starting;
        state.challenge = None;
        state.is_relisting = false;
        state.began = Instant::now();
        state.awaited_until = Some(state.began + self.spec.timeout);
        let server = self.clone();
        let attempt = state.attempt.clone();
        tokio::spawn(attempt.clone().run_until_cancelled_owned(async move {
            let failure = server.serve(&attempt).await;
            server.update(&attempt, |state| server.go_down(state, failure));
        }));
    }

    /// Connects, and returns when that has failed or the connection is lost.
    async fn serve(&self, attempt: &CancellationToken) -> Failure {
        let start = async {
            let connection = Connection::open(&self.spec, &self.context).await?;
            let catalog = Catalog::fetch(&connection).await?;
            Ok((Arc::new(connection), Arc::new(catalog)))
        };
        let (connection, catalog) = match timeout(self.spec.timeout + BACKGROUND_GRACE, start).await
        {
            Ok(Ok(started)) => started,
            Ok(Err(failure)) => return failure,
            Err(_) => return Failure::silent(self.spec.timeout),
        };
        self.update(attempt, |state| {
            state.phase = Phase::Ready(connection.clone());
            state.catalog = Some(catalog);
            state.awaited_until = None;
        });
        connection.lost().await
    }

    /// An announced change is waited for. A catalog that has only expired serves meanwhile.
    fn relist(self: &Arc<Self>, state: &mut State, connection: Arc<Connection>) {
        let expires_at = state.catalog.as_ref().and_then(|catalog| catalog.expires_at);
        let now = Instant::now();
        let has_changed = connection.take_change();
        if !has_changed && expires_at.is_none_or(|expires_at| now < expires_at) {
            return;
        }
        let limit = self.spec.timeout;
        state.is_relisting = true;
        state.awaited_until = if has_changed { Some(now + limit) } else { None };
        let server = self.clone();
        let attempt = state.attempt.clone();
        tokio::spawn(attempt.clone().run_until_cancelled_owned(async move {
            let fetched = timeout(limit + BACKGROUND_GRACE, Catalog::fetch(&connection)).await;
            server.update(&attempt, |state| {
                state.is_relisting = false;
                state.awaited_until = None;
                match fetched.unwrap_or_else(|_| Err(Failure::silent(limit))) {
                    Ok(catalog) => state.catalog = Some(catalog.into()),
                    Err(failure) => {
                        let name = &server.spec.name;
                        let reason = server.explain(&failure);
                        tracing::warn!("the MCP server {name:?} keeps its old tools: {reason:?}");
                        server.record_failure(state, &failure);
                    }
                }
            });
        }));
    }

    /// Changes the state as a failed request demands.
    fn record_failure(&self, state: &mut State, failure: &Failure) {
        match failure {
            // The server stays up, since its other tools may need no login.
            Failure::Unauthorized(challenge) => state.challenge = Some(challenge.clone()),
            Failure::Lost(_) => self.go_down(state, failure.clone()),
            Failure::Refused(_) => {}
        }
    }

    fn go_down(&self, state: &mut State, failure: Failure) {
        let name = &self.spec.name;
        tracing::warn!("the MCP server {name:?} is down: {:?}", self.explain(&failure));
        let age = state.began.elapsed();
        let was_ready = matches!(state.phase, Phase::Ready(_));
        if was_ready && age >= STABLE_AFTER {
            state.failures = 0;
        }
        let mut delay = back_off(state.failures);
        if !was_ready {
            state.catalog = None;
            // Turns wait for each start, so one that is slow to fail is tried less often.
            delay = delay.max(4 * age);
        }
        if let Failure::Unauthorized(challenge) = &failure {
            state.challenge = Some(challenge.clone());
        }
        state.failures += 1;
        state.end(failure, Instant::now() + delay.min(LONGEST_BACK_OFF));
    }

    /// Changes the state, unless the attempt is over.
    fn update(&self, attempt: &CancellationToken, change: impl FnOnce(&mut State)) {
        self.state.send_modify(|state| {
            if !attempt.is_cancelled() {
                change(state);
            }
        });
    }
}

/// These methods describe the server to users and models, with its secrets hidden.
impl Server {
    pub fn explain(&self, failure: &Failure) -> String {
        match failure {
            Failure::Unauthorized(_) if !self.takes_logins() => {
                "it refused the Authorization header of its config".into()
            }
            Failure::Unauthorized(_) => {
                format!("it needs a login; run `cxagent mcp login {}`", self.spec.name)
            }
            Failure::Lost(reason) | Failure::Refused(reason) => {
                let reason = shortened(&self.spec.secrets.hide(reason), MAX_REASON_BYTES);
                reason.split_whitespace().collect::<Vec<_>>().join(" ")
            }
        }
    }

    pub fn takes_logins(&self) -> bool {
        let Some(endpoint) = self.spec.endpoint() else { return false };
        !endpoint.headers.contains_key(&AUTHORIZATION)
    }

    pub fn stderr(&self) -> Option<String> {
        let text = self.spec.secrets.hide(self.context.stderr_tail.text().trim());
        let start = text.ceil_char_boundary(text.len().saturating_sub(MAX_STDERR_BYTES));
        if text.is_empty() { None } else { Some(text[start..].to_owned()) }
    }
}

/// These methods let the pool stop a server that no session uses.
impl Server {
    pub fn lease(self: &Arc<Self>) -> Lease {
        self.leased.notify_one();
        Lease { server: self.clone(), _counted: self.leases.subscribe() }
    }

    pub fn is_unused(&self) -> bool {
        self.leases.is_closed()
    }

    /// Waits until the last lease is dropped, or the server is stopped.
    pub async fn until_unused(&self) {
        self.context.stop.run_until_cancelled(self.leases.closed()).await;
    }

    /// Waits until a lease is taken, or the server is stopped.
    pub async fn until_leased(&self) {
        self.context.stop.run_until_cancelled(self.leased.notified()).await;
    }

    /// Stops the server for good, without regard for calls that are under way.
    pub fn stop(&self) {
        self.state.send_modify(|state| {
            self.context.stop.cancel();
            state.end(Failure::Lost("it was stopped".into()), Instant::now());
        });
    }

    pub fn is_stopped(&self) -> bool {
        self.context.stop.is_cancelled()
    }

    /// Waits until none of its processes is left.
    pub async fn until_gone(&self) {
        self.context.tasks.wait().await;
    }
}

impl State {
    /// Whether somebody who wants the catalog has to wait.
    pub fn is_awaited(&self) -> bool {
        self.awaited_until.is_some_and(|deadline| Instant::now() < deadline)
    }

    fn end(&mut self, failure: Failure, retry_at: Instant) {
        self.attempt.cancel();
        self.phase = Phase::Down { failure, retry_at };
        self.awaited_until = None;
    }
}

impl Deref for Lease {
    type Target = Arc<Server>;

    fn deref(&self) -> &Arc<Server> {
        &self.server
    }
}

/// The first failure is forgiven, and each further one doubles the delay.
fn back_off(earlier_failures: u32) -> Duration {
    match earlier_failures.checked_sub(1) {
        None => Duration::ZERO,
        Some(doublings) => FIRST_BACK_OFF * (1 << doublings.min(16)),
    }
}
