//! Streams of notifications.

use jsonrpsee::core::client::{
    self as rpc, SubscriptionClientT, SubscriptionCloseReason, SubscriptionKind,
};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::error::Error;
use super::transport::{Params, Transport};
use crate::{Event, Subscribe, SubscribeSession};

/// A session's events in order, each exactly once, however slowly they are read.
///
/// Memory stays bounded: a reader that falls behind is served again from the daemon's log.
#[derive(Debug)]
pub struct Events {
    session_id: String,
    position: u64,
    subscription: Subscription<Box<RawValue>>,
}

impl Events {
    pub(super) async fn start(
        transport: &Transport,
        session_id: String,
        after: u64,
    ) -> Result<Self, Error> {
        let request = SubscribeSession { session_id: session_id.clone(), after: Some(after) };
        let subscription = Subscription::start(transport, request).await?;
        Ok(Self { session_id, position: after, subscription })
    }

    /// Waits for the next event. Dropping the future loses none, so it is safe in `select!`.
    pub async fn next(&mut self) -> Result<Event, Error> {
        Ok(self.next_with_json().await?.0)
    }

    /// The same, along with the event as it was sent, which may hold more than these types know.
    pub async fn next_with_json(&mut self) -> Result<(Event, Box<RawValue>), Error> {
        loop {
            match self.subscription.receive().await {
                Ok(json) => {
                    let event: Event =
                        serde_json::from_str(json.get()).map_err(Error::malformed)?;
                    if event.seq.checked_sub(1) == Some(self.position) {
                        self.position = event.seq;
                        return Ok((event, json));
                    }
                    if !self.subscription.has_lagged() {
                        let seq = event.seq;
                        let position = self.position;
                        return Err(Error::Malformed(format!("event {seq} follows {position}")));
                    }
                }
                Err(Error::Lagged) => {}
                Err(error) => return Err(error),
            }
            let transport = &self.subscription.transport;
            *self = Self::start(transport, self.session_id.clone(), self.position).await?;
        }
    }

    /// Whether a restart has ended the connection.
    pub fn has_handed_over(&self) -> bool {
        self.subscription.transport.has_handed_over()
    }

    /// The session's whole id.
    pub fn session_id(&self) -> &str {
        &self.session_id
    }

    /// The `seq` of the last event that was returned: where to go on after a lost connection.
    pub fn position(&self) -> u64 {
        self.position
    }
}

/// The notifications of one subscription. Dropping it unsubscribes.
#[derive(Debug)]
pub struct Subscription<Item> {
    items: rpc::Subscription<Item>,
    transport: Transport,
}

impl<Item: DeserializeOwned> Subscription<Item> {
    pub(super) async fn start<S: Subscribe>(
        transport: &Transport,
        request: S,
    ) -> Result<Self, Error> {
        let params = Params::new(S::METHOD, &request)?;
        let subscribed = transport.client.subscribe(S::METHOD, params, S::UNSUBSCRIBE).await;
        let items = subscribed.map_err(Error::from_transport)?;
        Ok(Self { items, transport: transport.clone() })
    }

    /// Waits for the next notification. It is safe in `select!`.
    ///
    /// A subscription only ends with an error: the daemon's, a lost connection or [`Error::Lagged`].
    pub async fn next(&mut self) -> Result<Item, Error> {
        let item = self.receive().await?;
        // Once a notification was dropped, any that still waits may be one from after the gap.
        if self.has_lagged() { Err(Error::Lagged) } else { Ok(item) }
    }

    async fn receive(&mut self) -> Result<Item, Error> {
        match self.items.next().await {
            Some(item) => item.map_err(Error::malformed),
            None => Err(self.why_ended()),
        }
    }

    fn why_ended(&self) -> Error {
        match self.items.kind() {
            SubscriptionKind::Subscription(id)
                if let Some(error) = self.transport.subscription_errors.take(id) =>
            {
                Error::Rpc(error)
            }
            _ if self.has_lagged() => Error::Lagged,
            _ => Error::Disconnected,
        }
    }

    fn has_lagged(&self) -> bool {
        matches!(self.items.close_reason(), Some(SubscriptionCloseReason::Lagged))
    }
}
