//! The check: a command of the user's that must pass before a turn is completed.

use macro_rules_attribute::apply;

/// Names the check of one turn.
#[apply(params)]
pub struct Until {
    /// A shell command. It passes if its exit code is 0.
    pub command: String,
    /// How often it may run, 5 by default. The model goes on after each failure but the last.
    pub tries: Option<u32>,
}

/// The model has given its answer, and the check runs.
#[apply(shape)]
pub struct CheckStarted {
    /// The `tool.output` events with this id are its live output.
    pub call_id: String,
    pub command: String,
    /// Which try this is, from 1.
    pub attempt: u32,
    pub tries: u32,
    pub purpose: Option<CheckPurpose>,
}

/// How one run of the check ended.
#[apply(shape)]
pub struct CheckFinished {
    pub call_id: String,
    pub command: String,
    /// Absent if the command didn't exit by itself.
    pub exit_code: Option<i32>,
    /// The end of its output. It replaces the live output.
    pub output: String,
    /// True if a cancel, the time budget or the daemon's end stopped it. That counts as no try.
    pub stopped: Option<bool>,
    pub purpose: Option<CheckPurpose>,
}

/// Marks another command of the user's that is run and shown as a check is.
#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum CheckPurpose {
    /// It is `worktree.setup`.
    #[default]
    Setup,
    /// It is a git hook that a merge runs.
    Hook,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[apply(shape)]
pub struct LastCheck {
    pub command: String,
    pub passed: bool,
}

impl CheckFinished {
    pub fn has_passed(&self) -> bool {
        self.exit_code == Some(0)
    }

    /// The session's `last_check` after this run, if it was the check's own and came to its end.
    pub fn as_last(&self) -> Option<LastCheck> {
        if self.purpose.is_some() || self.stopped == Some(true) {
            return None;
        }
        Some(LastCheck { command: self.command.clone(), passed: self.has_passed() })
    }
}
