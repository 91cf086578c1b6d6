//! Parses a command in a process of its own, since a few bytes can crash or stall the parser.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cxagent_protocol::Variables;
use nix::sys::resource::{Resource, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use super::script::{RESERVED, Script};
use crate::process::{Env, helper};

/// The first argument that makes this binary the parser.
pub const PARSE_COMMAND: &str = "__parse-command";

const LIMITS: [(Resource, u64); 3] =
    [(Resource::RLIMIT_CPU, 1), (Resource::RLIMIT_AS, 512 << 20), (Resource::RLIMIT_CORE, 0)];
/// For a glob on a stalled disk. A busy parser meets its CPU limit first.
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct Order {
    line: String,
    dir: PathBuf,
    variables: Variables,
}

/// A failure is no error: it gives a script that is not understood.
pub async fn parse(line: &str, dir: &Path, env: &Env) -> Script {
    if is_plain(line) {
        return Script::parse(line, dir, &Variables::new());
    }
    let variables = (env.iter())
        .filter(|(name, _)| *name == "HOME" || line.contains(*name))
        .map(|(name, value)| (name.clone(), value.clone()));
    let order = Order { line: line.into(), dir: dir.into(), variables: variables.collect() };
    ask_helper(&order).await.unwrap_or_else(|error| {
        tracing::warn!("a command could not be analysed: {error:#}");
        Script::guess(line, dir, "it is too complex to analyse")
    })
}

/// Mere words, with nothing that could upset the parser, so that no process is needed.
fn is_plain(line: &str) -> bool {
    let is_inert = |letter: char| letter.is_ascii_alphanumeric() || " -_./=:,+".contains(letter);
    line.len() <= 500
        && line.chars().all(is_inert)
        && !line.split(' ').any(|word| RESERVED.contains(&word))
}

async fn ask_helper(order: &Order) -> Result<Script> {
    let mut child = (helper(PARSE_COMMAND).kill_on_drop(true))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let exchange = async {
        child.stdin.take().context("no pipe")?.write_all(&serde_json::to_vec(order)?).await?;
        anyhow::Ok(child.wait_with_output().await?)
    };
    let output = tokio::time::timeout(TIMEOUT, exchange).await??;
    ensure!(output.status.success(), "the parser ended with {}", output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The helper's `main`: an order on stdin, the script on stdout.
pub fn parse_command() -> ExitCode {
    let serve = || {
        for (resource, limit) in LIMITS {
            // It fails only if the limit is lower already.
            _ = setrlimit(resource, limit, limit);
        }
        let order: Order = serde_json::from_reader(io::stdin().lock())?;
        let mut stdout = BufWriter::new(io::stdout().lock());
        serde_json::to_writer(
            &mut stdout,
            &Script::parse(&order.line, &order.dir, &order.variables),
        )?;
        stdout.flush()
    };
    serve().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
