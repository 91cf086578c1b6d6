//! Runs Rhai for workflows and automations.
//!
//! Each script has a helper process, since Rhai's own limits don't bound its memory or its stack.
//! A call of a host function comes here as a line of JSON, and the script waits for the reply.

mod interpreter;
mod json;

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use cxagent_protocol::ScriptKind;
use nix::libc::{SIGABRT, SIGSEGV, SIGXCPU};
use rhai::{Dynamic, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};

pub use self::interpreter::{RUN_RHAI, run_rhai};
use super::source::Source;
use crate::process::helper;

const DIALECTS: &[&Dialect] = &[&super::workflow::DIALECT, &super::automation::DIALECT];
const MAX_CPU_SECONDS: u64 = 10;
const MAX_MEMORY_MIB: u64 = 256;
/// For what a script hands over at once.
const MAX_MESSAGE_MIB: u64 = 16;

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

impl Dialect {
    pub const PLAIN: Self = Self {
        kind: ScriptKind::Workflow,
        variables: &[],
        functions: &[],
        extend: |_| {},
        own_to_json: |_| None,
        own_from_json: |_| None,
    };
}

/// A compiled script. Dropping it ends the script. Every error is a text that starts with its file.
pub struct Program {
    file: String,
    header: Value,
    header_line: usize,
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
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
        let mut process = (helper(RUN_RHAI).env_clear().kill_on_drop(true))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| format!("{file}: can't start its process: {error}"))?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).ok_or("no pipes")?;
        let (file, output) = (file.clone(), BufReader::new(output));
        let mut program =
            Self { file, header: Value::Null, header_line: 1, process, input, output };
        let order = Order { kind: dialect.kind, text: text.clone() };
        (program.header, program.header_line) = program.exchange(&order).await?;
        Ok(program)
    }

    pub fn header<T: DeserializeOwned>(&self) -> Result<T, String> {
        serde_path_to_error::deserialize(&self.header).map_err(|error| self.header_fault(error))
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
        let sent = serde_json::to_string(sent).map_err(|error| self.fault(None, error))? + "\n";
        let mut line = Vec::new();
        let mut output = (&mut self.output).take(MAX_MESSAGE_MIB << 20);
        let is_read = self.input.write_all(sent.as_bytes()).await.is_ok()
            && output.read_until(b'\n', &mut line).await.is_ok();
        if output.limit() == 0 {
            let reason = format!("it handed over more than {MAX_MESSAGE_MIB} MiB at once");
            return Err(self.fault(None, reason));
        }
        if !is_read || !line.ends_with(b"\n") {
            let reason = self.cause_of_death().await;
            return Err(self.fault(None, reason));
        }
        match serde_json::from_slice(&line).map_err(|error| self.fault(None, error))? {
            Ok(reply) => Ok(reply),
            Err(Fault { line, reason }) => Err(self.fault(line, reason)),
        }
    }

    async fn cause_of_death(&mut self) -> String {
        match self.process.wait().await.map(|status| (status.signal(), status)) {
            Ok((Some(SIGXCPU), _)) => format!("it computed for over {MAX_CPU_SECONDS} s"),
            Ok((Some(SIGABRT | SIGSEGV), _)) => {
                format!(
                    "it needed over {MAX_MEMORY_MIB} MiB of memory, or nested values too deeply"
                )
            }
            Ok((_, status)) => format!("its process ended with {status}"),
            Err(error) => format!("its process was lost: {error}"),
        }
    }
}
