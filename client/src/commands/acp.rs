//! `cxagent acp`.

use anyhow::Result;

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::{acp, output};

/// Speak the Agent Client Protocol on stdin and stdout, for Zed and other editors
#[derive(clap::Args)]
#[command(after_help = "Example, as the command that an editor runs:\n  cxagent acp --host me@box")]
pub struct Acp {}

impl Acp {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        output::exit_when_stdout_closes();
        acp::serve(daemon).await?;
        Ok(Exit::Success)
    }
}
