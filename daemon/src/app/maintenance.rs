//! `cxagentd --maintain`: work on the database that must be possible when no daemon can start.
//! `cxagent backup`, `restore` and `doctor --repair` run it, and show what it prints.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use cxagent_core::config;
use cxagent_core::session::Registry;
use cxagent_core::store::{self, Replacement, Store};
use cxagent_protocol::paths::Paths;
use tokio_util::sync::CancellationToken;

use super::lock::{AlreadyRunning, Lock};

pub const MAINTAIN: &str = "--maintain";

#[derive(Parser)]
struct Options {
    #[arg(long)]
    config_dir: Option<PathBuf>,
    #[arg(long)]
    state_dir: Option<PathBuf>,
    #[arg(long)]
    socket: Option<PathBuf>,
    #[command(subcommand)]
    task: Task,
}

#[derive(clap::Subcommand)]
enum Task {
    Backup { file: PathBuf },
    Check { file: PathBuf },
    Restore { file: PathBuf },
    Repair,
}

/// Exits with 3 if a daemon is in the way, and with 1 for any other failure.
pub fn main() -> ExitCode {
    match run(Options::parse_from(std::env::args_os().skip(1))) {
        Ok(report) => {
            println!("{report}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::from(if error.is::<AlreadyRunning>() { 3 } else { 1 })
        }
    }
}

fn run(options: Options) -> Result<String> {
    let paths = Paths::resolve_with_state(
        options.config_dir.as_deref(),
        options.state_dir.as_deref(),
        options.socket.as_deref(),
    )?;
    let lock = || {
        config::secure_directories(&paths)?;
        Lock::acquire(&paths)
    };
    match options.task {
        Task::Backup { file } => {
            store::back_up(&paths.state_dir, &file)?;
            Ok(format!("The sessions are backed up in {}.", file.display()))
        }
        Task::Check { file } => {
            Replacement::check_backup(&file)?;
            Ok(format!("{} is whole.", file.display()))
        }
        Task::Restore { file } => {
            let _lock = lock()?;
            let kept = Replacement::from_backup(&paths.state_dir, &file)?.install("replaced")?;
            let restored = format!("The sessions are restored from {}.", file.display());
            Ok(with_kept_file(restored, "The database that it replaces", kept))
        }
        Task::Repair => {
            let _lock = lock()?;
            let runtime = tokio::runtime::Builder::new_current_thread().build()?;
            runtime.block_on(repair(&paths.state_dir))
        }
    }
}

async fn repair(state_dir: &Path) -> Result<String> {
    if !Replacement::has_current(state_dir) {
        return Ok("There is no database yet, so nothing needs repair.".into());
    }
    let replacement = Replacement::from_current(state_dir)?;
    let sessions = Registry::new(Store::open(replacement.folder())?, CancellationToken::new());
    let repaired = sessions.repair().await?;
    let saved = sessions.store().traces()?.len();
    sessions.store().close().await;
    if repaired.is_empty() && !replacement.is_salvaged {
        return Ok("The database is whole, so nothing was changed.".into());
    }
    let kept = replacement.install("damaged")?;
    let mut report = format!("The database is repaired. Sessions saved: {saved}.");
    if !repaired.is_empty() {
        report.push_str(&format!("\nThese may lack parts: {}.", repaired.join(", ")));
    }
    Ok(with_kept_file(report, "The damaged file", kept))
}

fn with_kept_file(report: String, what: &str, path: Option<PathBuf>) -> String {
    match path {
        Some(path) => format!("{report}\n{what} is kept as {}.", path.display()),
        None => report,
    }
}
