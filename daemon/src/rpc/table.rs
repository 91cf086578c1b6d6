//! Registers handlers with jsonrpsee under the names and types that the protocol gives them.

use std::sync::Arc;

use cxagent_core::session::{Error, Result};
use cxagent_os::requester;
use cxagent_protocol::{Request, Subscribe};
use futures_util::{Stream, StreamExt};
use jsonrpsee::core::server::{RpcModule, SubscriptionSink};
use jsonrpsee::core::{RegisterMethodError, SubscriptionError};
use jsonrpsee::types::{ErrorObject, ErrorObjectOwned, Params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use tokio_util::sync::CancellationToken;

use super::connection::Peer;
use crate::daemon::Daemon;

type Registered = Result<(), RegisterMethodError>;

pub struct Table {
    pub module: RpcModule<Daemon>,
    pub closing: CancellationToken,
}

impl Table {
    pub fn call<R: Request, F>(
        &mut self,
        handle: impl Fn(Arc<Daemon>, R) -> F + Clone + Send + Sync + 'static,
    ) -> Registered
    where
        F: Future<Output = Result<R::Reply>> + Send,
    {
        self.call_with_peer(move |daemon, request, _| handle(daemon, request))
    }

    /// The reply may be of any type that has the JSON form of `R::Reply`.
    pub fn call_with_peer<R: Request, Reply: Serialize, F>(
        &mut self,
        handle: impl Fn(Arc<Daemon>, R, Arc<Peer>) -> F + Clone + Send + Sync + 'static,
    ) -> Registered
    where
        F: Future<Output = Result<Reply>> + Send,
    {
        let registered =
            self.module.register_async_method(R::METHOD, move |params, daemon, extensions| {
                let peer = extensions
                    .get::<Arc<Peer>>()
                    .cloned()
                    .ok_or_else(|| Error::internal("no peer"));
                let reply = parse(&params).and_then(|request| {
                    let peer = peer?;
                    Ok(requester::serve(peer.env.clone(), handle(daemon, request, peer)))
                });
                async move {
                    let reply = async { to_raw_value(&reply?.await?).map_err(Error::internal) };
                    reply.await.map_err(wire_error)
                }
            });
        registered.map(drop)
    }

    /// `open` gives the notifications in pages. An error is the last of them.
    pub fn subscription<S: Subscribe, Pages>(
        &mut self,
        open: impl Fn(Arc<Daemon>, S) -> Result<Pages> + Clone + Send + Sync + 'static,
    ) -> Registered
    where
        Pages: Stream<Item = Result<Vec<Box<RawValue>>>> + Send + 'static,
    {
        let closing = self.closing.clone();
        let registered = self.module.register_subscription(
            S::METHOD,
            S::NOTIFICATION,
            S::UNSUBSCRIBE,
            move |params, pending, daemon, _| {
                let pages = parse(&params).and_then(|request| open(daemon, request));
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
        );
        registered.map(drop)
    }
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
            () = closing.cancelled() => return Ok(()),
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
