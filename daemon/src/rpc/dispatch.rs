//! From a line to its reply.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{Unsubscribe, code};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all, ready};
use jsonrpsee::core::server::helpers::prepare_error;
use jsonrpsee::core::server::{
    BoundedSubscriptions, ConnectionId, Extensions, MethodCallback, MethodResponse, MethodSink,
    Methods, SubscriptionState,
};
use jsonrpsee::core::traits::IdProvider;
use jsonrpsee::types::{ErrorCode, Id, Notification, Params, Request, SubscriptionId};
use serde_json::value::RawValue;
use tokio::sync::Semaphore;

use super::batch::{MAX_REQUESTS, Room};
use super::lanes::{Lanes, Place};
use super::method_groups::{BULKY, HARMLESS};
use super::table::{parse, wire_error};
use super::{Server, batch};
use crate::order::{Stage, with_stage};
use crate::peer::Peer;

const MAX_SUBSCRIPTIONS: u32 = 4096;

/// It gives a reply, if one is due.
pub type Pending = BoxFuture<'static, Option<MethodResponse>>;

/// What has come of a line or a request so far.
pub enum Outcome {
    Done(Option<MethodResponse>),
    Pending(Pending),
    /// It only reads, and need not go on until its reply can be sent.
    Bulky(Pending),
}

pub struct Dispatcher {
    methods: Methods,
    sink: MethodSink,
    peer: Arc<Peer>,
    id: ConnectionId,
    subscriptions: BoundedSubscriptions,
    subscription_ids: Arc<Counter>,
    lanes: Lanes,
    batch_bytes: Arc<Semaphore>,
}

#[derive(Debug, Default)]
struct Counter(AtomicU64);

impl IdProvider for Counter {
    fn next_id(&self) -> SubscriptionId<'static> {
        SubscriptionId::Num(self.0.fetch_add(1, Relaxed) + 1)
    }
}

impl Outcome {
    fn map(
        self,
        change: impl FnOnce(MethodResponse) -> Option<MethodResponse> + Send + 'static,
    ) -> Self {
        match self {
            Self::Done(reply) => Self::Done(reply.and_then(change)),
            Self::Pending(reply) => Self::Pending(reply.map(|reply| change(reply?)).boxed()),
            Self::Bulky(reply) => Self::Bulky(reply.map(|reply| change(reply?)).boxed()),
        }
    }
}

impl Dispatcher {
    pub fn new(server: &Server, sink: MethodSink, peer: Arc<Peer>) -> Self {
        static CONNECTIONS: AtomicUsize = AtomicUsize::new(0);
        Self {
            methods: server.methods.clone(),
            sink,
            peer,
            id: ConnectionId(CONNECTIONS.fetch_add(1, Relaxed)),
            subscriptions: BoundedSubscriptions::new(MAX_SUBSCRIPTIONS),
            subscription_ids: Arc::default(),
            lanes: Lanes::new(server.daemon.clone()),
            batch_bytes: Arc::new(Semaphore::new(batch::CONNECTION_BYTES)),
        }
    }

    /// Starts the line's requests, in order.
    pub fn line(&self, line: &[u8]) -> Outcome {
        match line.trim_ascii() {
            [] => Outcome::Done(None),
            line @ [b'[', ..] => self.batch(line),
            line => self.message(line, None),
        }
    }

    pub fn too_long(&self) -> Outcome {
        let message = "the line is over the limit of 32 MiB; attach large files by their path";
        refuse(Id::Null, Error::new(code::OVER_LIMIT, message))
    }

