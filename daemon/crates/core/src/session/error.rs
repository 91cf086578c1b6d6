//! Why a request about a session failed, or why its log refused an entry.

use std::fmt::Display;

use cxagent_protocol::code;
use serde_json::Value;

use crate::store::StoreError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The code is one of [`cxagent_protocol::code`].
    pub code: i32,
    /// The message names the cause and the fix.
    pub message: String,
    pub data: Option<Value>,
}

impl Error {
    pub fn new(code: i32, message: impl Display) -> Self {
        Self { code, message: message.to_string(), data: None }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(code::INVALID_PARAMS, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(code::NOT_FOUND, message)
    }

    pub fn config(message: impl Display) -> Self {
        Self::new(code::CONFIG, message)
    }

    /// Logs and reports a bug in the daemon, for which the caller is not to blame.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!("{cause}");
        Self::new(code::INTERNAL, format!("internal error: {cause}. This is a bug in cxagent"))
    }

    pub fn with_data(self, data: Value) -> Self {
        Self { data: Some(data), ..self }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::new(code::STORAGE, error.to_string())
    }
}

/// Why an entry can't come next in a log. The refused entry has not changed the state.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidEntry(pub &'static str);
