//! What ends a turn early.

use cxagent_protocol::{ErrorKind, TurnError, code};
use cxagent_provider::{Failure, ProviderError};

use crate::session;
use crate::session::TurnOutcome;

#[derive(Debug)]
pub enum TurnAbort {
    /// The turn was cancelled, the daemon is stopping, or the time budget is spent.
    Stopped,
    Failed(TurnError),
}

impl TurnAbort {
    pub fn failed(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::Failed(TurnError { kind, message: message.into() })
    }

    pub(super) fn is(&self, kind: ErrorKind) -> bool {
        matches!(self, Self::Failed(error) if error.kind == kind)
    }
}

impl From<TurnAbort> for TurnOutcome {
    fn from(abort: TurnAbort) -> Self {
        match abort {
            TurnAbort::Stopped => Self::Cancelled,
            TurnAbort::Failed(error) => Self::Failed(error),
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
        };
        Self::failed(kind, error.message)
    }
}
