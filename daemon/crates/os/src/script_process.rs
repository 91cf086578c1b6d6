//! The helper process in which a script lives. The kernel bounds its memory and its running time,
//! which no script can catch. Each side sends the other lines of JSON.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::libc::{SIGABRT, SIGSEGV, SIGXCPU};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};

use crate::helper::helper;

const MAX_CPU_SECONDS: u64 = 10;
const MAX_MEMORY_MIB: u64 = 256;
/// For what a script hands over at once.
const MAX_MESSAGE_MIB: u64 = 16;

/// Dropping it kills it. An error is a reason for people, after which it is of no more use.
pub struct Process {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Process {
    pub fn start(role: &str) -> Result<Self, String> {
        let mut child = (helper(role).env_clear().kill_on_drop(true))
            .envs(std::env::var_os("TZ").map(|zone| ("TZ", zone)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| format!("can't start its process: {error}"))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipes")?;
        Ok(Self { child, input, output: BufReader::new(output) })
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<(), String> {
        let line = serde_json::to_string(message).map_err(|error| error.to_string())? + "\n";
        match self.input.write_all(line.as_bytes()).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.cause_of_death().await),
        }
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, String> {
        let mut line = Vec::new();
        let mut output = (&mut self.output).take(MAX_MESSAGE_MIB << 20);
        let is_read = output.read_until(b'\n', &mut line).await.is_ok();
        if output.limit() == 0 {
            return Err(format!("it handed over more than {MAX_MESSAGE_MIB} MiB at once"));
        }
        if !is_read || !line.ends_with(b"\n") {
            return Err(self.cause_of_death().await);
        }
        serde_json::from_slice(&line).map_err(|error| error.to_string())
    }

    async fn cause_of_death(&mut self) -> String {
        match self.child.wait().await.map(|status| (status.signal(), status)) {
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

/// The helper's side.
pub mod inside {
    use std::io::{self, Write};
    use std::time::Duration;

    use anyhow::Result;
    use nix::sys::resource::Resource;

    use super::{DeserializeOwned, MAX_CPU_SECONDS, MAX_MEMORY_MIB, Serialize};
    use crate::helper::{cpu_time, limit};

    pub fn confine() -> Result<()> {
        limit(Resource::RLIMIT_CORE, 0)?;
        limit(Resource::RLIMIT_DATA, MAX_MEMORY_MIB << 20)?;
        Ok(limit(Resource::RLIMIT_CPU, MAX_CPU_SECONDS)?)
    }

    /// Allows what is left of the running time after `spent`. The kernel counts whole seconds.
    pub fn renew_time(spent: Duration) -> Result<()> {
        let left = Duration::from_secs(MAX_CPU_SECONDS).saturating_sub(spent);
        Ok(limit(Resource::RLIMIT_CPU, (cpu_time()? + left).as_secs() + 1)?)
    }

    pub fn send(message: &impl Serialize) -> Result<()> {
        Ok(io::stdout().write_all((serde_json::to_string(message)? + "\n").as_bytes())?)
    }

    /// Fails once the daemon is gone.
    pub fn receive<T: DeserializeOwned>() -> Result<T> {
        let mut line = String::new();
        io::stdin().read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}
