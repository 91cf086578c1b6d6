//! Carries jsonrpsee's messages over a byte stream, one a line.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jsonrpsee::core::client::{
    Client, ClientBuilder, ReceivedMessage, TransportReceiverT, TransportSenderT,
};
use jsonrpsee::core::traits::ToRpcParams;
use jsonrpsee::types::response::SubscriptionError;
use jsonrpsee::types::{Notification, SubscriptionId};
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

use super::error::{Error, RpcError};
use crate::{HANDED_OVER, MAX_LINE_BYTES};

/// Room for what a request holds besides its method and parameters.
const ENVELOPE_BYTES: usize = 80;

/// jsonrpsee insists on a time limit for calls, and adds it to the clock, so it can't be the maximum.
const NO_TIME_LIMIT: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// How many notifications may wait for the reader of one subscription.
pub(super) const BACKLOG: usize = 8192;

/// A JSON-RPC client on a pair of streams. A connection shares it with its subscriptions.
#[derive(Clone, Debug)]
pub(super) struct Transport {
    pub(super) client: Arc<Client>,
    pub(super) subscription_errors: SubscriptionErrors,
    has_handed_over: Arc<AtomicBool>,
}

impl Transport {
    pub(super) fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        let subscription_errors = SubscriptionErrors::default();
        let has_handed_over = Arc::<AtomicBool>::default();
        let reader = LineReader {
            reader: BufReader::with_capacity(64 * 1024, reader),
            subscription_errors: subscription_errors.clone(),
            has_handed_over: has_handed_over.clone(),
        };
        let client = ClientBuilder::default()
            .request_timeout(NO_TIME_LIMIT)
            .max_buffer_capacity_per_subscription(BACKLOG)
            .build_with_tokio(LineWriter(writer), reader);
        Self { client: Arc::new(client), subscription_errors, has_handed_over }
    }

    pub(super) fn has_handed_over(&self) -> bool {
        self.has_handed_over.load(Ordering::SeqCst)
    }
}

/// Parameters that are known to fit in a line.
///
/// The daemon's refusal of a longer line can't name its request, and would end the connection.
pub(super) struct Params(Box<RawValue>);

impl Params {
    pub(super) fn new(method: &str, params: &impl Serialize) -> Result<Self, Error> {
        let json = serde_json::value::to_raw_value(params).map_err(Error::malformed)?;
        let bytes = ENVELOPE_BYTES + method.len() + json.get().len();
        if bytes > MAX_LINE_BYTES { Err(Error::TooLarge { bytes }) } else { Ok(Self(json)) }
    }
}

impl ToRpcParams for Params {
    fn to_rpc_params(self) -> serde_json::Result<Option<Box<RawValue>>> {
        Ok(Some(self.0))
    }
}

struct LineWriter<W>(W);

impl<W: AsyncWrite + Send + Unpin + 'static> TransportSenderT for LineWriter<W> {
    type Error = io::Error;

    async fn send(&mut self, mut message: String) -> io::Result<()> {
        message.push('\n');
        self.0.write_all(message.as_bytes()).await?;
        self.0.flush().await
    }
}

struct LineReader<R> {
    reader: BufReader<R>,
    subscription_errors: SubscriptionErrors,
    has_handed_over: Arc<AtomicBool>,
}

impl<R: AsyncRead + Send + Unpin + 'static> TransportReceiverT for LineReader<R> {
    type Error = io::Error;

    async fn receive(&mut self) -> io::Result<ReceivedMessage> {
        // Buffered lines never make this task wait, so it would starve the subscriptions' readers.
        tokio::task::coop::consume_budget().await;
        let mut line = String::new();
        self.reader.read_line(&mut line).await?;
        if !line.ends_with('\n') {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.subscription_errors.record(&line);
        if line.contains(HANDED_OVER)
            && let Ok(message) = serde_json::from_str::<Notification<IgnoredAny>>(&line)
            && message.method == HANDED_OVER
        {
            self.has_handed_over.store(true, Ordering::SeqCst);
        }
        Ok(ReceivedMessage::Text(line))
    }
}

/// The errors with which the daemon ended subscriptions. jsonrpsee reads them and throws them away.
#[derive(Clone, Debug, Default)]
pub(super) struct SubscriptionErrors(Arc<Mutex<HashMap<SubscriptionId<'static>, RpcError>>>);

impl SubscriptionErrors {
    fn record(&self, line: &str) {
        // The search spares nearly all lines a second parse.
        if line.contains(r#""error""#)
            && let Ok(message) = serde_json::from_str::<SubscriptionError<RpcError>>(line)
        {
            self.errors().insert(message.params.subscription.into_owned(), message.params.error);
        }
    }

    pub(super) fn take(&self, subscription: &SubscriptionId<'static>) -> Option<RpcError> {
        self.errors().remove(subscription)
    }

    fn errors(&self) -> MutexGuard<'_, HashMap<SubscriptionId<'static>, RpcError>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
