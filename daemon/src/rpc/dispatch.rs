//! Parses a line, and starts the handlers of its requests.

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

use super::batch_budget::{BatchBudget, CONNECTION_BYTES, MAX_REQUESTS};
use super::lanes::{Lanes, TicketGuard};
use super::method_groups::{ALLOWED_FOR_AGENTS, LARGE_REPLY, NOT_AWAITED_BY_RESTART};
use super::table::{parse, wire_error};
use crate::daemon::Daemon;
use crate::order::{Stage, with_stage};
use crate::peer::Peer;

const MAX_SUBSCRIPTIONS: u32 = 4096;

/// Each connection has one dispatcher.
pub struct Dispatcher {
    daemon: Arc<Daemon>,
    methods: Methods,
    sink: MethodSink,
    peer: Arc<Peer>,
    id: ConnectionId,
    subscriptions: BoundedSubscriptions,
    subscription_ids: Arc<SubscriptionIds>,
    lanes: Lanes,
    batch_bytes: Arc<Semaphore>,
}

/// This future gives a reply, unless none is due.
pub type Pending = BoxFuture<'static, Option<MethodResponse>>;

/// What has come of a line or a request so far.
pub enum Outcome {
    Done(Option<MethodResponse>),
    Pending(Pending),
    /// The request only reads, and need not go on until its reply can be sent.
    Large(Pending),
}

#[derive(Debug, Default)]
struct SubscriptionIds(AtomicU64);

impl IdProvider for SubscriptionIds {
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
            Self::Large(reply) => Self::Large(reply.map(|reply| change(reply?)).boxed()),
        }
    }
}

impl Dispatcher {
    pub fn new(daemon: Arc<Daemon>, methods: Methods, sink: MethodSink, peer: Arc<Peer>) -> Self {
        static CONNECTIONS: AtomicUsize = AtomicUsize::new(0);
        Self {
            daemon: daemon.clone(),
            methods,
            sink,
            peer,
            id: ConnectionId(CONNECTIONS.fetch_add(1, Relaxed)),
            subscriptions: BoundedSubscriptions::new(MAX_SUBSCRIPTIONS),
            subscription_ids: Arc::default(),
            lanes: Lanes::new(daemon),
            batch_bytes: Arc::new(Semaphore::new(CONNECTION_BYTES)),
        }
    }

    /// Starts the line's requests, in order.
    pub fn start_line(&self, line: &[u8]) -> Outcome {
        match line.trim_ascii() {
            [] => Outcome::Done(None),
            line @ [b'[', ..] => self.start_batch(line),
            line => self.start_message(line, None),
        }
    }

    pub fn refuse_long_line(&self) -> Outcome {
        let message = "the line is over the limit of 32 MiB; attach large files by their path";
        refuse(Id::Null, Error::new(code::OVER_LIMIT, message))
    }

    fn start_batch(&self, line: &[u8]) -> Outcome {
        let messages = match serde_json::from_slice::<Vec<&RawValue>>(line) {
            Ok(messages) if (1..=MAX_REQUESTS).contains(&messages.len()) => messages,
            Ok(messages) if messages.is_empty() => return malformed(line),
            Ok(_) => {
                let message = format!("a batch takes at most {MAX_REQUESTS} requests");
                return refuse(Id::Null, Error::new(code::OVER_LIMIT, message));
            }
            Err(_) => return malformed(line),
        };
        let budget = BatchBudget::new(self.batch_bytes.clone());
        let mut replies = Vec::new();
        let mut is_done = true;
        for message in messages {
            match self.start_message(message.get().as_bytes(), Some(&budget)) {
                Outcome::Done(reply) => replies.push(ready(reply).boxed()),
                Outcome::Pending(reply) | Outcome::Large(reply) => {
                    is_done = false;
                    replies.push(reply);
                }
            }
        }
        if is_done {
            let replies = replies.into_iter().filter_map(FutureExt::now_or_never);
            return Outcome::Done(budget.finish(replies.collect()));
        }
        Outcome::Pending(join_all(replies).map(|replies| budget.finish(replies)).boxed())
    }

