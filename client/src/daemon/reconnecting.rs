//! A client for a program that stays open for hours: it comes back whenever the daemon does.

use std::sync::Arc;
use std::time::Duration;

use cxagent_protocol::client::{Connection, Error, Events};
use cxagent_protocol::{
    Answer, CommandOutput, DaemonEvent, Event, Request, RunCommand, SubscribeDaemon, Variables,
    code,
};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use super::client::{DaemonClient, explain_older_daemon};
use super::slash::send_command;

/// Nothing announces that a stopped daemon was started again, so that is polled.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const REMOTE_POLL_INTERVAL: Duration = Duration::from_secs(15);
/// The pause after a subscription that the daemon refused or ended.
const RESUBSCRIBE_DELAY: Duration = Duration::from_secs(2);

/// Restarts a crashed daemon at once, and a stopped one only on request. Clones share a connection.
#[derive(Clone)]
pub struct ReconnectingClient {
    state: watch::Receiver<State>,
    start_requested: Arc<Notify>,
    while_offline: WhileOffline,
    pub environment: Option<Variables>,
}

/// What a call does while the daemon is stopped or can't be reached.
#[derive(Clone, Copy, PartialEq)]
pub enum WhileOffline {
    Wait,
    /// The call fails with [`Error::Disconnected`], and [`ReconnectingClient::outage`] says why.
    Fail,
}

/// When a request that got no reply is sent again.
#[derive(Clone, Copy, PartialEq)]
enum Resend {
    /// A daemon that hands over has not carried it out.
    AfterHandover,
    /// It is safe to repeat.
    AfterAnyLoss,
}

#[derive(Clone)]
enum State {
    Online {
        connection: Connection,
        number: u64,
    },
    /// The connection was just lost, and it isn't known yet whether it comes back.
    Recovering,
    /// A restart is under way, which is no outage.
    HandingOver,
    Offline {
        reason: String,
    },
}

impl ReconnectingClient {
    pub fn new(client: DaemonClient, while_offline: WhileOffline) -> Self {
        let online = State::Online { connection: client.connection.clone(), number: 0 };
        let (sender, state) = watch::channel(online);
        let start_requested = Arc::new(Notify::new());
        let environment = client.environment();
        let requests = Arc::clone(&start_requested);
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = sender.closed() => {}
                () = stay_connected(client, &sender, &requests) => {}
            }
        });
        Self { state, start_requested, while_offline, environment }
    }

    /// Makes a call as soon as there is a connection. It takes effect at most once.
    pub async fn call<R: Request + Clone>(&self, request: R) -> Result<R::Reply, Error> {
        self.send(Resend::AfterHandover, request).await
    }

    /// Makes a call that is safe to repeat, and repeats it if the connection is lost meanwhile.
    pub async fn call_with_retry<R: Request + Clone>(&self, request: R) -> Result<R::Reply, Error> {
        self.send(Resend::AfterAnyLoss, request).await
    }

    /// Runs a slash command at most once, unless it is cancelled before a daemon has it.
    pub async fn run_command(
        &self,
        request: &RunCommand,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<CommandOutput, Error> {
        let is_cancelled = &is_cancelled;
        let attempt = |connection: Connection| async move {
            send_command(&connection, request, is_cancelled()).await
        };
        self.retry(Resend::AfterHandover, attempt).await
    }

    /// Answers an ask. It is no failure if another client was faster.
    pub async fn answer(&self, answer: Answer) -> Result<(), Error> {
        match self.call_with_retry(answer).await {
            Err(error) if error.code() != Some(code::ALREADY_ANSWERED) => Err(error),
            _ => Ok(()),
        }
    }

    /// Has the daemon started in the background, if it was stopped.
    pub fn request_start(&self) {
        if self.outage().is_some() {
            self.start_requested.notify_one();
        }
    }

    /// Starts a stopped daemon, and waits until that has worked or failed.
    pub async fn start(&self) -> anyhow::Result<()> {
        let mut state = self.state.clone();
        let is_offline = matches!(*state.borrow_and_update(), State::Offline { .. });
        if is_offline {
            self.start_requested.notify_one();
            state.changed().await?;
        }
        match self.outage() {
            Some(reason) => Err(anyhow::Error::msg(reason)),
            None => Ok(()),
        }
    }

    /// Changes with each new connection, and is `None` while there is none.
    pub fn connection_number(&self) -> Option<u64> {
        match *self.state.borrow() {
            State::Online { number, .. } => Some(number),
            State::Recovering | State::HandingOver | State::Offline { .. } => None,
        }
    }

    /// Why there is no connection, if there is none.
    pub fn outage(&self) -> Option<String> {
        self.state.borrow().outage()
    }

    /// Gives [`ReconnectingClient::outage`] at each change.
    pub fn outages(&self) -> impl Stream<Item = Option<String>> + use<> {
        stream::unfold(self.state.clone(), async |mut state| {
            state.changed().await.ok()?;
            let outage = state.borrow_and_update().outage();
            Some((outage, state))
        })
    }

    /// Subscribes to a session's log. The subscription ends with its connection.
    pub async fn subscribe(&self, session_id: &str, after: u64) -> Result<Events, Error> {
        let subscribe =
            |connection: Connection| async move { connection.events(session_id, after).await };
        self.retry(Resend::AfterAnyLoss, subscribe).await
    }

    /// A session's events after `after`, each exactly once. After an error it tries again.
    pub fn events(&self, id: &str, after: u64) -> impl Stream<Item = Result<Event, Error>> + use<> {
        let reader = LogReader {
            client: self.clone(),
            session_id: id.to_owned(),
            position: after,
            events: None,
            has_failed: false,
        };
        stream::unfold(reader, async |mut reader| {
            if reader.has_failed {
                sleep(RESUBSCRIBE_DELAY).await;
            }
            let event = reader.next().await;
            reader.has_failed = event.is_err();
            Some((event, reader))
        })
    }

    /// The changes to all sessions. None comes first and after each gap: read the state again then.
    pub fn changes(&self) -> impl Stream<Item = Option<DaemonEvent>> + use<> {
        let subscriptions = stream::unfold(self.clone(), async |client| {
            let subscribe = |connection: Connection| async move {
                connection.subscribe(SubscribeDaemon::default()).await
            };
            let subscription = client.retry(Resend::AfterAnyLoss, subscribe).await.ok()?;
            Some((subscription, client))
        });
        subscriptions.flat_map(|subscription| {
            let changes = stream::unfold(subscription, async |mut subscription| {
                let change = subscription.next().await.ok()?;
                Some((Some(change), subscription))
            });
            stream::iter([None]).chain(changes)
        })
    }

    async fn send<R: Request + Clone>(
        &self,
        resend: Resend,
        request: R,
    ) -> Result<R::Reply, Error> {
        let attempt = move |connection: Connection| {
            let request = request.clone();
            async move { connection.call(request).await }
        };
        self.retry(resend, attempt).await.map_err(explain_older_daemon)
    }

    async fn retry<T, Attempt>(
        &self,
        resend: Resend,
        attempt: impl Fn(Connection) -> Attempt,
    ) -> Result<T, Error>
    where
        Attempt: Future<Output = Result<T, Error>>,
    {
        let mut state = self.state.clone();
        loop {
            let connection = self.connection(&mut state).await?;
            match attempt(connection.clone()).await {
                Err(Error::Disconnected)
                    if resend == Resend::AfterAnyLoss || connection.has_handed_over() => {}
                result => return result,
            }
            state.changed().await.or(Err(Error::Disconnected))?;
        }
    }

    async fn connection(&self, state: &mut watch::Receiver<State>) -> Result<Connection, Error> {
        loop {
            let current = state.borrow_and_update().clone();
            match current {
                State::Online { connection, .. } => return Ok(connection),
                State::Offline { .. } if self.while_offline == WhileOffline::Fail => {
                    return Err(Error::Disconnected);
                }
                _ => state.changed().await.or(Err(Error::Disconnected))?,
            }
        }
    }
}

