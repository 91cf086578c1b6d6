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
use super::connection::{Connection, Site};
use super::failure::Failure;
use super::pool::Web;
use super::server_spec::ServerSpec;

/// How long a start may go on after its timeout, when nobody waits for it any more.
const OVERTIME: Duration = Duration::from_mins(5);
const FIRST_BACK_OFF: Duration = Duration::from_millis(250);
const LONGEST_BACK_OFF: Duration = Duration::from_mins(5);
/// A call waits out a back-off that is no longer than this.
const LONGEST_WAIT_FOR_RETRY: Duration = Duration::from_secs(5);
/// A server that has run this long is forgiven its earlier failures.
const STABLE_AFTER: Duration = Duration::from_mins(1);
const MAX_REASON: usize = 1000;
const MAX_STDERR: usize = 2000;

pub struct Server {
    pub recipe: ServerSpec,
    site: Site,
    state: watch::Sender<State>,
    /// Each lease is a receiver.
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
    /// Outlasts a crash, so that the sessions' tool lists stay as they are.
    pub catalog: Option<Arc<Catalog>>,
    /// Set once a request has been refused for want of a login.
    pub challenge: Option<String>,
    /// A catalog is on its way, and is waited for until then.
    awaited_until: Option<Instant>,
    is_relisting: bool,
    /// Fires when a newer start or a failure has ended this one.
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
    pub fn start(recipe: ServerSpec, web: Arc<Web>) -> Arc<Self> {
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
            recipe,
            site: Site { web, noise: Default::default(), tasks, stop },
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

    /// Starts it again if it is down and its back-off is over, and renews an outdated catalog.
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

    /// A call is sent once. Dropping the future cancels it.
    pub async fn call(
        self: &Arc<Self>,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> Result<CallToolResult, Failure> {
        let (connection, attempt) = self.connected().await?;
        let result = connection.call(tool, arguments).await;
        result.inspect_err(|failure| self.update(&attempt, |state| self.suffer(state, failure)))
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
            Phase::Starting => Err(Failure::silent(self.recipe.timeout)),
            Phase::Down { failure, .. } => Err(failure),
        }
    }

    fn begin(self: &Arc<Self>, state: &mut State) {
        if self.is_stopped() {
            return;
        }
        state.attempt.cancel();
        state.attempt = self.site.stop.child_token();
        state.phase = Phase::Starting;
        state.challenge = None;
        state.is_relisting = false;
        state.began = Instant::now();
        state.awaited_until = Some(state.began + self.recipe.timeout);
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
            let connection = Connection::open(&self.recipe, &self.site).await?;
            let catalog = Catalog::fetch(&connection).await?;
            Ok((Arc::new(connection), Arc::new(catalog)))
        };
        let (connection, catalog) = match timeout(self.recipe.timeout + OVERTIME, start).await {
            Ok(Ok(started)) => started,
            Ok(Err(failure)) => return failure,
            Err(_) => return Failure::silent(self.recipe.timeout),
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
        let limit = self.recipe.timeout;
        state.is_relisting = true;
        state.awaited_until = has_changed.then(|| now + limit);
        let server = self.clone();
        let attempt = state.attempt.clone();
        tokio::spawn(attempt.clone().run_until_cancelled_owned(async move {
            let fetched = timeout(limit + OVERTIME, Catalog::fetch(&connection)).await;
            server.update(&attempt, |state| {
                state.is_relisting = false;
                state.awaited_until = None;
                match fetched.unwrap_or_else(|_| Err(Failure::silent(limit))) {
                    Ok(catalog) => state.catalog = Some(catalog.into()),
                    Err(failure) => {
                        let name = &server.recipe.name;
                        let reason = server.explain(&failure);
                        tracing::warn!("the MCP server {name:?} keeps its old tools: {reason:?}");
                        server.suffer(state, &failure);
                    }
                }
            });
        }));
    }

    /// Takes note of a request's failure.
    fn suffer(&self, state: &mut State, failure: &Failure) {
        match failure {
            // Its other tools may need no login.
            Failure::Unauthorized(challenge) => state.challenge = Some(challenge.clone()),
            Failure::Lost(_) => self.go_down(state, failure.clone()),
            Failure::Refused(_) => {}
        }
    }

    fn go_down(&self, state: &mut State, failure: Failure) {
        tracing::warn!(
            "the MCP server {:?} is down: {:?}",
            self.recipe.name,
            self.explain(&failure)
        );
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

/// What is said about it. None of it holds a secret.
impl Server {
    pub fn explain(&self, failure: &Failure) -> String {
        match failure {
            Failure::Unauthorized(_) if !self.takes_logins() => {
                "it refused the Authorization header of its config".into()
            }
            Failure::Unauthorized(_) => {
                format!("it needs a login; run `cxagent mcp login {}`", self.recipe.name)
            }
            Failure::Lost(reason) | Failure::Refused(reason) => {
                let reason = shortened(&self.recipe.secrets.hide(reason), MAX_REASON);
                Vec::from_iter(reason.split_whitespace()).join(" ")
            }
        }
    }

    pub fn takes_logins(&self) -> bool {
        self.recipe
            .endpoint()
            .is_some_and(|endpoint| !endpoint.headers.contains_key(&AUTHORIZATION))
    }

    pub fn stderr(&self) -> Option<String> {
        let text = self.recipe.secrets.hide(self.site.noise.text().trim());
        let end = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_STDERR))..];
        (!end.is_empty()).then(|| end.into())
    }
}

/// Its use, and its end.
impl Server {
    pub fn lease(self: &Arc<Self>) -> Lease {
        self.leased.notify_one();
        Lease { server: self.clone(), _counted: self.leases.subscribe() }
    }

    pub fn is_unused(&self) -> bool {
        self.leases.is_closed()
    }

    /// Like the next, it also returns once the server is stopped.
    pub async fn until_unused(&self) {
        self.site.stop.run_until_cancelled(self.leases.closed()).await;
    }

    pub async fn until_leased(&self) {
        self.site.stop.run_until_cancelled(self.leased.notified()).await;
    }

    /// For good, and without regard for calls that are under way.
    pub fn stop(&self) {
        self.state.send_modify(|state| {
            self.site.stop.cancel();
            state.end(Failure::Lost("it was stopped".into()), Instant::now());
        });
    }

    pub fn is_stopped(&self) -> bool {
        self.site.stop.is_cancelled()
    }

    /// Waits until none of its processes is left.
    pub async fn until_gone(&self) {
        self.site.tasks.wait().await;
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
