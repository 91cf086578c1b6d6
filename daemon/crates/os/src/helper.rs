//! Starts this binary again, for work that must not be able to crash or hang the daemon.
//!
//! The daemon holds a [`Helper`], and the helper process calls [`receive_request`] and
//! [`send_reply`]. Each message is one line of JSON.

use std::fmt;
use std::io::{self, Write};
use std::marker::PhantomData;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use futures_util::StreamExt;
use nix::libc::{SIGABRT, SIGSEGV, SIGXCPU};
use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage, setrlimit};
use nix::sys::time::TimeValLike;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

/// The kernel's link leads to the running binary even after an upgrade has replaced it on disk.
pub const OWN_BINARY: &str = "/proc/self/exe";

/// systemd means these for the daemon alone. A child would take them for its own.
pub(super) const SERVICE_VARIABLES: [&str; 5] =
    ["LISTEN_PID", "LISTEN_PIDFDID", "LISTEN_FDS", "LISTEN_FDNAMES", "NOTIFY_SOCKET"];

/// After a longer reply the read buffer is given back, since a helper can live for a long time.
const KEPT_BUFFER_BYTES: usize = 64 * 1024;

/// A running helper process. Dropping this kills the process, and so should any error.
pub struct Helper<Request, Reply> {
    child: Child,
    requests: ChildStdin,
    replies: FramedRead<ChildStdout, LinesCodec>,
    limits: HelperLimits,
    messages: PhantomData<fn(Request) -> Reply>,
}

impl<Request: Serialize, Reply: DeserializeOwned> Helper<Request, Reply> {
    /// Starts this binary with `role` as its first argument. The process must impose `limits` on
    /// itself. Of the daemon's environment it gets only the time zone.
    pub fn start(role: &str, limits: HelperLimits) -> Result<Self, HelperError> {
        let mut command = helper(role);
        command.env_clear().kill_on_drop(true);
        if let Some(zone) = std::env::var_os("TZ") {
            command.env("TZ", zone);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().map_err(HelperError::Spawn)?;
        let (Some(requests), Some(stdout)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(HelperError::Spawn(io::ErrorKind::BrokenPipe.into()));
        };
        // The codec doesn't count the line break.
        let codec = LinesCodec::new_with_max_length((limits.reply_mib << 20) - 1);
        let replies = FramedRead::new(stdout, codec);
        Ok(Self { child, requests, replies, limits, messages: PhantomData })
    }

    /// Sends a request and waits for the next reply.
    pub async fn call(&mut self, request: &Request) -> Result<Reply, HelperError> {
        let mut line = serde_json::to_vec(request).map_err(HelperError::Json)?;
        line.push(b'\n');
        if self.requests.write_all(&line).await.is_err() {
            return Err(self.exit_error().await);
        }
        drop(line);
        self.next_reply().await
    }

    /// Waits for one more reply, where a request gets several.
    pub async fn next_reply(&mut self) -> Result<Reply, HelperError> {
        let line = match self.replies.next().await {
            Some(Ok(line)) => line,
            Some(Err(LinesCodecError::MaxLineLengthExceeded)) => {
                return Err(HelperError::ReplyTooLarge { mib: self.limits.reply_mib });
            }
            Some(Err(LinesCodecError::Io(_))) | None => return Err(self.exit_error().await),
        };
        if line.len() > KEPT_BUFFER_BYTES {
            // A clone holds only the bytes that are still unread.
            *self.replies.read_buffer_mut() = self.replies.read_buffer().clone();
        }
        match serde_json::from_str(&line) {
            Ok(reply) => Ok(reply),
            // The process died in the middle of the line.
            Err(error) if error.is_eof() => Err(self.exit_error().await),
            Err(error) => Err(HelperError::Json(error)),
        }
    }

    pub fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// Waits for a process whose pipe has closed, and says why it ended.
    async fn exit_error(&mut self) -> HelperError {
        let status = match self.child.wait().await {
            Ok(status) => status,
            Err(error) => return HelperError::Lost(error),
        };
        match status.signal() {
            Some(SIGXCPU) => HelperError::OutOfTime { seconds: self.limits.cpu_seconds },
            Some(SIGABRT | SIGSEGV) => HelperError::OutOfMemory { mib: self.limits.memory_mib },
            _ => HelperError::Exited(status),
        }
    }
}

/// What a helper may use. The kernel enforces time and memory, so no script can catch those.
#[derive(Clone, Copy)]
pub struct HelperLimits {
    pub cpu_seconds: u64,
    /// Which memory counts: `RLIMIT_AS` or `RLIMIT_DATA`.
    pub memory_resource: Resource,
    pub memory_mib: u64,
    /// The size of one reply, as JSON.
    pub reply_mib: usize,
}

impl HelperLimits {
    /// Limits the calling process.
    pub fn impose(&self) -> nix::Result<()> {
        limit(Resource::RLIMIT_CORE, 0)?;
        limit(self.memory_resource, self.memory_mib << 20)?;
        limit(Resource::RLIMIT_CPU, self.cpu_seconds)
    }

