//! Exit codes, and which error or outcome gives which.

use std::fmt::Display;

use cxagent_protocol::client::Error;
use cxagent_protocol::{ErrorKind, Outcome, TurnEnded, code};

pub const METHOD_NOT_FOUND: i32 = -32601;

/// Scripts depend on these numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    /// Bad usage, a bad config, or no such session.
    Usage = 2,
    /// Completed, but something was denied because nobody could be asked.
    Denied = 3,
    /// Capped, stuck, out of budget, or the check still fails.
    Unfinished = 4,
    NoDaemon = 5,
    TimedOut = 124,
    Cancelled = 130,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Failure {
    exit: Exit,
    message: String,
}

impl Exit {
    /// An error that ends the program with this code.
    pub fn because(self, message: impl Display) -> anyhow::Error {
        Failure { exit: self, message: format!("{message:#}") }.into()
    }

    pub fn of(error: &anyhow::Error) -> Self {
        if let Some(failure) = error.downcast_ref::<Failure>() {
            return failure.exit;
        }
        match error.downcast_ref::<Error>() {
            Some(Error::Connect { .. } | Error::ForeignListener { .. }) => Self::NoDaemon,
            Some(Error::TooLarge { .. }) => Self::Usage,
            Some(Error::Rpc(refusal)) => match refusal.code {
                METHOD_NOT_FOUND
                | code::INVALID_PARAMS
                | code::NOT_FOUND
                | code::AMBIGUOUS
                | code::CONFIG
                | code::OVER_LIMIT
                | code::SWITCHED_OFF
                | code::NAME_TAKEN => Self::Usage,
                _ => Self::Failed,
            },
            _ => Self::Failed,
        }
    }

    pub fn of_turn(ended: &TurnEnded) -> Self {
        let error_kind = ended.error.as_ref().map(|error| error.kind);
        match ended.outcome {
            Outcome::Completed if ended.denials.is_empty() => Self::Success,
            Outcome::Completed => Self::Denied,
            Outcome::Capped | Outcome::Stuck => Self::Unfinished,
            Outcome::Cancelled => Self::Cancelled,
            Outcome::Failed if error_kind == Some(ErrorKind::Config) => Self::Usage,
            _ => Self::Failed,
        }
    }
}
