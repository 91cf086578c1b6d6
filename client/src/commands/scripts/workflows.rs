//! `cxagent workflows`.

use anyhow::Result;
use cxagent_protocol::ScriptKind;

use super::{Flags, Shared};
use crate::daemon::Daemon;
use crate::exit::Exit;

/// List, approve and run the scripts that direct sub-agents
#[derive(clap::Args)]
pub struct Workflows {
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

impl Workflows {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        match self.action.unwrap_or(Action::Shared(Shared::List)) {
            Action::Shared(action) => {
                action.execute(daemon, ScriptKind::Workflow, self.flags).await
            }
        }
    }
}
