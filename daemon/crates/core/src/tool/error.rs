//! The error of a tool call.

use crate::session;

/// Why a call failed, in words for the model. It names the cause and, where there is one, the fix.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ToolError(String);

impl ToolError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// The refusal of an edit that would collide with the user's.
    pub fn unsaved(file: impl std::fmt::Display) -> Self {
        Self(format!(
            "{file} has unsaved changes in the user's editor, so it can't be edited in this \
             turn. Tell the user what to change, or ask them to save it."
        ))
    }
}

impl From<String> for ToolError {
    fn from(message: String) -> Self {
        Self(message)
    }
}

impl From<&str> for ToolError {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}

impl From<session::Error> for ToolError {
    fn from(error: session::Error) -> Self {
        Self(error.message)
    }
}

impl From<ToolError> for String {
    fn from(error: ToolError) -> Self {
        error.0
    }
}