    /// Lets the calling process compute for `cpu_seconds` from now on, less what the next piece of
    /// work has `spent` already. The kernel counts whole seconds, so the limit is rounded up.
    pub fn renew_cpu_time(&self, spent: Duration) -> nix::Result<()> {
        let left = Duration::from_secs(self.cpu_seconds).saturating_sub(spent);
        let deadline = cpu_time()? + left;
        limit(Resource::RLIMIT_CPU, deadline.as_secs() + 1)
    }
}

/// Why a helper gave no reply. In the messages, "it" is the work that the helper was doing.
#[derive(Debug)]
pub enum HelperError {
    Spawn(io::Error),
    Json(serde_json::Error),
    ReplyTooLarge { mib: usize },
    OutOfTime { seconds: u64 },
    OutOfMemory { mib: u64 },
    Exited(ExitStatus),
    Lost(io::Error),
}

impl fmt::Display for HelperError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spawn(error) => write!(f, "can't start its process: {error}"),
            Self::Json(error) => write!(f, "{error}"),
            Self::ReplyTooLarge { mib } => write!(f, "it handed over more than {mib} MiB at once"),
            Self::OutOfTime { seconds } => write!(f, "it computed for over {seconds} s"),
            Self::OutOfMemory { mib } => {
                write!(f, "it needed over {mib} MiB of memory, or nested values too deeply")
            }
            Self::Exited(status) => write!(f, "its process ended with {status}"),
            Self::Lost(error) => write!(f, "its process was lost: {error}"),
        }
    }
}

impl std::error::Error for HelperError {}

/// Waits, in a helper process, for the next request. There is none once the daemon is gone.
pub fn receive_request<Request: DeserializeOwned>() -> io::Result<Option<Request>> {
    let mut line = String::new();
    if io::stdin().read_line(&mut line)? == 0 {
        return Ok(None);
    }
    Ok(Some(serde_json::from_str(&line)?))
}

/// Sends a reply from a helper process to the daemon.
pub fn send_reply(reply: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(reply)?;
    line.push(b'\n');
    io::stdout().write_all(&line)
}

/// A command that runs this binary with `role` as its first argument.
pub fn helper(role: &str) -> Command {
    let mut command = Command::new(OWN_BINARY);
    command.arg0("cxagent-helper").arg(role);
    for name in SERVICE_VARIABLES {
        command.env_remove(name);
    }
    command
}

/// Limits the calling process. Only the soft limit is set, so it can be raised again.
pub fn limit(resource: Resource, value: u64) -> nix::Result<()> {
    let (_, hard) = getrlimit(resource)?;
    setrlimit(resource, value.min(hard), hard)
}

/// How long the calling process has computed.
pub fn cpu_time() -> nix::Result<Duration> {
    let usage = getrusage(UsageWho::RUSAGE_SELF)?;
    let used = usage.user_time() + usage.system_time();
    Ok(Duration::from_micros(used.num_microseconds().unsigned_abs()))
}