    fn batch(&self, line: &[u8]) -> Outcome {
        let messages = match serde_json::from_slice::<Vec<&RawValue>>(line) {
            Ok(messages) if (1..=MAX_REQUESTS).contains(&messages.len()) => messages,
            Ok(messages) if messages.is_empty() => return malformed(line),
            Ok(_) => {
                let message = format!("a batch takes at most {MAX_REQUESTS} requests");
                return refuse(Id::Null, Error::new(code::OVER_LIMIT, message));
            }
            Err(_) => return malformed(line),
        };
        let room = Room::new(self.batch_bytes.clone());
        let mut replies = Vec::new();
        let mut is_done = true;
        for message in messages {
            match self.message(message.get().as_bytes(), Some(&room)) {
                Outcome::Done(reply) => replies.push(ready(reply).boxed()),
                Outcome::Pending(reply) | Outcome::Bulky(reply) => {
                    is_done = false;
                    replies.push(reply);
                }
            }
        }
        if is_done {
            let replies = replies.into_iter().filter_map(FutureExt::now_or_never);
            return Outcome::Done(room.close(replies.collect()));
        }
        Outcome::Pending(join_all(replies).map(|replies| room.close(replies)).boxed())
    }

    /// `batch` is the room of the batch that the message is in.
    fn message(&self, bytes: &[u8], batch: Option<&Arc<Room>>) -> Outcome {
        #[derive(serde::Deserialize)]
        struct Numbered {
            #[serde(rename = "id")]
            _id: serde::de::IgnoredAny,
        }
        if !bytes.starts_with(b"{") {
            return malformed(bytes);
        }
        if let Ok(Request { id, method, params, .. }) = serde_json::from_slice(bytes) {
            let id = id.into_owned();
            if batch.is_some_and(|room| room.is_full()) && BULKY.contains(&&*method) {
                let message = "the batch has no room for more replies; send fewer requests at once";
                return refuse(id, Error::new(code::OVER_LIMIT, message));
            }
            let outcome = match self.call(id.clone(), &method, params.as_deref(), batch.is_none()) {
                Ok(reply) => self.start(id.clone(), &method, params.as_deref(), reply),
                Err(error) => return refuse(id, error),
            };
            return match batch.cloned() {
                Some(room) => outcome.map(move |reply| Some(room.admit(id, reply))),
                None => outcome,
            };
        }
        // A request whose id is of a type that can't be echoed must not pass for a notification.
        match serde_json::from_slice::<Notification<Option<&RawValue>>>(bytes) {
            Ok(note) if serde_json::from_slice::<Numbered>(bytes).is_err() => {
                match self.call(Id::Null, &note.method, note.params, false) {
                    Ok(reply) => {
                        self.start(Id::Null, &note.method, note.params, reply).map(|_| None)
                    }
                    Err(_) => Outcome::Done(None),
                }
            }
            _ => malformed(bytes),
        }
    }

    /// Runs a handler up to its first wait, unless an earlier request for its session must go first.
    fn start(
        &self,
        id: Id<'static>,
        method: &str,
        params: Option<&RawValue>,
        reply: BoxFuture<'static, MethodResponse>,
    ) -> Outcome {
        let mut reply = guarded(id, reply);
        let ahead = self.lanes.ahead_of(method, params);
        let mut stage = Stage::Preparing;
        if ahead.iter().all(|signal| signal.is_cancelled()) {
            match with_stage(|| tokio::task::unconstrained(&mut reply).now_or_never()) {
                (Some(done), _) => return Outcome::Done(done),
                (None, reached) => stage = reached,
            }
        }
        if stage != Stage::Settled {
            let place = self.lanes.join(method, params);
            reply = Box::pin(async move {
                for signal in ahead {
                    signal.cancelled().await;
                }
                run_in(place, reply).await
            });
        }
        if BULKY.contains(&method) { Outcome::Bulky(reply) } else { Outcome::Pending(reply) }
    }

