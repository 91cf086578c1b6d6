//! A connection for a program that stays open for hours: it comes back whenever the daemon does.

use std::sync::Arc;
use std::time::Duration;

use cxagent_protocol::client::{Connection, Error};
use cxagent_protocol::{Answer, DaemonEvent, Event, Request, SubscribeDaemon, Variables, code};
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use super::{Daemon, DaemonClient};

/// Nothing announces that a stopped daemon was started again.
const LOOK_AGAIN: Duration = Duration::from_millis(500);
const LOOK_AGAIN_BY_SSH: Duration = Duration::from_secs(15);
/// The pause after a subscription that the daemon refused or ended.
const TRY_AGAIN: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct ReconnectingClient {
    presence: watch::Receiver<Presence>,
    wanted: Arc<Notify>,
    pub environment: Option<Variables>,
}

/// The connection, or why there is none.
type Presence = Result<Connection, String>;

impl ReconnectingClient {
    pub fn new(daemon: &Daemon, link: DaemonClient) -> Self {
        let (sender, presence) = watch::channel(Ok(link.connection.clone()));
        let lifeline = Self { presence, wanted: Arc::default(), environment: link.environment() };
        tokio::spawn(keep(daemon.clone(), link, sender, lifeline.wanted.clone()));
        lifeline
    }

    /// Waits for a connection, and makes the call once.
    pub async fn call<R: Request>(&self, request: R) -> Result<R::Reply, Error> {
        self.connection().await?.call(request).await
    }

    /// Makes a call that is safe to repeat, until it gets through.
    pub async fn call_with_retry<R: Request + Clone>(&self, request: R) -> Result<R::Reply, Error> {
        self.repeat(|connection| {
            let request = request.clone();
            async move { connection.call(request).await }
        })
        .await
    }

    /// It is no failure if another client was faster.
    pub async fn answer(&self, answer: Answer) -> Result<(), Error> {
        match self.call_with_retry(answer).await {
            Err(error) if error.code() != Some(code::ALREADY_ANSWERED) => Err(error),
            _ => Ok(()),
        }
    }

    /// Starts the daemon if it was stopped.
    pub fn revive(&self) {
        if self.presence.borrow().is_err() {
            self.wanted.notify_one();
        }
    }

    /// Why there is no connection, or None when there is one again, at each change.
    pub fn outages(&self) -> impl Stream<Item = Option<String>> + use<> {
        stream::unfold(self.presence.clone(), async |mut presence| {
            presence.changed().await.ok()?;
            let outage = presence.borrow_and_update().as_ref().err().cloned();
            Some((outage, presence))
        })
    }

    /// A session's events after `after`, each exactly once. After an error it tries again.
    pub fn events(&self, id: &str, after: u64) -> impl Stream<Item = Result<Event, Error>> + use<> {
        let start = (self.clone(), id.to_owned(), after, None, false);
        stream::unfold(start, async |(line, id, after, mut events, has_failed)| {
            if has_failed {
                sleep(TRY_AGAIN).await;
            }
            loop {
                let id_now = &id;
                let open =
                    |connection: Connection| async move { connection.events(id_now, after).await };
                let mut open = match events.take() {
                    Some(open) => open,
                    None => match line.repeat(open).await {
                        Ok(open) => open,
                        Err(error) => return Some((Err(error), (line, id, after, None, true))),
                    },
                };
                return match open.next().await {
                    Err(Error::Disconnected) => continue,
                    Err(error) => Some((Err(error), (line, id, after, None, true))),
                    Ok(event) => Some((Ok(event), (line, id, open.position(), Some(open), false))),
                };
            }
        })
    }

    /// The changes to all sessions. None comes first and after each gap: read the state again then.
    pub fn changes(&self) -> impl Stream<Item = Option<DaemonEvent>> + use<> {
        let subscriptions = stream::unfold(self.clone(), async |line| {
            let open = |connection: Connection| async move {
                connection.subscribe(SubscribeDaemon::default()).await
            };
            Some((line.repeat(open).await.ok()?, line))
        });
        subscriptions.flat_map(|subscription| {
            let changes = stream::unfold(subscription, async |mut subscription| {
                Some((Some(subscription.next().await.ok()?), subscription))
            });
            stream::iter([None]).chain(changes)
        })
    }

    async fn connection(&self) -> Result<Connection, Error> {
        current(&mut self.presence.clone()).await
    }

    async fn repeat<T, Attempt>(&self, attempt: impl Fn(Connection) -> Attempt) -> Result<T, Error>
    where
        Attempt: Future<Output = Result<T, Error>>,
    {
        let mut presence = self.presence.clone();
        loop {
            match attempt(current(&mut presence).await?).await {
                Err(Error::Disconnected) if presence.changed().await.is_ok() => {}
                result => return result,
            }
        }
    }
}

async fn current(presence: &mut watch::Receiver<Presence>) -> Result<Connection, Error> {
    let online = presence.wait_for(Result::is_ok).await;
    online.ok().and_then(|online| online.clone().ok()).ok_or(Error::Disconnected)
}

/// A crashed daemon is started again at once, and a stopped one only when it is wanted.
async fn keep(
    daemon: Daemon,
    mut link: DaemonClient,
    presence: watch::Sender<Presence>,
    wanted: Arc<Notify>,
) {
    let pause = if daemon.is_remote() { LOOK_AGAIN_BY_SSH } else { LOOK_AGAIN };
    let report = |reason: &dyn std::fmt::Display| _ = presence.send(Err(format!("{reason:#}")));
    loop {
        link.connection.closed().await;
        report(&"the connection was lost");
        if let Err(error) = link.recover().await {
            report(&error);
            link = loop {
                let found = tokio::select! {
                    () = wanted.notified() => daemon.connect().await.map(Some),
                    () = sleep(pause) => daemon.connect_if_running().await,
                };
                match found {
                    Ok(Some(link)) => break link,
                    Ok(None) => {}
                    Err(error) => report(&error),
                }
            };
        }
        presence.send_modify(|presence| *presence = Ok(link.connection.clone()));
    }
}
