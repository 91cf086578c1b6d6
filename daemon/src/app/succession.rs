//! Passes the lock, the listening socket and the daemon's memory to a new process.
//!
//! The old daemon turns into the *usher*, which is its own program with nothing open. A child of
//! the usher starts the new program, or the old one again if that fails. The lock and the socket are
//! held all the while, so no other daemon can come between, and clients that connect only wait.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cxagent_os::{OWN_BINARY, Parcel, descriptor};
use cxagent_protocol::paths::Paths;
use rustix::fs::{MemfdFlags, memfd_create};
use sd_notify::NotifyState;
use serde::{Deserialize, Serialize};

use crate::capacity::raise_descriptor_limit;
use crate::daemon::Successor;
use crate::lifecycle::Memory;

pub const USHER: &str = "--usher";
pub const START_SUCCESSOR: &str = "--start-successor";
/// A daemon that takes over is started with this, and with the reason if it is the second choice.
pub const TAKE_OVER: &str = "--take-over";

/// A daemon may have to migrate the database and go over a large project before it is ready.
const START_TIMEOUT: Duration = Duration::from_secs(120);

/// A later version reads this, so a new field needs a default.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Estate {
    pub successor: Successor,
    pub config_dir: PathBuf,
    pub state_dir: PathBuf,
    pub socket: PathBuf,
    /// Whether the socket's file is the daemon's to remove, rather than systemd's.
    pub owns_socket: bool,
    pub memory: Memory,
}

/// What a process gets from the one before it, on a socket that is its stdin.
pub struct Inheritance {
    pub lock: OwnedFd,
    pub listener: OwnedFd,
    pub estate: Estate,
    pub usher: Usher,
}

/// The way back to the process that started this one.
pub struct Usher(UnixStream);

impl Estate {
    pub fn paths(&self) -> Paths {
        Paths {
            config_dir: self.config_dir.clone(),
            state_dir: self.state_dir.clone(),
            socket: self.socket.clone(),
            lasting: None,
        }
    }
}

impl Inheritance {
    pub fn receive() -> Result<Self> {
        let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        // No program that the daemon starts may get the socket.
        nix::unistd::dup2_stdin(File::open("/dev/null")?)?;
        let [lock, listener, estate] = descriptor::receive(&channel)?;
        let mut estate: Estate = serde_json::from_slice(&read_all(&mut estate.into())?)
            // The parser's own message may quote a secret.
            .map_err(|_| anyhow!("this version can't read what the last daemon handed over"))?;
        Parcel::receive_descriptors(&mut estate.memory.parcels, &channel)?;
        Ok(Self { lock, listener, estate, usher: Usher(channel) })
    }
}

impl Usher {
    /// From here on, the old program is not started again.
    pub fn report_ready(mut self) {
        if let Err(error) = self.0.write_all(&[0]) {
            tracing::warn!("can't tell the last daemon that this one is ready: {error}");
        }
    }
}

/// Turns this process into the usher, which ends its threads and closes its other files. It
/// returns only if that fails.
pub fn become_usher(lock: BorrowedFd, listener: BorrowedFd, estate: &Estate) -> anyhow::Error {
    let error = match bequeath(lock, listener, estate) {
        Ok((_ours, stdin)) => Command::new(OWN_BINARY).arg(USHER).stdin(stdin).exec().into(),
        Err(error) => error,
    };
    error.context("can't hand over")
}

pub fn usher() -> ExitCode {
    exit_code(name_successor())
}

pub fn start_successor() -> ExitCode {
    exit_code(start_new_or_old())
}

fn exit_code(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("cxagentd: {error:#}");
    ExitCode::FAILURE
}

/// At a stop, systemd waits only for a main process that was its own child when it was named, and
/// kills any other at once. So the new daemon's parent has to exit first, which leaves it to systemd.
fn name_successor() -> Result<()> {
    let mut parent = Command::new(OWN_BINARY);
    parent.arg(START_SUCCESSOR).stdin(Stdio::inherit()).stderr(Stdio::inherit());
    let ended = parent.output()?;
    ensure!(ended.status.success(), "no daemon has taken over ({})", ended.status);
    let pid = String::from_utf8(ended.stdout)?.trim().parse()?;
    Ok(sd_notify::notify(&[NotifyState::MainPid(pid)])?)
}

/// Prints the process id of the daemon that has taken over.
fn start_new_or_old() -> Result<()> {
    let inheritance = Inheritance::receive()?;
    let Successor { program, env } = &inheritance.estate.successor;
    if let Some(attributes) = env.as_ref().and_then(|env| env.attributes()) {
        attributes.apply()?;
        // The limit also bounds the descriptors that a process may send.
        raise_descriptor_limit()?;
    }
    let pid = match start(&inheritance, program, None) {
        Ok(pid) => pid,
        Err(error) => {
            let failure = format!("{} did not start: {error:#}", program.display());
            start(&inheritance, Path::new(OWN_BINARY), Some(&failure)).context(failure)?
        }
    };
    Ok(writeln!(io::stdout(), "{pid}")?)
}

/// Starts a daemon, and gives its process id once it is ready.
fn start(inheritance: &Inheritance, program: &Path, failure: Option<&str>) -> Result<u32> {
    let Inheritance { lock, listener, estate, .. } = inheritance;
    let (mut channel, stdin) = bequeath(lock.as_fd(), listener.as_fd(), estate)?;
    let mut stderr = nameless_file()?;
    let mut command = Command::new(program);
    // The next restart finds the program by this name, also if the old one had to stand in.
    command.arg0(&estate.successor.program).arg(TAKE_OVER).args(failure);
    command.stdin(stdin).stdout(Stdio::null()).stderr(stderr.try_clone()?);
    if let Some(env) = &estate.successor.env {
        // That is what systemd said to some other service.
        command.env_clear().envs(env.iter()).env_remove("NOTIFY_SOCKET");
    }
    let mut child = command.spawn()?;
    // The channel ends with the child only if nobody else has the child's end.
    drop(command);

    channel.set_read_timeout(Some(START_TIMEOUT))?;
    if channel.read_exact(&mut [0]).is_ok() {
        return Ok(child.id());
    }
    child.kill()?;
    let status = child.wait()?;
    let said = read_all(&mut stderr)?;
    let said = String::from_utf8_lossy(&said).replace('\0', "");
    bail!("{status}\n{:.2000}", said.trim_end())
}

/// Gives both ends of a socket, the second of which has the inheritance waiting in it.
fn bequeath(
    lock: BorrowedFd,
    listener: BorrowedFd,
    estate: &Estate,
) -> Result<(UnixStream, OwnedFd)> {
    let mut file = nameless_file()?;
    file.write_all(&serde_json::to_vec(estate)?)?;
    let (ours, theirs) = UnixStream::pair()?;
    descriptor::send(&ours, &[lock, listener, file.as_fd()])?;
    Parcel::send_descriptors(&estate.memory.parcels, &ours)?;
    Ok((ours, theirs.into()))
}

/// Gives a file that is only in memory.
fn nameless_file() -> io::Result<File> {
    Ok(memfd_create("cxagent-restart", MemfdFlags::CLOEXEC)?.into())
}

fn read_all(file: &mut File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