    /// The handler of a request. One that takes a session does nothing until it is polled.
    fn call(
        &self,
        id: Id<'static>,
        method: &str,
        params: Option<&RawValue>,
        may_subscribe: bool,
    ) -> Result<BoxFuture<'static, MethodResponse>> {
        self.peer.admission.clone()?;
        if self.peer.is_agent && !HARMLESS.contains(&method) {
            let message = format!(
                "a command that an agent runs may not call {method:.100}; run it from your own terminal"
            );
            return Err(Error::new(code::FORBIDDEN, message));
        }
        let params = Params::new(params.map(RawValue::get));
        let mut extensions = Extensions::new();
        extensions.insert(self.peer.clone());
        let reply = match self.methods.method(method) {
            None => {
                let message = format!("there is no method {method:.100}; rpc.discover lists them");
                return Err(Error::new(ErrorCode::MethodNotFound.code(), message));
            }
            Some(MethodCallback::Sync(call)) => {
                ready(call(id, params, usize::MAX, extensions)).boxed()
            }
            Some(MethodCallback::Async(call)) => {
                call(id, params.into_owned(), self.id, usize::MAX, extensions)
            }
            Some(MethodCallback::Subscription(_)) if !may_subscribe => {
                return Err(Error::new(
                    ErrorCode::InvalidRequest.code(),
                    "send a subscribe request on a line of its own",
                ));
            }
            Some(MethodCallback::Subscription(call)) => {
                let over = || {
                    Error::new(
                        code::OVER_LIMIT,
                        format!("a connection takes at most {MAX_SUBSCRIPTIONS} subscriptions"),
                    )
                };
                let subscription_permit = self.subscriptions.acquire().ok_or_else(over)?;
                let call = call.clone();
                let params = params.into_owned();
                let sink = self.sink.clone();
                let conn_id = self.id;
                let ids = self.subscription_ids.clone();
                Box::pin(async move {
                    let state =
                        SubscriptionState { conn_id, id_provider: &*ids, subscription_permit };
                    call(id, params, sink, state, extensions).await
                })
            }
            Some(MethodCallback::Unsubscription(call)) => {
                // jsonrpsee knows only the form `[1]`, which its own client sends.
                let subscription = params
                    .one()
                    .or_else(|_| parse::<Unsubscribe>(&params).map(|named| named.subscription))?;
                let positional = format!("[{subscription}]");
                ready(call(id, Params::new(Some(&positional)), self.id, usize::MAX, extensions))
                    .boxed()
            }
        };
        Ok(reply)
    }
}

/// Turns a handler's panic into an error.
fn guarded(id: Id<'static>, reply: BoxFuture<'static, MethodResponse>) -> Pending {
    let panicked =
        || MethodResponse::error(id, wire_error(Error::internal("the request panicked")));
    AssertUnwindSafe(reply)
        .catch_unwind()
        // A subscription has sent its own reply, ahead of its first event.
        .map(|reply| {
            Some(reply.unwrap_or_else(|_| panicked())).filter(|reply| !reply.is_subscription())
        })
        .boxed()
}

/// Lets the later requests go as soon as the handler is far enough.
async fn run_in(place: Place, mut reply: Pending) -> Option<MethodResponse> {
    let mut stage = Stage::Preparing;
    poll_fn(|context| {
        let (outcome, reached) = with_stage(|| {
            if stage == Stage::Preparing {
                // A wait that tokio adds for fairness would pass for the handler's first.
                tokio::task::unconstrained(&mut reply).poll_unpin(context)
            } else {
                reply.poll_unpin(context)
            }
        });
        stage = reached;
        place.reach(stage);
        outcome
    })
    .await
}

fn malformed(bytes: &[u8]) -> Outcome {
    let (id, code) = prepare_error(bytes);
    let message = match code {
        ErrorCode::ParseError => "the line is not JSON in UTF-8; send one message on each line",
        _ => {
            r#"a request needs "jsonrpc": "2.0", a method, and an id that is a string or a whole number from 0"#
        }
    };
    refuse(id.into_owned(), Error::new(code.code(), message))
}

fn refuse(id: Id<'static>, error: Error) -> Outcome {
    Outcome::Done(Some(MethodResponse::error(id, wire_error(error))))
}
