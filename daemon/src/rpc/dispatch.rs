//! From a line to its reply.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use cxagent_protocol::{Unsubscribe, code};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all, ready};
use jsonrpsee::core::server::helpers::prepare_error;
use jsonrpsee::core::server::{
    BatchResponseBuilder, BoundedSubscriptions, ConnectionId, Extensions, MethodCallback,
    MethodResponse, MethodSink, Methods, SubscriptionState,
};
use jsonrpsee::core::traits::IdProvider;
use jsonrpsee::types::{ErrorCode, Id, Notification, Params, Request, SubscriptionId};
use serde_json::value::RawValue;

use super::connection::Peer;
use super::routes::HARMLESS;
use super::table::{parse, wire_error};
use crate::service::{Error, Result};

const MAX_SUBSCRIPTIONS: u32 = 4096;
const MAX_BATCH: usize = 1000;

type Pending = BoxFuture<'static, Option<MethodResponse>>;

pub struct Dispatcher {
    methods: Methods,
    pub sink: MethodSink,
    peer: Arc<Peer>,
    id: ConnectionId,
    subscriptions: BoundedSubscriptions,
    subscription_ids: Counter,
}

#[derive(Debug, Default)]
struct Counter(AtomicU64);

impl IdProvider for Counter {
    fn next_id(&self) -> SubscriptionId<'static> {
        SubscriptionId::Num(self.0.fetch_add(1, Relaxed) + 1)
    }
}

impl Dispatcher {
    pub fn new(methods: Methods, sink: MethodSink, peer: Arc<Peer>) -> Self {
        static CONNECTIONS: AtomicUsize = AtomicUsize::new(0);
        let id = ConnectionId(CONNECTIONS.fetch_add(1, Relaxed));
        let subscriptions = BoundedSubscriptions::new(MAX_SUBSCRIPTIONS);
        Self { methods, sink, peer, id, subscriptions, subscription_ids: Counter::default() }
    }

    /// Starts the line's requests, in order. The future gives the reply, if one is due.
    pub fn line(&self, line: &[u8]) -> BoxFuture<'static, Option<Box<RawValue>>> {
        let reply = match line.trim_ascii() {
            [] => ready(None).boxed(),
            line @ [b'[', ..] => self.batch(line),
            line => self.message(line, false),
        };
        reply.map(|reply| reply.map(MethodResponse::into_json)).boxed()
    }

    pub fn too_long(&self) -> BoxFuture<'static, Option<Box<RawValue>>> {
        let error = Error::new(
            code::OVER_LIMIT,
            "the line is over the limit of 32 MiB; attach large files by their path",
        );
        ready(Some(MethodResponse::error(Id::Null, wire_error(error)).into_json())).boxed()
    }

    fn batch(&self, line: &[u8]) -> Pending {
        let messages = match serde_json::from_slice::<Vec<&RawValue>>(line) {
            Ok(messages) if (1..=MAX_BATCH).contains(&messages.len()) => messages,
            Ok(messages) if messages.is_empty() => return malformed(line),
            Ok(_) => {
                return refuse(
                    Id::Null,
                    Error::new(
                        code::OVER_LIMIT,
                        format!("a batch takes at most {MAX_BATCH} requests"),
                    ),
                );
            }
            Err(_) => return malformed(line),
        };
        let replies: Vec<_> =
            messages.iter().map(|message| self.message(message.get().as_bytes(), true)).collect();
        Box::pin(async move {
            let mut batch = BatchResponseBuilder::new_with_limit(usize::MAX);
            for reply in join_all(replies).await.into_iter().flatten() {
                if let Err(too_large) = batch.append(reply) {
                    return Some(too_large);
                }
            }
            (!batch.is_empty()).then(|| MethodResponse::from_batch(batch.finish()))
        })
    }

    fn message(&self, bytes: &[u8], is_in_batch: bool) -> Pending {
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
            return match self.start(id.clone(), &method, params.as_deref(), !is_in_batch) {
                Ok(reply) => reply,
                Err(error) => refuse(id, error),
            };
        }
        // A request whose id is of a type that can't be echoed must not pass for a notification.
        match serde_json::from_slice::<Notification<Option<&RawValue>>>(bytes) {
            Ok(note) if serde_json::from_slice::<Numbered>(bytes).is_err() => {
                let started = self.start(Id::Null, &note.method, note.params, false);
                started.unwrap_or_else(|_| ready(None).boxed()).map(|_| None).boxed()
            }
            _ => malformed(bytes),
        }
    }

    fn start(
        &self,
        id: Id<'static>,
        method: &str,
        params: Option<&RawValue>,
        may_subscribe: bool,
    ) -> Result<Pending> {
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
                ready(call(id.clone(), params, usize::MAX, extensions)).boxed()
            }
            Some(MethodCallback::Async(call)) => {
                call(id.clone(), params.into_owned(), self.id, usize::MAX, extensions)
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
                let state = SubscriptionState {
                    conn_id: self.id,
                    id_provider: &self.subscription_ids,
                    subscription_permit,
                };
                call(id.clone(), params, self.sink.clone(), state, extensions)
            }
            Some(MethodCallback::Unsubscription(call)) => {
                // jsonrpsee knows only the form `[1]`, which its own client sends.
                let subscription = params
                    .one()
                    .or_else(|_| parse::<Unsubscribe>(&params).map(|named| named.subscription))?;
                let positional = format!("[{subscription}]");
                ready(call(
                    id.clone(),
                    Params::new(Some(&positional)),
                    self.id,
                    usize::MAX,
                    extensions,
                ))
                .boxed()
            }
        };
        Ok(started(id, reply))
    }
}

/// Runs a handler up to its first wait, by when it has made its change.
fn started(id: Id<'static>, reply: BoxFuture<'static, MethodResponse>) -> Pending {
    let panicked =
        || MethodResponse::error(id, wire_error(Error::internal("the request panicked")));
    let mut reply = AssertUnwindSafe(reply)
        .catch_unwind()
        // A subscription has sent its own reply, ahead of its first event.
        .map(|reply| {
            Some(reply.unwrap_or_else(|_| panicked())).filter(|reply| !reply.is_subscription())
        })
        .boxed();
    match tokio::task::unconstrained(&mut reply).now_or_never() {
        Some(done) => ready(done).boxed(),
        None => reply,
    }
}

fn malformed(bytes: &[u8]) -> Pending {
    let (id, code) = prepare_error(bytes);
    let message = match code {
        ErrorCode::ParseError => "the line is not JSON in UTF-8; send one message on each line",
        _ => {
            r#"a request needs "jsonrpc": "2.0", a method, and an id that is a string or a whole number from 0"#
        }
    };
    refuse(id.into_owned(), Error::new(code.code(), message))
}

fn refuse(id: Id<'static>, error: Error) -> Pending {
    ready(Some(MethodResponse::error(id, wire_error(error)))).boxed()
}