impl State {
    fn outage(&self) -> Option<String> {
        match self {
            Self::Online { .. } | Self::HandingOver => None,
            Self::Recovering => Some("the connection was lost".to_owned()),
            Self::Offline { reason } => Some(reason.clone()),
        }
    }
}

/// Reads a session's log across connections.
struct LogReader {
    client: ReconnectingClient,
    session_id: String,
    position: u64,
    events: Option<Events>,
    has_failed: bool,
}

impl LogReader {
    async fn next(&mut self) -> Result<Event, Error> {
        loop {
            let mut events = match self.events.take() {
                Some(events) => events,
                None => self.client.subscribe(&self.session_id, self.position).await?,
            };
            match events.next().await {
                Ok(event) => {
                    self.position = event.seq;
                    self.events = Some(events);
                    return Ok(event);
                }
                Err(Error::Disconnected) => {}
                Err(error) => return Err(error),
            }
        }
    }
}

async fn stay_connected(
    mut client: DaemonClient,
    state: &watch::Sender<State>,
    start_requested: &Notify,
) {
    let daemon = client.daemon.clone();
    let interval = if daemon.is_remote() { REMOTE_POLL_INTERVAL } else { POLL_INTERVAL };
    let report = |error: anyhow::Error| {
        state.send_replace(State::Offline { reason: format!("{error:#}") });
    };
    for number in 1.. {
        client.connection.closed().await;
        let is_restart = client.connection.has_handed_over();
        state.send_replace(if is_restart { State::HandingOver } else { State::Recovering });
        if let Err(error) = client.recover().await {
            report(error);
            client = loop {
                let found = tokio::select! {
                    () = start_requested.notified() => daemon.connect().await.map(Some),
                    () = sleep(interval) => daemon.connect_if_running().await,
                };
                match found {
                    Ok(Some(client)) => break client,
                    Ok(None) => {}
                    Err(error) => report(error),
                }
            };
        }
        state.send_replace(State::Online { connection: client.connection.clone(), number });
        // A request that came meanwhile is met, and must not undo the next stop.
        start_requested.notified().now_or_never();
    }
}
