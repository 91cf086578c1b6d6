//! The proxy of one command. It listens inside the session's network, and the daemon serves it.
//! Each command has its own, so that an ask and a refusal belong to the call that caused them.

use std::collections::HashSet;
use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cxagent_core::tool::{CallContext, Workspace};
use cxagent_os::sandbox::PrivateNetwork;
use cxagent_os::{Env, Jobs};
use cxagent_permission::{Domain, Endpoint};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::dial::{DialError, Dialer};
use super::exchange::{self, Client, Reply};
use super::loopback::Acceptor;
use super::variables;

const BACKLOG: u32 = 1024;
/// The model hears of no more hosts for one command.
const MAX_NOTES: usize = 10;

/// The proxy stops when this is dropped.
pub struct Proxy {
    address: SocketAddr,
    acceptor: Arc<Acceptor>,
    server: Arc<Server>,
    notes: UnboundedReceiver<String>,
    stop: DropGuard,
}

struct Server {
    dialer: Dialer,
    notes: UnboundedSender<String>,
    noted: Mutex<HashSet<Endpoint>>,
}

impl Proxy {
    /// Starts the proxy of a command that runs in the session's network. Outside the edit mode
    /// `contained`, a sandboxed command has no way out until the user lists a domain.
    pub async fn start(
        inside: Arc<PrivateNetwork>,
        workspace: &Workspace,
        call: &CallContext,
    ) -> Result<Option<Self>> {
        let ended = CancellationToken::new();
        let gate = call.host.connection_gate(ended.clone());
        let dialer = Dialer::new(inside.clone(), gate, &workspace.env, ended.clone());
        if !call.grant.is_contained && dialer.gate.domains()?.is_empty() {
            return Ok(None);
        }
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let socket = inside.socket(any_port.ip()).await?;
        socket.bind(any_port)?;
        Ok(Some(Self::serving(socket.listen(BACKLOG)?, dialer, ended)?))
    }

    /// Serves a job of the last daemon, on the socket that the job knows. `ended` is the dialer's.
    pub fn resume(listener: OwnedFd, dialer: Dialer, ended: CancellationToken) -> Result<Self> {
        Self::serving(TcpListener::from_std(listener.into())?, dialer, ended)
    }

    fn serving(listener: TcpListener, dialer: Dialer, ended: CancellationToken) -> Result<Self> {
        let address = listener.local_addr()?;
        let acceptor = Arc::new(Acceptor::new(listener));
        let (sender, notes) = unbounded_channel();
        let server = Arc::new(Server { dialer, notes: sender, noted: Mutex::default() });
        let accepting = server.clone().accept(acceptor.clone(), ended.clone());
        tokio::spawn(ended.clone().run_until_cancelled_owned(accepting));
        Ok(Self { address, acceptor, server, notes, stop: ended.drop_guard() })
    }

    /// The listening socket, which stays open as long as this value.
    pub fn listener(&self) -> Arc<dyn AsFd + Send + Sync> {
        self.acceptor.clone()
    }

    /// Points the command's programs to this proxy.
    pub fn set_variables(&self, env: Env) -> Result<Env> {
        let is_loopback_listed = self.server.dialer.gate.domains()?.iter().any(Domain::is_loopback);
        Ok(variables::pointed_to(self.address, is_loopback_listed, env))
    }

    /// Sleeps for this long, not counting the time in which a person is asked.
    pub async fn sleep(&self, mut left: Duration) {
        let mut is_asking = self.server.dialer.gate.is_asking();
        // The gate holds the sender, and so neither wait can fail.
        loop {
            _ = is_asking.wait_for(|is_asking| !is_asking).await;
            let started = Instant::now();
            tokio::select! {
                () = sleep(left) => return,
                _ = is_asking.wait_for(|is_asking| *is_asking) => {}
            }
            left = left.saturating_sub(started.elapsed());
        }
    }

