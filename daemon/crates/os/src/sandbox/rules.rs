//! The description of a sandbox, which the daemon sends to a command's supervisor.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What one command may reach. Paths are real ones, and those that don't exist are skipped.
///
/// In the daemon's namespaces, only `writable`, `hidden`, `readable`, `network` and `limits` hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sandbox {
    /// The only folders in which the command can write. The project comes first.
    pub writable: Vec<PathBuf>,
    /// What the command can't change although it lies in a writable folder. Of the paths here and
    /// in `writable`, the deepest decides.
    #[serde(with = "any_bytes")]
    pub read_only: Vec<PathBuf>,
    /// Files that can't be opened, and folders that look empty, even in a writable folder.
    #[serde(with = "any_bytes")]
    pub masked: Vec<PathBuf>,
    /// What can be neither renamed nor removed. That says nothing about what is in it.
    #[serde(with = "any_bytes")]
    pub pinned: Vec<PathBuf>,
    /// What the command can neither read nor connect to, such as the state directory and the
    /// socket.
    pub hidden: Vec<PathBuf>,
    /// Folders that the command can read although they lie in a hidden one.
    pub readable: Vec<PathBuf>,
    /// The command has the machine's whole network.
    pub network: bool,
    /// Without `network`, the command joins its session's private network.
    pub loopback: bool,
    /// Files that the command sees in another version, each with the file that it sees instead.
    pub stand_ins: Vec<(PathBuf, PathBuf)>,
    /// A writable folder that takes the place of `/tmp`.
    pub tmp: Option<PathBuf>,
    pub namespaces: Namespaces,
    pub limits: Limits,
}

/// The namespaces in which a command runs. In all but the daemon's, it has mounts of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Namespaces {
    #[default]
    Daemons,
    Own,
    /// Those of the process that keeps the session's private network.
    Sessions {
        keeper: i32,
    },
}

/// What a command may use, with all that it starts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// Each thread counts as a process, as it does for the kernel.
    pub processes: u64,
    pub memory_mib: u64,
}

impl Default for Limits {
    fn default() -> Self {
        let machine_mib = nix::sys::sysinfo::sysinfo().map_or(0, |info| info.ram_total() >> 20);
        Self { processes: 4096, memory_mib: (machine_mib / 2).max(1024) }
    }
}

/// A project's paths may have any bytes, and serde takes a path only if it is UTF-8.
mod any_bytes {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().map(|path| path.as_os_str()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<PathBuf>, D::Error> {
        Ok(Vec::<OsString>::deserialize(from)?.into_iter().map(PathBuf::from).collect())
    }
}
