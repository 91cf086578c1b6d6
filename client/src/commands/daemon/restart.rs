//! `cxagent daemon restart`.

use std::time::Duration;

use anyhow::Result;
use cxagent_protocol::client::Error;
use cxagent_protocol::{self as protocol, GetStatus};

use super::waiting;
use crate::daemon::{Daemon, DaemonClient, program};
use crate::exit::Exit;
use crate::{output, render};

/// A restart that takes longer than this says what it waits for.
const PATIENCE: Duration = Duration::from_secs(2);

/// Hand over to the program that is installed now. Running turns go on
#[derive(clap::Args)]
pub struct Restart {
    /// Let all turns and workflows end first. Ctrl+C withdraws the restart
    #[arg(long)]
    when_idle: bool,
    /// Give running tools, checks and merges this long to end [default: 60]
    #[arg(long, value_name = "SECONDS")]
    grace: Option<u32>,
}

impl Restart {
    /// A daemon that can't hand over would lose its turns, so only a grace lets it cut them short.
    pub fn waits_for_old_daemon(&self) -> bool {
        self.when_idle || self.grace.is_none()
    }

    /// Returns false if no daemon runs, or one that is too old to hand over.
    pub async fn hand_over(&self, daemon: &Daemon) -> Result<bool> {
        let Some(client) = daemon.connect_if_running().await? else { return Ok(false) };
        if !client.can_restart {
            let text = "this daemon is too old to hand over, so it is stopped and started";
            output::notes(render::warning(text));
            return Ok(false);
        }
        let request = protocol::Restart {
            program: Some(program().map_err(|error| Exit::NoDaemon.because(error))?),
            when_idle: Some(self.when_idle),
            grace_seconds: self.grace,
        };
        tokio::select! {
            reply = client.connection.call(request) => match reply {
                // It may hang up before its reply is read.
                Ok(_) | Err(Error::Disconnected) => {}
                Err(error) => return Err(error.into()),
            },
            Err(error) = self.report_wait(&client) => return Err(error),
        }
        daemon.wait_for_exit(client.info.pid).await?;
        let status = daemon.start().await?.call(GetStatus::default()).await?;
        match status.restart_failure {
            None => Ok(true),
            Some(failure) => Err(Exit::NoDaemon
                .because(format!("{failure}\nThe old program goes on with the work."))),
        }
    }

    async fn report_wait(&self, client: &DaemonClient) -> Result<()> {
        if self.when_idle {
            return waiting::until_stopped(client).await;
        }
        // Under `--host`, Ctrl+C ends only ssh, and this process sees no more than its output closing.
        output::exit_when_stdout_closes();
        tokio::time::sleep(PATIENCE).await;
        output::note("Waiting for running tools to end. Ctrl+C withdraws the restart.");
        Ok(())
    }
}
