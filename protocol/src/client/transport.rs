//! Carries jsonrpsee's messages over a byte stream, one a line.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jsonrpsee::core::client::{ReceivedMessage, TransportReceiverT, TransportSenderT};
use jsonrpsee::core::traits::ToRpcParams;
use jsonrpsee::types::SubscriptionId;
use jsonrpsee::types::response::SubscriptionError;
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

use super::{Error, RpcError};
use crate::MAX_LINE_BYTES;

/// Room for what a request holds besides its method and parameters.
const ENVELOPE_BYTES: usize = 80;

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

pub(super) struct LineWriter<W>(pub(super) W);

impl<W: AsyncWrite + Send + Unpin + 'static> TransportSenderT for LineWriter<W> {
    type Error = io::Error;

    async fn send(&mut self, mut message: String) -> io::Result<()> {
        message.push('\n');
        self.0.write_all(message.as_bytes()).await?;
        self.0.flush().await
    }
}

pub(super) struct LineReader<R> {
    reader: BufReader<R>,
    farewells: Farewells,
}

impl<R: AsyncRead> LineReader<R> {
    pub(super) fn new(reader: R, farewells: Farewells) -> Self {
        Self { reader: BufReader::with_capacity(64 * 1024, reader), farewells }
    }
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
        self.farewells.note(&line);
        Ok(ReceivedMessage::Text(line))
    }
}

/// The errors with which the daemon ended subscriptions. jsonrpsee reads them and throws them away.
#[derive(Clone, Debug, Default)]
pub(super) struct Farewells(Arc<Mutex<HashMap<SubscriptionId<'static>, RpcError>>>);

impl Farewells {
    fn note(&self, line: &str) {
        // The search spares nearly all lines a second parse.
        if line.contains(r#""error""#)
            && let Ok(farewell) = serde_json::from_str::<SubscriptionError<RpcError>>(line)
        {
            self.errors().insert(farewell.params.subscription.into_owned(), farewell.params.error);
        }
    }

    pub(super) fn take(&self, subscription: &SubscriptionId<'static>) -> Option<RpcError> {
        self.errors().remove(subscription)
    }

    fn errors(&self) -> MutexGuard<'_, HashMap<SubscriptionId<'static>, RpcError>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
