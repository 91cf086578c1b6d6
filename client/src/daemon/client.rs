//! One connection to the daemon, after the handshake.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use cxagent_protocol::client::{Connection, Error};
use cxagent_protocol::{
    ClientInfo, DaemonInfo, Initialize, Initialized, Request, Restart, VERSION, Variables,
};
use tokio::sync::OnceCell;

use super::location::Daemon;
use super::remote::{Host, Tunnel, TunnelError};
use crate::exit::{Exit, METHOD_NOT_FOUND};
use crate::{output, render};

const OUR_VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct DaemonClient {
    pub connection: Connection,
    pub info: DaemonInfo,
    /// Whether the daemon can hand over, and knows detached turns. An older one does neither.
    pub can_restart: bool,
    /// The daemon's socket, or the name of its host.
    pub socket: PathBuf,
    pub(super) daemon: Daemon,
    pub(super) tunnel: Option<Tunnel>,
    pub(super) opened: Instant,
    /// How many connections in a row were lost soon after they were opened.
    pub(super) restarts: u32,
    /// The client of the daemon to which this one has handed over.
    pub(super) successor: OnceCell<Box<Self>>,
}

impl DaemonClient {
    pub(super) async fn open(daemon: &Daemon, socket: PathBuf) -> Result<Self, Error> {
        loop {
            let connection = Connection::connect(&socket).await?;
            match Self::initialize(daemon, connection.clone(), socket.clone()).await {
                Err(Error::Disconnected) if connection.has_handed_over() => {}
                opened => return opened,
            }
        }
    }

    pub(super) async fn open_remote(
        daemon: &Daemon,
        host: &Host,
        may_start: bool,
    ) -> Result<Option<Self>> {
        let (opened, tunnel) = loop {
            let (connection, tunnel) = host.open_tunnel(may_start)?;
            match Self::initialize(daemon, connection.clone(), host.name.clone().into()).await {
                Err(Error::Disconnected) if connection.has_handed_over() => {}
                opened => break (opened, tunnel),
            }
        };
        match opened {
            Ok(client) => Ok(Some(Self { tunnel: Some(tunnel), ..client })),
            Err(Error::Disconnected) => match tunnel.into_error(host).await {
                TunnelError::NoDaemon(_) if !may_start => Ok(None),
                TunnelError::NoDaemon(error) | TunnelError::Other(error) => Err(error),
            },
            Err(Error::Malformed(cause)) => Err(Exit::NoDaemon.because(format!(
                "{} answered with something else than the protocol ({cause}); \
                 the start-up files of its shell must print nothing when ssh runs a command",
                host.name
            ))),
            Err(error) => Err(error.into()),
        }
    }

    async fn initialize(
        daemon: &Daemon,
        connection: Connection,
        socket: PathBuf,
    ) -> Result<Self, Error> {
        let client = ClientInfo {
            name: "cxagent".into(),
            version: Some(OUR_VERSION.into()),
            label: terminal_name(),
        };
        let hello = Initialize { protocol_version: VERSION, client: Some(client) };
        let Initialized { daemon: info, capabilities, .. } = connection.call(hello).await?;
        let can_restart = capabilities.iter().any(|method| method == Restart::METHOD);
        let daemon = daemon.clone();
        let opened = Instant::now();
        Ok(Self {
            connection,
            info,
            can_restart,
            socket,
            daemon,
            tunnel: None,
            opened,
            restarts: 0,
            successor: OnceCell::new(),
        })
    }

    /// This client's environment, for the shell commands and `${VAR}`s of a turn. It stays on this machine.
    pub fn environment(&self) -> Option<Variables> {
        if self.daemon.is_remote() {
            return None;
        }
        // JSON can't carry what isn't UTF-8, and a mangled value would be worse than none.
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Some(variables.collect())
    }

    /// Says how to restart a daemon that is of another build than this client.
    pub fn other_build(&self) -> Option<String> {
        let difference = match &self.info {
            info if info.version != OUR_VERSION => {
                format!("the daemon is version {}, and this client {OUR_VERSION}", info.version)
            }
            info if info.outdated => "the daemon's program was replaced since it started".into(),
            _ => return None,
        };
        Some(format!("{difference}; run `cxagent daemon restart`"))
    }

    pub(super) fn warn_once_of_other_build(&self) {
        let Some(hint) = self.other_build() else { return };
        let last_hint = self.daemon.paths.state_dir.join("daemon.hint");
        let record = format!("{} {hint}\n", self.info.pid);
        if fs::read_to_string(&last_hint).ok().as_ref() != Some(&record) {
            output::notes(render::warning(&hint));
            // The worst that a failure does is that the hint is given again.
            let _ = fs::write(last_hint, record);
        }
    }
}

/// Our requests are typed, so only an older daemon refuses a method or a parameter as unknown.
pub(super) fn explain_older_daemon(error: Error) -> Error {
    let Error::Rpc(mut refusal) = error else { return error };
    let lacks_parameter =
        refusal.message.starts_with("invalid params") && refusal.message.contains("unknown field");
    if refusal.code == METHOD_NOT_FOUND || lacks_parameter {
        refusal.message = format!(
            "the daemon is older than this client; run `cxagent daemon restart --when-idle`\n\
             It said: {}",
            refusal.message
        );
    }
    Error::Rpc(refusal)
}

/// Such as `pts/3`. It tells this client from the user's others.
fn terminal_name() -> Option<String> {
    let device = nix::unistd::ttyname(std::io::stdin()).ok()?;
    Some(device.strip_prefix("/dev").ok()?.display().to_string())
}
