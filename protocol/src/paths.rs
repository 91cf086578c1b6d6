//! Where a daemon keeps its files, and how a client finds its socket.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use directories::ProjectDirs;
use macro_rules_attribute::apply;

/// `sun_path` holds 104 bytes on macOS and 108 on Linux, the final NUL included.
const MAX_SOCKET_PATH_BYTES: usize = 103;

/// The places that belong to one daemon. All are absolute.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Paths {
    pub config_dir: PathBuf,
    pub state_dir: PathBuf,
    /// Where a daemon that starts now would listen. For one that runs, see [`Paths::live_socket`].
    pub socket: PathBuf,
    /// For the daemon of `run --ephemeral`, the places of the daemon that it stands in for.
    pub lasting: Option<Box<Paths>>,
}

/// What a running daemon writes into its lock file, as JSON.
#[apply(shape)]
pub struct Instance {
    pub pid: u32,
    pub socket: PathBuf,
}

impl Paths {
    /// Applies the values of `--config-dir` and `--socket`, or else the XDG directories.
    pub fn resolve(config_dir: Option<&Path>, socket: Option<&Path>) -> io::Result<Self> {
        Self::resolve_with_state(config_dir, None, socket)
    }

    /// The same as [`Paths::resolve`], with the value of `--state-dir`.
    pub fn resolve_with_state(
        config_dir: Option<&Path>,
        own_state_dir: Option<&Path>,
        socket: Option<&Path>,
    ) -> io::Result<Self> {
        let usual = ProjectDirs::from("", "", "cxagent");
        let mut own_dir = config_dir.map(path::absolute).transpose()?;
        // Naming the usual directory must not give it a second daemon.
        if own_dir.as_deref() == usual.as_ref().map(ProjectDirs::config_dir) {
            own_dir = None;
        }
        let (config_dir, mut state_dir, mut socket_dir) = match (own_dir, usual) {
            (Some(dir), _) => (dir.clone(), dir.join("state"), dir.join("state")),
            (None, Some(usual)) => {
                let state_dir = usual.state_dir().unwrap_or(usual.data_local_dir());
                let socket_dir = usual.runtime_dir().unwrap_or(state_dir);
                (usual.config_dir().into(), state_dir.into(), socket_dir.into())
            }
            (None, None) => {
                let problem = "there is no home directory; set HOME or pass --config-dir";
                return Err(io::Error::other(problem));
            }
        };
        if let Some(own) = own_state_dir.map(path::absolute).transpose()?
            && own != state_dir
        {
            require_no_other_use(&own)?;
            socket_dir.clone_from(&own);
            state_dir = own;
        }
        let socket = match socket {
            Some(socket) => path::absolute(socket)?,
            None => socket_dir.join("daemon.sock"),
        };
        Ok(Self { config_dir, state_dir, socket: short_enough(socket), lasting: None })
    }

    /// Applies `CXAGENT_CONFIG_DIR`, `CXAGENT_STATE_DIR` and `CXAGENT_SOCKET`.
    pub fn from_env() -> io::Result<Self> {
        let path = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        Self::resolve_with_state(
            path("CXAGENT_CONFIG_DIR").as_deref(),
            path("CXAGENT_STATE_DIR").as_deref(),
            path("CXAGENT_SOCKET").as_deref(),
        )
    }

    pub fn config_file(&self) -> PathBuf {
        self.config_dir.join("config.json")
    }

    /// A running daemon holds an exclusive `flock` on this file, and an [`Instance`] in it.
    pub fn lock_file(&self) -> PathBuf {
        self.state_dir.join("daemon.lock")
    }

    /// Where the daemon listens when the usual place can't be had, as after a logout.
    pub fn spare_socket(&self) -> PathBuf {
        short_enough(self.state_dir.join("daemon.sock"))
    }

    pub fn log_file(&self) -> PathBuf {
        self.state_dir.join("daemon.log")
    }

    /// What the lock file records. A clean exit empties it; after a crash the record is stale.
    pub fn instance(&self) -> Option<Instance> {
        let json = std::fs::read(self.lock_file()).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// The socket of the daemon that runs, which may have been started with other settings.
    pub fn live_socket(&self) -> PathBuf {
        match self.instance() {
            Some(instance) => instance.socket,
            None => self.socket.clone(),
        }
    }
}

/// A daemon changes the modes in its state directory and empties some of the folders there.
fn require_no_other_use(state_dir: &Path) -> io::Result<()> {
    // The daemon makes a directory that is missing, and reports one that it can't read.
    let Ok(entries) = state_dir.read_dir() else { return Ok(()) };
    let is_empty = entries.flatten().all(|entry| entry.file_name() == "lost+found");
    let own_files = ["daemon.lock", "cxagent.db", "folders.json"];
    if is_empty || own_files.iter().any(|name| state_dir.join(name).exists()) {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "{} has files that are not cxagent's; give --state-dir a new or empty folder",
        state_dir.display()
    )))
}

/// A path that is too long for a socket stands for a short one in a private folder.
fn short_enough(socket: PathBuf) -> PathBuf {
    let bytes = socket.as_os_str().as_bytes();
    if bytes.len() <= MAX_SOCKET_PATH_BYTES {
        return socket;
    }
    // The hash is FNV-1a, because every build and every language must arrive at the same name.
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    for byte in bytes {
        hash = (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    }
    format!("/tmp/cxagent-{}/{hash:016x}.sock", nix::unistd::geteuid()).into()
}
