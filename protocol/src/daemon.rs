//! The methods on the daemon as a whole.

use std::path::PathBuf;

use jiff::Timestamp;
use macro_rules_attribute::apply;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ConfigReport, Session};

/// Agrees on a protocol version. A client that skips it speaks version 1.
#[apply(shape)]
pub struct Initialize {
    // Unknown fields are ignored here, because this method must work across all versions.
    pub protocol_version: u32,
    pub client: Option<ClientInfo>,
}

#[apply(shape)]
pub struct ClientInfo {
    pub name: String,
    pub version: Option<String>,
    /// Tells this client from others of its name, as a window's title or a job's number does.
    pub label: Option<String>,
}

#[apply(shape)]
pub struct Initialized {
    pub protocol_version: u32,
    pub daemon: DaemonInfo,
    /// Stands for this connection in events. No other connection ever has it.
    #[serde(default)]
    pub client_id: String,
    /// The methods that this daemon serves.
    pub capabilities: Vec<String>,
}

#[apply(shape)]
pub struct DaemonInfo {
    pub version: String,
    pub pid: u32,
    /// The daemon's program file has been replaced since it started.
    #[serde(default)]
    pub outdated: bool,
}

/// Describes the daemon.
#[apply(shape)]
pub struct GetStatus {}

#[apply(shape)]
pub struct DaemonStatus {
    pub version: String,
    pub pid: u32,
    pub socket: PathBuf,
    pub config_file: PathBuf,
    pub log_file: PathBuf,
    #[schemars(with = "String")]
    #[serde(serialize_with = "crate::wire::time")]
    pub started_at: Timestamp,
    pub warnings: Vec<String>,
    pub endpoints: Vec<Endpoint>,
    /// Sessions in memory.
    pub loaded_sessions: u32,
    pub running_turns: u32,
    pub connections: u32,
    /// Why the new program did not start, if this daemon is the old one that went on in its place.
    pub restart_failure: Option<String>,
}

/// A model server, and the requests to it.
#[apply(shape)]
pub struct Endpoint {
    /// Scheme, host and port.
    pub url: String,
    /// The most requests in flight; 0 is no limit.
    pub limit: u32,
    pub active: u32,
    pub waiting: u32,
    /// The sessions that hold its slots.
    pub holders: Vec<String>,
}

/// Stops the daemon. Running turns end as `interrupted`.
#[apply(shape)]
pub struct Shutdown {
    /// Lets all turns and workflows end first. The reply comes at once all the same.
    pub when_idle: Option<bool>,
    /// Withdraws a stop that waits if this connection ends first.
    pub while_connected: Option<bool>,
}

/// Hands all work over to a new process. The reply comes when that begins, and every connection
/// then ends. If this connection ends before the reply, the restart is withdrawn.
#[apply(params)]
pub struct Restart {
    /// The absolute path of the `cxagentd` to run. By default, and always under systemd, it is the
    /// path by which this daemon was started.
    pub program: Option<PathBuf>,
    /// Lets all turns and workflows end first.
    pub when_idle: Option<bool>,
    /// How long the calls, checks and merges that are running get to end. The default is 60.
    pub grace_seconds: Option<u32>,
}

/// Reports changes to any session and to the config, as `daemon/event` notifications.
#[apply(params)]
pub struct SubscribeDaemon {}

/// A client that reads slowly gets only the newest state of each session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum DaemonEvent {
    Changed(SessionChanged),
    Deleted(SessionDeleted),
    Config(ConfigChanged),
    /// A type from a later version.
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[apply(shape)]
pub struct SessionChanged {
    pub session: Box<Session>,
}

#[apply(shape)]
pub struct SessionDeleted {
    pub session_id: String,
}

/// The config's file has changed, or was read again.
#[apply(shape)]
pub struct ConfigChanged {
    pub config: Box<ConfigReport>,
}

/// Returns the OpenRPC document of this protocol.
#[apply(params)]
pub struct Discover {}

/// Whether a variable describes the user's account rather than one shell or job. A program that
/// starts the daemon in passing gives it only these.
pub fn is_account_variable(name: &str) -> bool {
    const NAMES: [&str; 20] = [
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
        "HOME",
        "LANG",
        "LANGUAGE",
        "LC_ALL",
        "LC_CTYPE",
        "LD_LIBRARY_PATH",
        "LOGNAME",
        "PATH",
        "SHELL",
        "TZ",
        "TZDIR",
        "USER",
        "XDG_CACHE_HOME",
        "XDG_CONFIG_DIRS",
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
        "XDG_RUNTIME_DIR",
        "XDG_STATE_HOME",
    ];
    NAMES.contains(&name)
}
