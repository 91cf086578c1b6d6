//! `cxagent automations`.

use anyhow::Result;
use cxagent_protocol::ScriptKind;

use super::{Flags, Shared};
use crate::daemon::Daemon;
use crate::exit::Exit;

/// List, approve and arm the scripts that react to a session's events
#[derive(clap::Args)]
pub struct Automations {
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

impl Automations {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        match self.action.unwrap_or(Action::Shared(Shared::List)) {
            Action::Shared(action) => {
                action.execute(daemon, ScriptKind::Automation, self.flags).await
            }
        }
    }
}
