//! The methods on the daemon as a whole.

use std::sync::Arc;

use cxagent_protocol::*;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{Error, Result, Service};

const RELEASE: &str = env!("CARGO_PKG_VERSION");

impl Service {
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
        let daemon =
            build!(DaemonInfo { version: RELEASE.into(), pid: std::process::id(), outdated });
        Ok(build!(Initialized { protocol_version: VERSION, daemon, capabilities }))
    }

    pub async fn discover(&self, _: Discover) -> Result<serde_json::Value> {
        Ok(openrpc())
    }

    pub async fn status(&self, _: GetStatus) -> Result<DaemonStatus> {
        let (paths, snapshot) = (&self.host.paths, self.host.config());
        let mut warnings = [self.start_warnings.clone(), snapshot.problems()].concat();
        warnings
            .extend(snapshot.provider(None).err().filter(|_| !snapshot.exists && !snapshot.usable));
        Ok(build!(DaemonStatus {
            version: RELEASE.into(),
            pid: std::process::id(),
            socket: paths.live_socket(),
            config_file: paths.config_file(),
            log_file: paths.log_file(),
            started_at: self.started_at,
            warnings,
            endpoints: self.host.providers.endpoints(),
            loaded_sessions: self.sessions.loaded().len() as u32,
            running_turns: *self.running.borrow(),
            connections: self.connections.len() as u32,
        }))
    }

    /// `client_gone` fires when the connection that asked has ended.
    pub fn shutdown(self: &Arc<Self>, request: &Shutdown, client_gone: CancellationToken) -> Done {
        if request.when_idle != Some(true) {
            self.stopping.cancel();
            return Done::default();
        }
        let (service, can_be_withdrawn) = (self.clone(), request.while_connected == Some(true));
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = client_gone.cancelled(), if can_be_withdrawn => {
                    tracing::info!("a stop is withdrawn, since its client has left");
                }
                () = service.until_all_is_done() => service.stopping.cancel(),
            }
        });
        Done::default()
    }

    pub async fn get_config(&self, _: GetConfig) -> Result<ConfigReport> {
        Ok(self.host.config().report())
    }

    pub async fn reload_config(&self, _: ReloadConfig) -> Result<ConfigReport> {
        Ok(self.host.reload_config().report())
    }
}
