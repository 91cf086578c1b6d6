//! Runs git for the daemon, without the programs that a repository's own config can name.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Capture, Captured, Env, capture};

const HARMLESS: [&str; 11] = [
    "git",
    "--no-pager",
    "--no-optional-locks",
    "-c",
    "core.hooksPath=/dev/null",
    "-c",
    "core.fsmonitor=",
    "-c",
    "log.showSignature=false",
    "-c",
    "diff.submodule=short",
];

/// Runs `git ARGS`, which start with the subcommand, and keeps `limit` bytes of its output.
pub async fn git(cwd: &Path, env: &Env, args: &[&str], limit: usize) -> Result<Captured> {
    // A partial clone would fetch what it lacks, through a program of the repository's choice.
    let env = env.clone().with("GIT_ALLOW_PROTOCOL", "").with("GIT_TERMINAL_PROMPT", "0");
    let env = without_filters(cwd, env).await?;
    let (subcommand, rest) = args.split_at(args.len().min(1));
    // A submodule's files would be compared under its own config.
    let safeguards: &[&str] = match subcommand {
        ["diff" | "log" | "show"] => {
            &["--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty"]
        }
        ["status"] => &["--ignore-submodules=dirty"],
        _ => &[],
    };
    run(cwd, &[subcommand, safeguards, rest].concat(), Capture { limit, ..Capture::new(env) }).await
}

/// No switch turns filters off, so each of their settings is overridden with an empty one.
async fn without_filters(cwd: &Path, mut env: Env) -> Result<Env> {
    let query = ["config", "--null", "--name-only", "--get-regexp", r"^filter\."];
    let listed = run(cwd, &query, Capture::new(env.clone())).await?;
    ensure!(listed.dropped == 0, "the git config has too many filters");
    let mut count: usize =
        env.get("GIT_CONFIG_COUNT").and_then(|text| text.parse().ok()).unwrap_or(0);
    for key in String::from_utf8(listed.stdout)?.split_terminator('\0') {
        env = env
            .with(&format!("GIT_CONFIG_KEY_{count}"), key)
            .with(&format!("GIT_CONFIG_VALUE_{count}"), "");
        count += 1;
    }
    Ok(env.with("GIT_CONFIG_COUNT", &count.to_string()))
}

async fn run(cwd: &Path, args: &[&str], options: Capture) -> Result<Captured> {
    let argv: Vec<String> = HARMLESS.iter().chain(args).map(ToString::to_string).collect();
    capture(&argv, Capture { cwd: Some(cwd.into()), ..options }).await
}
