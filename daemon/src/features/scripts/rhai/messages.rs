//! The messages between the daemon and the process of a Rhai script.

use cxagent_protocol::ScriptKind;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The first argument that makes this binary an interpreter.
pub const RUN_RHAI: &str = "__run-rhai";

/// The daemon sends `Compile`, then `Start`, and then one of the others for each call.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Compile {
        kind: ScriptKind,
        text: String,
    },
    /// Runs the script. `keep` names a variable whose last value is wanted.
    Start {
        variables: Map<String, Value>,
        keep: Option<String>,
    },
    /// The call returns this value.
    Return(Value),
    /// The call fails with this message, and the script may catch that.
    Throw(String),
    /// The script ends at the call, with this value as its result.
    End(Value),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// The script is compiled. Its header is the value of `meta`.
    Compiled {
        header: Value,
        header_line: usize,
    },
    Stopped(Step),
    Failed(ScriptError),
}

/// Where a running script stopped.
#[derive(Serialize, Deserialize)]
pub enum Step {
    Call(Call),
    /// `kept` is the value of the variable that `Start` named.
    Ended {
        value: Value,
        kept: Value,
    },
}

/// A call of one of the daemon's functions.
#[derive(Serialize, Deserialize)]
pub struct Call {
    pub function: String,
    pub arguments: Vec<Value>,
    pub line: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct ScriptError {
    pub line: Option<usize>,
    pub message: String,
}
