//! The ways in which a turn ends.

use macro_rules_attribute::apply;

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Outcome {
    #[default]
    Completed,
    Cancelled,
    Interrupted,
    /// The step cap or the budget was reached.
    Capped,
    Stuck,
    Failed,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// What happened to the daemon.
#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Interruption {
    Stopped,
    #[default]
    Crashed,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[apply(shape)]
pub struct TurnError {
    pub kind: ErrorKind,
    /// The cause and the fix.
    pub message: String,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum ErrorKind {
    Auth,
    Quota,
    Provider,
    Context,
    Config,
    Schema,
    Storage,
    #[default]
    Internal,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}