    /// `batch` is the budget of the batch that the message is in.
    fn start_message(&self, bytes: &[u8], batch: Option<&Arc<BatchBudget>>) -> Outcome {
        #[derive(serde::Deserialize)]
        struct WithId {
            #[serde(rename = "id")]
            _id: serde::de::IgnoredAny,
        }
        if !bytes.starts_with(b"{") {
            return malformed(bytes);
        }
        if let Ok(Request { id, method, params, .. }) = serde_json::from_slice(bytes) {
            let id = id.into_owned();
            if batch.is_some_and(|budget| budget.is_full()) && LARGE_REPLY.contains(&&*method) {
                let message = "the batch has no room for more replies; send fewer requests at once";
                return refuse(id, Error::new(code::OVER_LIMIT, message));
            }
            let outcome =
                match self.handler(id.clone(), &method, params.as_deref(), batch.is_none()) {
                    Ok(reply) => self.start_handler(id.clone(), &method, params.as_deref(), reply),
                    Err(error) => return refuse(id, error),
                };
            return match batch.cloned() {
                Some(budget) => outcome.map(move |reply| Some(budget.admit(id, reply))),
                None => outcome,
            };
        }
        // A request whose id is of a type that can't be echoed must not pass for a notification.
        match serde_json::from_slice::<Notification<Option<&RawValue>>>(bytes) {
            Ok(notification) if serde_json::from_slice::<WithId>(bytes).is_err() => {
                match self.handler(Id::Null, &notification.method, notification.params, false) {
                    Ok(reply) => self
                        .start_handler(Id::Null, &notification.method, notification.params, reply)
                        .map(|_| None),
                    Err(_) => Outcome::Done(None),
                }
            }
            _ => malformed(bytes),
        }
    }

    /// Runs a handler up to its first wait, unless an earlier request for its session must go first.
    fn start_handler(
        &self,
        id: Id<'static>,
        method: &str,
        params: Option<&RawValue>,
        reply: BoxFuture<'static, MethodResponse>,
    ) -> Outcome {
        let mut reply = catch_panic(id, reply);
        let ahead = self.lanes.ahead_of(method, params);
        let mut stage = Stage::Preparing;
        if ahead.iter().all(|signal| signal.is_cancelled()) {
            match with_stage(|| tokio::task::unconstrained(&mut reply).now_or_never()) {
                (Some(done), _) => return Outcome::Done(done),
                (None, reached) => stage = reached,
            }
        }
        if stage != Stage::Settled {
            let ticket = self.lanes.join(method, params);
            reply = Box::pin(async move {
                for signal in ahead {
                    signal.cancelled().await;
                }
                run_in_lane(ticket, reply).await
            });
        }
        if LARGE_REPLY.contains(&method) {
            return Outcome::Large(reply);
        }
        if !NOT_AWAITED_BY_RESTART.contains(&method) {
            let hold = self.daemon.sessions.pause().hold_now();
            reply = reply.inspect(move |_| drop(hold)).boxed();
        }
        Outcome::Pending(reply)
    }

    /// Looks up the handler of a request. A handler that takes a session does nothing until it is polled.
    fn handler(
        &self,
        id: Id<'static>,
        method: &str,
        params: Option<&RawValue>,
        may_subscribe: bool,
    ) -> Result<BoxFuture<'static, MethodResponse>> {
        self.peer.admission.clone()?;
        if self.peer.is_agent && !ALLOWED_FOR_AGENTS.contains(&method) {
            let message = format!(
                "a command that an agent runs may not call {method:.100}; run it from your own terminal, \
                 and have a git hook skip it where CXAGENT is set"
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
                let Some(subscription_permit) = self.subscriptions.acquire() else {
                    let message =
                        format!("a connection takes at most {MAX_SUBSCRIPTIONS} subscriptions");
                    return Err(Error::new(code::OVER_LIMIT, message));
                };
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
                let subscription = match params.one() {
                    Ok(subscription) => subscription,
                    Err(_) => parse::<Unsubscribe>(&params)?.subscription,
                };
                let positional = format!("[{subscription}]");
                ready(call(id, Params::new(Some(&positional)), self.id, usize::MAX, extensions))
                    .boxed()
            }
        };
        Ok(reply)
    }
}

/// Turns a handler's panic into an error.
fn catch_panic(id: Id<'static>, reply: BoxFuture<'static, MethodResponse>) -> Pending {
    Box::pin(async move {
        match AssertUnwindSafe(reply).catch_unwind().await {
            // A subscription has sent its own reply, ahead of its first event.
            Ok(reply) if reply.is_subscription() => None,
            Ok(reply) => Some(reply),
            Err(_) => {
                let error = Error::internal("the request panicked");
                Some(MethodResponse::error(id, wire_error(error)))
            }
        }
    })
}

/// Lets the later requests go as soon as the handler is far enough.
async fn run_in_lane(ticket: TicketGuard, mut reply: Pending) -> Option<MethodResponse> {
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
        ticket.reach(stage);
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
