//! `cxagent daemon`.

mod install;
mod logs;
mod restart;
mod status;
mod waiting;

use anyhow::Result;
use cxagent_protocol::Shutdown;
use cxagent_protocol::client::Error;

use crate::exit::Exit;
use crate::{daemon, output};

/// Start, stop and inspect the daemon
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent daemon restart")]
pub struct Daemon {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start the daemon unless it runs, and return once it answers
    Start,
    /// Stop the daemon, and return once it is gone. Running turns end as interrupted
    Stop(Stop),
    Restart(restart::Restart),
    Status(status::Status),
    /// Print the path of the socket
    Socket,
    Logs(logs::Logs),
    Install(install::Install),
}

#[derive(clap::Args)]
struct Stop {
    /// Let all turns and workflows end first. Ctrl+C withdraws the stop
    #[arg(long)]
    when_idle: bool,
}

impl Daemon {
    pub async fn execute(self, daemon: &daemon::Daemon) -> Result<Exit> {
        if let Some(host) = &daemon.host {
            return host.hand_over().await;
        }
        match self.action {
            Action::Start => start(daemon).await?,
            Action::Stop(stop) => stop.execute(daemon).await?,
            Action::Restart(restart) => {
                if !restart.hand_over(daemon).await? {
                    Stop { when_idle: restart.waits_for_old_daemon() }.execute(daemon).await?;
                }
                start(daemon).await?;
            }
            Action::Status(status) => status.execute(daemon).await?,
            Action::Socket => output::text(&daemon.socket().await?.to_string_lossy())?,
            Action::Logs(logs) => logs.execute(daemon).await?,
            Action::Install(install) => install.execute(daemon)?,
        }
        Ok(Exit::Success)
    }
}

async fn start(daemon: &daemon::Daemon) -> Result<()> {
    let client = daemon.start().await?;
    output::note(format!("The daemon is running, as process {}.", client.info.pid));
    Ok(())
}

impl Stop {
    async fn execute(self, daemon: &daemon::Daemon) -> Result<()> {
        while let Some(client) = daemon.connect_if_running().await? {
            self.stop(daemon, &client).await?;
            // A restart has come between, so the next daemon is the one to stop.
            if !client.connection.has_handed_over() {
                output::note("The daemon has stopped.");
                return Ok(());
            }
        }
        output::note("The daemon is not running.");
        Ok(())
    }

    async fn stop(&self, daemon: &daemon::Daemon, client: &daemon::DaemonClient) -> Result<()> {
        let request = Shutdown { when_idle: Some(self.when_idle), while_connected: Some(true) };
        match client.connection.call(request).await {
            // It may exit before its reply is read, or someone else may have stopped it.
            Ok(_) | Err(Error::Disconnected) => {}
            Err(error) => return Err(error.into()),
        }
        if self.when_idle {
            waiting::until_stopped(client).await?;
        }
        daemon.wait_for_exit(client.info.pid).await
    }
}
