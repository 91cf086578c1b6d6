//! The messages between the daemon and a plugin's process. The Lua runtime writes and reads some of
//! them as JSON, so their names also occur in the Lua files.

use std::collections::BTreeMap;

use cxagent_protocol::{Hook, Level};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The first argument that makes this binary a plugin's process.
pub const RUN_LUA: &str = "__run-lua";

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Compiles every file, and runs `init.lua` if `may_run` is set. This is the first request.
    Load { name: String, files: BTreeMap<String, String>, may_run: bool },
    /// Starts a handler.
    Start { id: u64, job: Job, context: Value },
    /// Gives a waiting handler the result of its `Call` or `Notice`.
    Resume { id: u64, value: Value },
}

/// Which handler is to run, and with what.
#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Job {
    Tool { name: String, input: Map<String, Value> },
    Command { name: String, input: String },
    Hook { name: Hook, input: Value },
}

/// Every request is answered with any number of `Log`, and then with one of the others.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Log(String),
    Loaded(Manifest),
    /// The handler calls a tool, and waits.
    Call {
        tool: String,
        args: Map<String, Value>,
    },
    /// The handler shows the user a notice, and waits.
    Notice {
        level: Level,
        text: String,
    },
    Done(Answer),
    /// The handler raised an error.
    Failed(String),
    /// The process is ending.
    Fatal(String),
}

/// What a plugin has registered.
#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    pub tools: Vec<ToolEntry>,
    pub commands: Vec<CommandEntry>,
    pub hooks: Vec<Hook>,
    pub hints: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ToolEntry {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Serialize, Deserialize)]
pub struct CommandEntry {
    pub name: String,
    pub description: String,
    pub argument_hint: Option<String>,
}

/// What a handler returned.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub text: Option<String>,
    pub is_error: bool,
    pub data: Option<Value>,
    pub prompt: Option<String>,
}

/// What a plugin's handlers for one event returned, taken together. It is the `data` of an [`Answer`].
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HookReply {
    pub block: Option<String>,
    pub ask: Option<String>,
    pub allow: bool,
    pub args: Option<Map<String, Value>>,
    pub replace: Option<String>,
    pub context: Option<String>,
    pub stop: Option<String>,
}
