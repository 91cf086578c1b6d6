//! Runs git without the programs that a repository's own config can name.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::{Capture, Captured, Env, capture};

/// Shell text after which `git` is harmless in that way.
pub const GIT_PRELUDE: &str = include_str!("git.sh");

/// Runs `git ARGS`, which start with the subcommand, and keeps `limit` bytes of its output.
pub async fn git(cwd: &Path, env: &Env, args: &[&str], limit: usize) -> Result<Captured> {
    git_within(Duration::from_secs(30), cwd, env, args, limit).await
}

pub async fn git_within(
    timeout: Duration,
    cwd: &Path,
    env: &Env,
    args: &[&str],
    limit: usize,
) -> Result<Captured> {
    let script = format!("{GIT_PRELUDE}git \"$@\"");
    let argv = ["/bin/sh", "-c", &script, "sh"].into_iter().chain(args.iter().copied());
    let env = env.clone().with("GIT_TERMINAL_PROMPT", "0");
    let options = Capture { cwd: Some(cwd.into()), limit, timeout, ..Capture::new(env) };
    capture(&argv.map(String::from).collect::<Vec<_>>(), options).await
}