    /// Stops, and gives sentences for the model about the connections that were not made.
    pub async fn finish(self) -> Vec<String> {
        let Self { server, mut notes, stop, .. } = self;
        drop((stop, server));
        // The channel closes when the last request is over, and so after its ask was withdrawn.
        let mut all = Vec::new();
        while let Some(note) = notes.recv().await {
            all.push(note);
        }
        all
    }

    /// Serves a job until `ended`. The model gets the notes with its next step.
    pub fn serve_job(
        mut self,
        label: String,
        jobs: Arc<Jobs>,
        ended: impl Future<Output: Send> + Send + 'static,
    ) {
        let tell = move |note| jobs.add_note(format!("{label}: {note}"));
        tokio::spawn(async move {
            tokio::pin!(ended);
            loop {
                tokio::select! {
                    Some(note) = self.notes.recv() => tell(note),
                    _ = &mut ended => break,
                }
            }
            for note in self.finish().await {
                tell(note);
            }
        });
    }
}

impl Server {
    async fn accept(self: Arc<Self>, acceptor: Arc<Acceptor>, ended: CancellationToken) {
        loop {
            let (stream, permit) = acceptor.next().await;
            let client = Client { permit: Arc::new(permit), ended: ended.clone() };
            let service = service_fn({
                let (server, client) = (self.clone(), client.clone());
                move |request| server.clone().respond(request, client.clone())
            });
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .preserve_header_case(true)
                .serve_connection(TokioIo::new(stream), service);
            client.spawn(connection.with_upgrades());
        }
    }

    async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
        client: Client,
    ) -> Result<Reply, Infallible> {
        let endpoint = match exchange::endpoint_of(&request) {
            Ok(endpoint) => endpoint,
            Err(error) => {
                let text = format!("The sandbox's proxy can't serve this request: {error}.");
                return Ok(exchange::text_reply(StatusCode::BAD_REQUEST, &text));
            }
        };
        Ok(self.serve(request, endpoint, &client).await.unwrap_or_else(|error| {
            let status = match error {
                DialError::Refused(..) => StatusCode::FORBIDDEN,
                DialError::Failed(..) => StatusCode::BAD_GATEWAY,
            };
            exchange::text_reply(status, &error.to_string())
        }))
    }

    async fn serve(
        self: Arc<Self>,
        request: Request<Incoming>,
        endpoint: Endpoint,
        client: &Client,
    ) -> Result<Reply, DialError> {
        let is_tunnel = request.method() == Method::CONNECT;
        // An ask must not be dropped when its client hangs up, so this has a task of its own.
        let dialing = tokio::spawn({
            let (server, endpoint, permit) =
                (self.clone(), endpoint.clone(), client.permit.clone());
            async move {
                let route = server.dialer.dial(&endpoint, is_tunnel).await;
                drop(permit);
                route.map_err(|error| server.note(error))
            }
        });
        let failed = |error| self.note(DialError::Failed(endpoint.clone(), error));
        let route = dialing.await.map_err(|error| failed(error.into()))??;
        if is_tunnel {
            exchange::tunnel(request, &endpoint, route, client).await.map_err(failed)
        } else {
            exchange::pass_on(request, &endpoint, route, client).await.map_err(failed)
        }
    }

    /// Keeps the error for the model, since few programs show why a proxy gave no tunnel.
    fn note(&self, error: DialError) -> DialError {
        let endpoint = match &error {
            // Commands often poll for a server of their own that is still starting.
            DialError::Failed(endpoint, _) if endpoint.host.loopback().is_some() => return error,
            DialError::Refused(endpoint, _) | DialError::Failed(endpoint, _) => endpoint,
        };
        let mut noted = self.noted.lock();
        if noted.len() < MAX_NOTES && noted.insert(endpoint.clone()) {
            // Nobody listens any more if the call has failed.
            self.notes.send(error.to_string()).ok();
        }
        error
    }
}
