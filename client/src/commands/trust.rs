//! `cxagent trust` and `cxagent untrust`.

use std::path::PathBuf;

use anyhow::Result;
use cxagent_protocol::TrustFolder;

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::{input, output};

/// Trust a folder and its subfolders, so that the agent may edit there without asking
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent trust ~/src")]
pub struct Trust {
    /// [default: the current folder]
    dir: Option<PathBuf>,
}

impl Trust {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        store(daemon, self.dir, true).await
    }
}

/// Stop trusting a folder and its subfolders
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent untrust ~/src/downloads")]
pub struct Untrust {
    /// [default: the current folder]
    dir: Option<PathBuf>,
}

impl Untrust {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        store(daemon, self.dir, false).await
    }
}

async fn store(daemon: &Daemon, dir: Option<PathBuf>, trusted: bool) -> Result<Exit> {
    let path = input::folder(dir.as_deref())?;
    let folder =
        daemon.connect().await?.call(TrustFolder { path, trusted, contained: None }).await?;
    let state = if trusted { "trusted" } else { "not trusted" };
    output::note(format!("{} is {state}.", folder.path.display()));
    Ok(Exit::Success)
}
