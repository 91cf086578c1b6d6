//! The ways in which a turn ends.

use macro_rules_attribute::apply;

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Outcome {
    #[default]
    Completed,
    Cancelled,
    Interrupted,
    /// A limit was reached, which `limit` names.
    Capped,
    Stuck,
    Failed,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// The limit that ended a `capped` turn.
#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Limit {
    #[default]
    Steps,
    Tokens,
    Seconds,
    /// The model's output limit cut the answer again and again.
    Output,
    /// The check failed at its last try.
    Until,
    /// The next request could have passed `budget.cost` or the config's `limits.costPerDay`.
    Cost,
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
    Hook,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}
