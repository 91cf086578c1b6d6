//! What a client brings to a session: tools that it runs itself, and its unsaved files.

use std::path::PathBuf;

use macro_rules_attribute::apply;
use serde_json::{Map, Value};

/// Says what this connection provides to a session, until it calls again or closes.
#[apply(params)]
pub struct Provide {
    pub session_id: String,
    /// The tools that this client runs. The model is offered a new one from the next turn.
    pub tools: Option<Vec<ClientTool>>,
    /// Files with unsaved changes, absolute or relative to the session's folder. Edits to them
    /// are refused in every turn.
    pub unsaved: Option<Vec<PathBuf>>,
}

/// A call of this tool is a `tool.started` with its owner's `clientId`.
#[apply(params)]
pub struct ClientTool {
    /// At most 64 letters, digits, `_` and `-`.
    pub name: String,
    pub description: String,
    /// A JSON Schema of the arguments.
    pub input_schema: Map<String, Value>,
}

/// Ends a call of a tool that this connection provides.
#[apply(params)]
pub struct SendToolResult {
    pub session_id: String,
    pub call_id: String,
    /// The model gets a string as it is, and any other value as JSON.
    pub output: Value,
    pub is_error: Option<bool>,
}
