//! `cxagent plugins`.

use anyhow::Result;
use cxagent_protocol::ScriptKind;

use super::{Flags, Shared};
use crate::daemon::Daemon;
use crate::exit::Exit;

/// List, approve and reload the Lua scripts that add tools, commands and hooks
#[derive(clap::Args)]
pub struct Plugins {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Action {
    #[command(flatten)]
    Shared(Shared),
}

impl Plugins {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        match self.action.unwrap_or(Action::Shared(Shared::List)) {
            Action::Shared(action) => action.execute(daemon, ScriptKind::Plugin, self.flags).await,
        }
    }
}
