//! The methods on the daemon as a whole.

use std::sync::Arc;

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{
    ConfigReport, DaemonInfo, DaemonStatus, Discover, Done, GetConfig, GetStatus, Initialize,
    Initialized, ReloadConfig, Shutdown, VERSION, code, openrpc,
};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::daemon::Daemon;
use crate::lifecycle;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

pub fn initialize(request: &Initialize, capabilities: Vec<String>) -> Result<Initialized> {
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
    Ok(Initialized { protocol_version: VERSION, daemon, capabilities })
}

pub async fn discover(daemon: &Daemon, _: Discover) -> Result<serde_json::Value> {
    Ok(openrpc())
}

pub async fn status(daemon: &Daemon, _: GetStatus) -> Result<DaemonStatus> {
    let paths = &daemon.core.paths;
    let snapshot = daemon.core.config();
    let mut warnings = [daemon.start_warnings.clone(), snapshot.problems()].concat();
    warnings.extend(snapshot.provider(None).err().filter(|_| !snapshot.exists && !snapshot.usable));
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
    })
}

/// `client_gone` fires when the connection that asked has ended.
pub fn shutdown(daemon: &Arc<Daemon>, request: &Shutdown, client_gone: CancellationToken) -> Done {
    if request.when_idle != Some(true) {
        daemon.stopping.cancel();
        return Done::default();
    }
    let daemon = daemon.clone();
    let can_be_withdrawn = request.while_connected == Some(true);
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = client_gone.cancelled(), if can_be_withdrawn => {
                tracing::info!("a stop is withdrawn, since its client has left");
            }
            () = lifecycle::until_all_is_done(&daemon) => daemon.stopping.cancel(),
        }
    });
    Done::default()
}

pub async fn get_config(daemon: &Daemon, _: GetConfig) -> Result<ConfigReport> {
    Ok(daemon.core.config().report())
}

pub async fn reload_config(daemon: &Daemon, _: ReloadConfig) -> Result<ConfigReport> {
    Ok(daemon.core.reload_config().report())
}
