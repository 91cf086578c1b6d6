//! Makes calls on whichever daemon runs now, so that a restart is only a pause.

use cxagent_protocol::client::{Connection, Error, Events};
use cxagent_protocol::{Event, GetSession, Request, Session};
use serde_json::Value;
use serde_json::value::RawValue;

use super::client::{DaemonClient, explain_older_daemon};

impl DaemonClient {
    pub async fn call<R: Request + Clone>(&self, request: R) -> Result<R::Reply, Error> {
        self.across_restarts(move |connection| {
            let request = request.clone();
            async move { connection.call(request).await }
        })
        .await
        .map_err(explain_older_daemon)
    }

    pub async fn call_json(&self, method: &str, params: &Value) -> Result<Value, Error> {
        self.across_restarts(|connection| async move { connection.call_json(method, params).await })
            .await
    }

    pub async fn session(&self, name_or_id: &str) -> Result<Session, Error> {
        self.call(GetSession { session_id: name_or_id.into() }).await
    }

    /// Gives the next event, if need be from the next daemon. It is safe in `select!`.
    pub async fn next_event(&self, events: &mut Events) -> Result<(Event, Box<RawValue>), Error> {
        loop {
            match events.next_with_json().await {
                Err(Error::Disconnected) if events.has_handed_over() => {}
                received => return received,
            }
            let (id, after) = (events.session_id(), events.position());
            let subscribe = |it: Connection| async move { it.events(id, after).await };
            *events = self.across_restarts(subscribe).await?;
        }
    }

    /// The connection that the last call has used.
    pub fn newest_connection(&self) -> &Connection {
        self.successor.get().map_or(&self.connection, |next| next.newest_connection())
    }

    /// Makes an attempt again on each next daemon, until one that doesn't hand over has had it.
    pub async fn across_restarts<T, Attempt>(
        &self,
        attempt: impl Fn(Connection) -> Attempt,
    ) -> Result<T, Error>
    where
        Attempt: Future<Output = Result<T, Error>>,
    {
        let mut client = self;
        loop {
            match attempt(client.connection.clone()).await {
                Err(Error::Disconnected) if client.connection.has_handed_over() => {}
                result => return result,
            }
            let connect = || Box::pin(self.connect_to_successor());
            client = client.successor.get_or_try_init(connect).await?.as_ref();
        }
    }

    async fn connect_to_successor(&self) -> Result<Box<Self>, Error> {
        match self.daemon.connect_if_running().await {
            Ok(Some(client)) => Ok(Box::new(client)),
            Ok(None) | Err(_) => Err(Error::Disconnected),
        }
    }
}
