//! What ends a turn early.

use cxagent_protocol::{ErrorKind, Limit, TurnError, code};
use cxagent_provider::{Failure, Outage, ProviderError};

use crate::session;
use crate::session::TurnOutcome;

#[derive(Debug)]
pub enum TurnAbort {
    /// The turn was cancelled, the daemon is stopping, or the time budget is spent.
    Stopped,
    Failed(TurnError),
    /// The provider is down or out of quota. The turn fails unless a fallback takes over.
    Unavailable(TurnError, Outage),
    /// A cap on cost leaves no room for the next request.
    OverCost,
    /// The provider refused an image or a call. The turn fails only if nothing mends that.
    Mendable {
        failure: Failure,
        cause: String,
        error: TurnError,
    },
}

impl TurnAbort {
    pub fn failed(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::Failed(TurnError { kind, message: message.into() })
    }

    /// Says what happened, for work that goes on without the model's reply.
    pub fn into_message(self) -> String {
        match self {
            Self::Stopped => "The turn was stopped.".into(),
            Self::Failed(error) | Self::Unavailable(error, _) | Self::Mendable { error, .. } => {
                error.message
            }
            Self::OverCost => "The cap on cost is reached.".into(),
        }
    }

    pub(super) fn is(&self, kind: ErrorKind) -> bool {
        matches!(self, Self::Failed(error) if error.kind == kind)
    }
}

impl From<TurnAbort> for TurnOutcome {
    fn from(abort: TurnAbort) -> Self {
        match abort {
            TurnAbort::Stopped => Self::Cancelled,
            TurnAbort::Failed(error)
            | TurnAbort::Unavailable(error, _)
            | TurnAbort::Mendable { error, .. } => Self::Failed(error),
            TurnAbort::OverCost => Self::Capped(Limit::Cost),
        }
    }
}

impl From<session::Error> for TurnAbort {
    fn from(error: session::Error) -> Self {
        let kind = match error.code {
            code::STORAGE => ErrorKind::Storage,
            code::INTERNAL => ErrorKind::Internal,
            _ => ErrorKind::Config,
        };
        Self::failed(kind, error.message)
    }
}

impl From<ProviderError> for TurnAbort {
    fn from(error: ProviderError) -> Self {
        let kind = match error.kind {
            Failure::Auth => ErrorKind::Auth,
            Failure::Quota => ErrorKind::Quota,
            Failure::Overflow => ErrorKind::Context,
            Failure::Config => ErrorKind::Config,
            Failure::Rejected | Failure::Transient => ErrorKind::Provider,
            failure @ (Failure::BadImage | Failure::TooManyImages | Failure::BadCall) => {
                let ProviderError { message, cause, .. } = error;
                let error = TurnError { kind: ErrorKind::Provider, message };
                return Self::Mendable { failure, cause, error };
            }
        };
        match error.outage {
            Some(outage) => Self::Unavailable(TurnError { kind, message: error.message }, outage),
            None => Self::failed(kind, error.message),
        }
    }
}
