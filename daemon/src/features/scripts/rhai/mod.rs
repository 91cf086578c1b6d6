//! Runs Rhai for workflows and automations.
//!
//! Each script has a helper process, since Rhai's own limits don't bound its memory or its stack.
//! A call of a host function comes here as a line of JSON, and the script waits for the reply.

mod interpreter;
mod json;

use cxagent_os::Process;
use cxagent_protocol::ScriptKind;
use rhai::{Dynamic, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::interpreter::{RUN_RHAI, run_rhai};
use super::source::Source;
use crate::features::automations;
use crate::features::workflows::DIALECT;

const DIALECTS: &[&Dialect] = &[&DIALECT, &automations::DIALECT];

/// What one kind of script has beside the language.
pub struct Dialect {
    pub kind: ScriptKind,
    pub variables: &'static [&'static str],
    /// The host functions, with a number of arguments each. `print` and `debug` call `log`.
    pub functions: &'static [(&'static str, usize)],
    /// Registers types and pure functions, in the helper.
    pub extend: fn(&mut Engine),
    /// How the types that `extend` registers cross the pipe.
    pub own_to_json: fn(&Dynamic) -> Option<Value>,
    pub own_from_json: fn(&Value) -> Option<Dynamic>,
}

/// A compiled script. Dropping it ends the script. Every error is a text that starts with its file.
pub struct Program {
    file: String,
    header: Value,
    header_line: usize,
    process: Process,
}

/// What makes a script go on.
#[derive(Serialize, Deserialize)]
pub enum Input {
    /// `keep` names the variable whose last value is wanted.
    Start { variables: Map<String, Value>, keep: Option<String> },
    /// The call gives this.
    Return(Value),
    /// The call fails, and the script may catch that.
    Throw(String),
    /// The script ends here, as if with this value.
    End(Value),
}

/// Where a script stopped.
#[derive(Serialize, Deserialize)]
pub enum Step {
    Call(Call),
    Ended { value: Value, kept: Value },
}

#[derive(Serialize, Deserialize)]
pub struct Call {
    pub function: String,
    pub arguments: Vec<Value>,
    pub line: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Order {
    kind: ScriptKind,
    text: String,
}

#[derive(Serialize, Deserialize)]
struct Fault {
    line: Option<usize>,
    reason: String,
}

impl Program {
    /// Compiles a script and reads its header. None of it runs.
    pub async fn load(dialect: &Dialect, source: &Source) -> Result<Self, String> {
        let (file, text) = source.files.first_key_value().ok_or("the script has no file")?;
        let process = Process::start(RUN_RHAI).map_err(|reason| format!("{file}: {reason}"))?;
        let mut program = Self { file: file.clone(), header: Value::Null, header_line: 1, process };
        let order = Order { kind: dialect.kind, text: text.clone() };
        (program.header, program.header_line) = program.exchange(&order).await?;
        Ok(program)
    }

    pub fn header<T: DeserializeOwned>(&self) -> Result<T, String> {
        serde_path_to_error::deserialize(&self.header).map_err(|error| self.header_fault(error))
    }

    /// Commands take the name as one word, and find the file by it.
    pub fn check_name(&self, declared: &str, of_file: &str) -> Result<(), String> {
        if of_file.contains(char::is_whitespace) {
            Err(self.header_fault("name must be one word; rename the file"))
        } else if declared != of_file {
            Err(self.header_fault(format!("name must be {of_file:?}, as the file is called")))
        } else {
            Ok(())
        }
    }

    pub fn header_fault(&self, reason: impl std::fmt::Display) -> String {
        self.fault(Some(self.header_line), format!("in meta: {reason}"))
    }

    /// Runs the script to its next call or its end. The first input is `Start`.
    pub async fn step(&mut self, input: Input) -> Result<Step, String> {
        self.exchange(&input).await
    }

    /// Words a reason as an error of this script.
    pub fn fault(&self, line: Option<usize>, reason: impl std::fmt::Display) -> String {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}{line}: {:.2000}", self.file, reason.to_string())
    }

    async fn exchange<T: DeserializeOwned>(&mut self, sent: &impl Serialize) -> Result<T, String> {
        self.process.send(sent).await.map_err(|reason| self.fault(None, reason))?;
        let reply: Result<T, Fault> =
            self.process.receive().await.map_err(|reason| self.fault(None, reason))?;
        reply.map_err(|Fault { line, reason }| self.fault(line, reason))
    }
}
