//! Parses a command in a process of its own, since a few bytes can crash or stall the parser.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use cxagent_os::{Env, cpu_time, helper, limit};
use cxagent_protocol::Variables;
use nix::sys::resource::Resource;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Child;
use tokio_util::task::AbortOnDropHandle;

use super::script::{RESERVED, Script};

/// The first argument that makes this binary the parser.
pub const PARSE_COMMAND: &str = "__parse-command";

const MAX_MEMORY: u64 = 512 << 20;
/// The kernel counts whole seconds, so a command gets up to one less.
const MAX_CPU_SECONDS: u64 = 2;
/// For a glob on a stalled disk. A busy parser meets its CPU limit first.
const TIMEOUT: Duration = Duration::from_secs(5);
const KEPT_FOR: Duration = Duration::from_secs(60);

/// The last helper and the timer that ends it. Starting one costs far more than parsing does.
static IDLE: Mutex<Option<(Child, AbortOnDropHandle<()>)>> = Mutex::new(None);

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

/// A helper that fails or is given up on is dropped, which kills it.
async fn ask_helper(order: &Order) -> Result<Script> {
    let mut child = idle_helper().map_or_else(start_helper, Ok)?;
    let reply = tokio::time::timeout(TIMEOUT, exchange(&mut child, order)).await??;
    let script = serde_json::from_str(&reply).context("the parser ended without a result")?;
    let timer = tokio::spawn(async {
        tokio::time::sleep(KEPT_FOR).await;
        IDLE.lock().take();
    });
    *IDLE.lock() = Some((child, AbortOnDropHandle::new(timer)));
    Ok(script)
}

fn idle_helper() -> Option<Child> {
    let (mut child, _timer) = IDLE.lock().take()?;
    matches!(child.try_wait(), Ok(None)).then_some(child)
}

fn start_helper() -> io::Result<Child> {
    (helper(PARSE_COMMAND).kill_on_drop(true))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
}

async fn exchange(child: &mut Child, order: &Order) -> Result<String> {
    let (stdin, stdout) = child.stdin.as_mut().zip(child.stdout.as_mut()).context("no pipes")?;
    stdin.write_all((serde_json::to_string(order)? + "\n").as_bytes()).await?;
    let mut reply = String::new();
    BufReader::new(stdout).read_line(&mut reply).await?;
    Ok(reply)
}

/// The helper's `main`: for each order on stdin a script on stdout, one a line.
pub fn parse_command() -> ExitCode {
    let serve = || {
        limit(Resource::RLIMIT_AS, MAX_MEMORY)?;
        limit(Resource::RLIMIT_CORE, 0)?;
        for line in io::stdin().lines() {
            let order: Order = serde_json::from_str(&line?)?;
            limit(Resource::RLIMIT_CPU, cpu_time()?.as_secs() + MAX_CPU_SECONDS)?;
            let script = Script::parse(&order.line, &order.dir, &order.variables);
            writeln!(io::stdout(), "{}", serde_json::to_string(&script)?)?;
        }
        io::Result::Ok(())
    };
    serve().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
