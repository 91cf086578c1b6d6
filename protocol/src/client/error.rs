//! What can go wrong on a connection.

use std::path::PathBuf;
use std::{fmt, io};

use jsonrpsee::core::ClientError;
use serde::Deserialize;
use serde_json::Value;

use crate::MAX_LINE_BYTES;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The daemon refused a call, or ended a subscription.
    #[error(transparent)]
    Rpc(RpcError),

    #[error("can't connect to {}", socket.display())]
    #[non_exhaustive]
    Connect { socket: PathBuf, source: io::Error },

    #[error("another user (uid {uid}) listens on {}; use a socket of your own", socket.display())]
    #[non_exhaustive]
    ForeignListener { socket: PathBuf, uid: u32 },

    /// A call that was under way may or may not have taken effect.
    #[error("the connection to the daemon was lost")]
    Disconnected,

    /// Nothing was sent, and the connection still works.
    #[error("the request has {bytes} bytes, and the limit is {} MiB; send less", MAX_LINE_BYTES >> 20)]
    #[non_exhaustive]
    TooLarge { bytes: usize },

    /// A [`Subscription`](super::Subscription) was read too slowly, and has ended.
    #[error("notifications were lost because they were read too slowly; subscribe again")]
    Lagged,

    /// A request can't be written as JSON, or the daemon's message is not what was expected.
    #[error("bad message: {0}")]
    Malformed(String),
}

/// An error object of JSON-RPC.
#[derive(Clone, Debug, PartialEq, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub struct RpcError {
    /// A standard code, or one of [`code`](crate::code).
    pub code: i32,
    /// The cause and the fix.
    pub message: String,
    pub data: Option<Value>,
}

impl Error {
    /// The JSON-RPC code, if the error is the daemon's answer.
    pub fn code(&self) -> Option<i32> {
        match self {
            Self::Rpc(error) => Some(error.code),
            _ => None,
        }
    }

    pub(super) fn malformed(cause: impl fmt::Display) -> Self {
        Self::Malformed(cause.to_string())
    }

    /// This conversion is not a `From`, which would make jsonrpsee's type part of the public API.
    pub(super) fn from_transport(error: ClientError) -> Self {
        match error {
            ClientError::Call(error) => Self::Rpc(RpcError {
                code: error.code(),
                message: error.message().into(),
                data: error.data().and_then(|data| serde_json::from_str(data.get()).ok()),
            }),
            ClientError::RestartNeeded(cause) if !matches!(*cause, ClientError::Transport(_)) => {
                Self::malformed(cause)
            }
            // `Custom` is what a call gets when it notices the loss before its reason is recorded.
            ClientError::RestartNeeded(_) | ClientError::Custom(_) => Self::Disconnected,
            other => Self::malformed(other),
        }
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.data {
            // The standard errors have a fixed message, and their cause in `data`.
            Some(Value::String(cause)) => write!(formatter, "{}: {cause}", self.message),
            _ => formatter.write_str(&self.message),
        }
    }
}
