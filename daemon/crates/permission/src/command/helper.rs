//! Parses a command in a process of its own, since a few bytes can crash or stall the parser.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use cxagent_os::{Env, Helper, HelperLimits, receive_request, send_reply};
use cxagent_protocol::Variables;
use nix::sys::resource::Resource;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::task::AbortOnDropHandle;

use super::script::{RESERVED, Script};

/// The first argument that makes this binary the parser.
pub const PARSE_COMMAND: &str = "__parse-command";

const LIMITS: HelperLimits = HelperLimits {
    cpu_seconds: 1,
    memory_resource: Resource::RLIMIT_AS,
    memory_mib: 512,
    reply_mib: 512,
};
/// The timeout is for a glob on a stalled disk. A busy parser meets its CPU limit first.
const TIMEOUT: Duration = Duration::from_secs(5);
const IDLE_LIFETIME: Duration = Duration::from_secs(60);
const MAX_PLAIN_BYTES: usize = 500;

/// The last parser and the timer that ends it. Starting one costs far more than parsing does.
static IDLE_PARSER: Mutex<Option<(Parser, AbortOnDropHandle<()>)>> = Mutex::new(None);

type Parser = Helper<ParseRequest, Script>;

#[derive(Serialize, Deserialize)]
struct ParseRequest {
    line: String,
    dir: PathBuf,
    variables: Variables,
}

/// Parses a command line. If the parser fails, the result is a script that is not understood.
pub async fn parse(line: &str, dir: &Path, env: &Env) -> Script {
    if is_plain(line) {
        return Script::parse(line, dir, &Variables::new());
    }
    let variables = env
        .iter()
        .filter(|(name, _)| *name == "HOME" || line.contains(*name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    let request = ParseRequest { line: line.into(), dir: dir.into(), variables };
    parse_in_helper(&request).await.unwrap_or_else(|error| {
        tracing::warn!("a command could not be analysed: {error:#}");
        Script::guess(line, dir, "it is too complex to analyse")
    })
}

/// Whether a line is mere words, which can't upset the parser and so need no process.
fn is_plain(line: &str) -> bool {
    let is_inert = |letter: char| letter.is_ascii_alphanumeric() || " -_./=:,+".contains(letter);
    line.len() <= MAX_PLAIN_BYTES
        && line.chars().all(is_inert)
        && !line.split(' ').any(|word| RESERVED.contains(&word))
}

/// A parser that fails or times out is dropped, which kills it.
async fn parse_in_helper(request: &ParseRequest) -> Result<Script> {
    let mut parser = match take_idle_parser() {
        Some(parser) => parser,
        None => Parser::start(PARSE_COMMAND, LIMITS)?,
    };
    let script = tokio::time::timeout(TIMEOUT, parser.call(request)).await??;
    let timer = tokio::spawn(async {
        tokio::time::sleep(IDLE_LIFETIME).await;
        IDLE_PARSER.lock().take();
    });
    *IDLE_PARSER.lock() = Some((parser, AbortOnDropHandle::new(timer)));
    Ok(script)
}

fn take_idle_parser() -> Option<Parser> {
    let (mut parser, _timer) = IDLE_PARSER.lock().take()?;
    if parser.has_exited() { None } else { Some(parser) }
}

/// The `main` of the parser's process.
pub fn parse_command() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn serve() -> Result<()> {
    LIMITS.impose()?;
    while let Some(ParseRequest { line, dir, variables }) = receive_request()? {
        LIMITS.renew_cpu_time(Duration::ZERO)?;
        send_reply(&Script::parse(&line, &dir, &variables))?;
    }
    Ok(())
}
