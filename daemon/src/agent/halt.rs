//! What ends a turn early.

use cxagent_protocol::{ErrorKind, TurnError, build, code};

use crate::provider::{Failure, ProviderError};
use crate::session::{self, Ending};

#[derive(Debug)]
pub enum Halt {
    /// By a cancel, by the daemon's end, or by the time budget.
    Stopped,
    Failed(TurnError),
}

impl Halt {
    pub fn failed(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::Failed(build!(TurnError { kind, message: message.into() }))
    }

    pub(super) fn is(&self, kind: ErrorKind) -> bool {
        matches!(self, Self::Failed(error) if error.kind == kind)
    }
}

impl From<Halt> for Ending {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Stopped => Self::Cancelled,
            Halt::Failed(error) => Self::Failed(error),
        }
    }
}

impl From<session::Error> for Halt {
    fn from(error: session::Error) -> Self {
        let kind = match error.code {
            code::STORAGE => ErrorKind::Storage,
            code::INTERNAL => ErrorKind::Internal,
            _ => ErrorKind::Config,
        };
        Self::failed(kind, error.message)
    }
}

impl From<ProviderError> for Halt {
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
