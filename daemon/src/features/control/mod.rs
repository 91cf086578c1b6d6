//! The methods on the daemon as a whole.

mod idle;
mod restart;

use std::sync::Arc;

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{
    ConfigReport, DaemonInfo, DaemonStatus, Discover, Done, GetConfig, GetStatus, Initialize,
    Initialized, ReloadConfig, Shutdown, VERSION, code,
};
use serde_json::json;

use self::idle::until_all_is_done;
pub use self::restart::restart;
use crate::daemon::Daemon;
use crate::peer::Peer;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

pub fn initialize(
    request: Initialize,
    peer: &Peer,
    capabilities: Vec<String>,
) -> Result<Initialized> {
    if let Some(client) = &request.client {
        peer.client.introduce(&client.name, client.label.as_deref());
    }
    if request.protocol_version != VERSION {
        let asked = request.protocol_version;
        let message = format!(
            "this daemon speaks protocol version {VERSION}, not {asked}; upgrade it, or ask for {VERSION}"
        );
        return Err(Error::new(code::UNSUPPORTED_VERSION, message)
            .with_data(json!({ "supported": [VERSION] })));
    }
    // The kernel adds " (deleted)" to the path of a program that was replaced.
    let outdated = std::env::current_exe().is_ok_and(|program| !program.exists());
    let daemon = DaemonInfo { version: RELEASE.into(), pid: std::process::id(), outdated };
    let client_id = peer.client.id.clone();
    Ok(Initialized { protocol_version: VERSION, daemon, client_id, capabilities })
}

/// The published document is smaller than the code that makes it, and a test keeps it current.
pub async fn discover(_: Arc<Daemon>, _: Discover) -> Result<serde_json::Value> {
    serde_json::from_str(include_str!("../../../openrpc.json")).map_err(Error::internal)
}

pub async fn status(daemon: Arc<Daemon>, _: GetStatus) -> Result<DaemonStatus> {
    let paths = &daemon.core.paths;
    let snapshot = daemon.core.config();
    let mut warnings = [daemon.start_warnings.clone(), snapshot.problems()].concat();
    if !snapshot.exists
        && !snapshot.usable
        && let Err(advice) = snapshot.provider(None)
    {
        warnings.push(advice.to_string());
    }
    Ok(DaemonStatus {
        version: RELEASE.into(),
        pid: std::process::id(),
        socket: paths.live_socket(),
        config_file: paths.config_file(),
        log_file: paths.log_file(),
        started_at: daemon.started_at,
        warnings,
        endpoints: daemon.core.providers.endpoints(),
        loaded_sessions: daemon.sessions.loaded().len() as u32,
        running_turns: *daemon.running.borrow(),
        connections: daemon.connections.len() as u32,
        restart_failure: daemon.restart_failure.get().cloned(),
    })
}

pub async fn shutdown(daemon: Arc<Daemon>, request: Shutdown, peer: Arc<Peer>) -> Result<Done> {
    if request.when_idle != Some(true) {
        daemon.stopping.cancel();
        return Ok(Done::default());
    }
    let can_be_withdrawn = request.while_connected == Some(true);
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = peer.gone.cancelled(), if can_be_withdrawn => {
                tracing::info!("a stop is withdrawn, since its client has left");
            }
            () = until_all_is_done(&daemon) => daemon.stopping.cancel(),
        }
    });
    Ok(Done::default())
}

pub async fn get_config(daemon: Arc<Daemon>, _: GetConfig) -> Result<ConfigReport> {
    Ok(daemon.core.config().report())
}

pub async fn reload_config(daemon: Arc<Daemon>, _: ReloadConfig) -> Result<ConfigReport> {
    Ok(daemon.core.reload_config().report())
}
