//! Registers handlers with jsonrpsee under the names and types that the protocol gives them.

use std::sync::Arc;

use cxagent_core::session::{Error, Result};
use cxagent_os::requester;
use cxagent_protocol::{Initialize, Initialized, Request, Subscribe};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt};
use jsonrpsee::core::server::{Extensions, Methods, RpcModule, SubscriptionSink};
use jsonrpsee::core::{RegisterMethodError, SubscriptionError};
use jsonrpsee::types::{ErrorObject, ErrorObjectOwned, Params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use tokio::task::unconstrained;
use tokio_util::sync::CancellationToken;

use crate::daemon::Daemon;
use crate::peer::Peer;

pub type Registered = Result<(), RegisterMethodError>;

type Running = BoxFuture<'static, Result<Box<RawValue>>>;
type Start = dyn Fn(Arc<Daemon>, &Params, Arc<Peer>) -> Result<Running> + Send + Sync;

pub struct Table {
    module: RpcModule<Daemon>,
    /// Ends every subscription when it fires.
    closing: CancellationToken,
}

impl Table {
    pub fn new(daemon: Arc<Daemon>, closing: CancellationToken) -> Self {
        Self { module: RpcModule::from_arc(daemon), closing }
    }

    pub fn into_methods(self) -> Methods {
        self.module.into()
    }

    /// Adds an ordinary method. It runs to its end even if the client leaves.
    pub fn method<R: Request, F>(&mut self, handler: fn(Arc<Daemon>, R) -> F) -> Registered
    where
        F: Future<Output = Result<R::Reply>> + Send + 'static,
    {
        self.register(move |daemon, request, _| handler(daemon, request))
    }

    /// Adds a method that needs to know its client.
    pub fn method_with_peer<R: Request, F>(
        &mut self,
        handler: fn(Arc<Daemon>, R, Arc<Peer>) -> F,
    ) -> Registered
    where
        F: Future<Output = Result<R::Reply>> + Send + 'static,
    {
        self.register(handler)
    }

    /// Adds a method that can take minutes or more, and so ends when its client leaves.
    pub fn method_while_connected<R: Request, F>(
        &mut self,
        handler: fn(Arc<Daemon>, R) -> F,
    ) -> Registered
    where
        F: Future<Output = Result<R::Reply>> + Send + 'static,
    {
        self.register(move |daemon, request, peer| async move {
            match peer.gone.run_until_cancelled(handler(daemon, request)).await {
                Some(reply) => reply,
                None => Err(Error::invalid("the client has left")),
            }
        })
    }

    /// Adds a method that passes stored JSON on unparsed. Its reply has the JSON form of `R::Reply`.
    pub fn method_with_raw_reply<R: Request, Reply: Serialize, F>(
        &mut self,
        handler: fn(Arc<Daemon>, R) -> F,
    ) -> Registered
    where
        F: Future<Output = Result<Reply>> + Send + 'static,
    {
        self.register(move |daemon, request, _| handler(daemon, request))
    }

    /// Adds `initialize`, whose handler gets the names of all methods that were added before it.
    pub fn initialize(
        &mut self,
        handler: fn(Initialize, &Peer, Vec<String>) -> Result<Initialized>,
    ) -> Registered {
        let mut names: Vec<String> = self.module.method_names().map(String::from).collect();
        names.push(Initialize::METHOD.to_owned());
        names.sort_unstable();
        self.register(move |_, request, peer| {
            std::future::ready(handler(request, &peer, names.clone()))
        })
    }

    fn register<R: Request, Reply: Serialize, F>(
        &mut self,
        handler: impl Fn(Arc<Daemon>, R, Arc<Peer>) -> F + Send + Sync + 'static,
    ) -> Registered
    where
        F: Future<Output = Result<Reply>> + Send + 'static,
    {
        let start = move |daemon, params: &Params, peer| -> Result<Running> {
            let reply = handler(daemon, parse(params)?, peer);
            Ok(Box::pin(reply.map(|reply| to_raw_value(&reply?).map_err(Error::internal))))
        };
        self.register_by_name(R::METHOD, Arc::new(start))
    }

    /// This is not generic, so the program has one copy of it rather than one for each method.
    fn register_by_name(&mut self, name: &'static str, start: Arc<Start>) -> Registered {
        self.module.register_async_method(name, move |params, daemon, extensions| {
            let started = peer_of(&extensions).and_then(|peer| {
                let running = start(daemon, &params, peer.clone())?;
                Ok(requester::serve(peer.env.clone(), peer.client.clone().serve(running)))
            });
            async move { started.map_err(wire_error)?.await.map_err(wire_error) }
        })?;
        Ok(())
    }

    /// Adds a subscription. `open` returns the notifications in pages. An error is the last of them.
    pub fn subscription<S: Subscribe, Pages>(
        &mut self,
        open: impl Fn(Arc<Daemon>, S, Arc<Peer>) -> Result<Pages> + Clone + Send + Sync + 'static,
    ) -> Registered
    where
        Pages: Stream<Item = Result<Vec<Box<RawValue>>>> + Send + 'static,
    {
        let closing = self.closing.clone();
        self.module.register_subscription(
            S::METHOD,
            S::NOTIFICATION,
            S::UNSUBSCRIBE,
            move |params, pending, daemon, extensions| {
                let pages =
                    parse(&params).and_then(|request| open(daemon, request, peer_of(&extensions)?));
                let closing = closing.clone();
                async move {
                    let pages = match pages {
                        Ok(pages) => pages,
                        Err(error) => {
                            pending.reject(wire_error(error)).await;
                            return Ok(());
                        }
                    };
                    let Ok(sink) = pending.accept().await else { return Ok(()) };
                    let Err(error) = forward(pages, &sink, &closing).await else { return Ok(()) };
                    Err(SubscriptionError::from_json(to_raw_value(&wire_error(error))?))
                }
            },
        )?;
        Ok(())
    }
}

fn peer_of(extensions: &Extensions) -> Result<Arc<Peer>> {
    extensions.get().cloned().ok_or_else(|| Error::internal("no peer"))
}

async fn forward(
    pages: impl Stream<Item = Result<Vec<Box<RawValue>>>>,
    sink: &SubscriptionSink,
    closing: &CancellationToken,
) -> Result<()> {
    let mut pages = std::pin::pin!(pages);
    loop {
        let page = tokio::select! {
            // What is committed goes out before the daemon hangs up.
            biased;
            Some(page) = pages.next() => page?,
            () = sink.closed() => return Ok(()),
            // A last commit may have come between the look at the pages and this one.
            () = closing.cancelled() => match unconstrained(pages.next()).now_or_never() {
                Some(Some(page)) => page?,
                _ => return Ok(()),
            },
        };
        for item in page {
            if sink.send(item).await.is_err() {
                return Ok(());
            }
        }
    }
}

/// Reads the one object that every method takes. It may be left out when nothing is required.
pub fn parse<T: DeserializeOwned>(params: &Params) -> Result<T> {
    let text = match params.as_str().map(str::trim) {
        None | Some("null" | "[]") => "{}",
        Some(text) if text.starts_with('{') => text,
        Some(_) => return Err(Error::invalid("params must be one object")),
    };
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))
        .map_err(|error| Error::invalid(format!("invalid params: {:.1000}", error.to_string())))
}

pub fn wire_error(Error { code, message, data }: Error) -> ErrorObjectOwned {
    ErrorObject::owned(code, message, data)
}
