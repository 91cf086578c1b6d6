//! `cxagent daemon status`.

use anyhow::Result;
use cxagent_protocol::{DaemonStatus, Endpoint, GetStatus, Request};
use jiff::Timestamp;
use serde_json::json;

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::output::{self, DIM, Line, table_row};
use crate::render;

const NAME_COLUMNS: usize = 8;

/// Describe the daemon, or exit with 5 if it doesn't run
#[derive(clap::Args)]
pub struct Status {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Status {
    pub async fn execute(self, daemon: &Daemon) -> Result<()> {
        let client = daemon.connect_if_running().await?.ok_or_else(|| {
            Exit::NoDaemon.because("the daemon is not running; `cxagent daemon start` starts it")
        })?;
        if self.json {
            // A daemon of another version may say more than these types know.
            return output::json(&client.call_json(GetStatus::METHOD, &json!({})).await?);
        }
        let status = client.call(GetStatus::default()).await?;
        output::print(describe(&status))?;
        let warnings = status.warnings.into_iter().chain(client.other_build());
        output::notes(warnings.flat_map(|warning| render::warning(&warning)));
        Ok(())
    }
}

fn describe(status: &DaemonStatus) -> impl Iterator<Item = Line> {
    let uptime = render::duration(Timestamp::now().duration_since(status.started_at));
    let turns = render::count(status.running_turns as usize, "turn");
    let facts = [
        ("running", format!("for {uptime}, as process {}", status.pid)),
        ("version", status.version.clone()),
        ("socket", status.socket.display().to_string()),
        ("config", status.config_file.display().to_string()),
        ("log", status.log_file.display().to_string()),
        ("sessions", format!("{} loaded, {turns} running", status.loaded_sessions)),
        ("clients", status.connections.to_string()),
    ];
    let endpoints = status.endpoints.iter().map(|endpoint| ("endpoint", load(endpoint)));
    let facts = facts.into_iter().chain(endpoints);
    facts.map(|(name, value)| table_row([(Line::new(DIM, name), NAME_COLUMNS), (value.into(), 0)]))
}

fn load(endpoint: &Endpoint) -> String {
    let Endpoint { url, active, waiting, .. } = endpoint;
    match endpoint.limit {
        0 => format!("{url}: {active} active, no limit"),
        limit => format!("{url}: {active} of {limit} active, {waiting} waiting"),
    }
}
