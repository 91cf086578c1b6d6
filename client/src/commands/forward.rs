//! `cxagent forward`.

use anyhow::Result;
use clap::value_parser;
use cxagent_protocol::{self as protocol, Forwarded, Unforward};

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::{input, output};

/// Open a contained session's server to this machine, and print its address
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent forward review 3000")]
pub struct Forward {
    /// A session's name, its id, or the start of its id
    #[arg(value_parser = input::id)]
    id: String,
    /// The port on which the session's server listens
    #[arg(value_parser = value_parser!(u16).range(1..))]
    port: u16,
    /// Open this port instead of a free one
    #[arg(long, value_name = "PORT", value_parser = value_parser!(u16).range(1..))]
    local_port: Option<u16>,
    /// End the forward. Otherwise it lasts until the session is closed
    #[arg(long, conflicts_with = "local_port")]
    stop: bool,
}

impl Forward {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let Self { id: session_id, port, local_port, stop } = self;
        let client = daemon.connect().await?;
        if stop {
            client.call(Unforward { session_id, port }).await?;
            return Ok(Exit::Success);
        }
        let Forwarded { local_port, url, listening } =
            client.call(protocol::Forward { session_id, port, local_port }).await?;
        output::text(&url)?;
        if !listening {
            output::note(format!(
                "Nothing listens on the session's port {port} yet. The address works once something does."
            ));
        }
        if daemon.is_remote() {
            output::note(format!(
                "That address is on the other machine. To have it here too, run \
                 `ssh -N -L {local_port}:127.0.0.1:{local_port} HOST`."
            ));
        }
        Ok(Exit::Success)
    }
}
