//! The private network of a session, and the helper process that keeps it.
//!
//! The daemon has many threads, so it can't enter the namespaces. But a socket stays in the network
//! in which it was made, so the keeper makes sockets and passes them out.

use std::io::{self, Read, Write};
use std::net::{IpAddr, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{ExitCode, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use tokio::net::TcpSocket;
use tokio::process::Child;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::namespaces;
use crate::descriptor;
use crate::helper::helper;
use crate::parcel::Parcel;

/// The first argument that makes this binary the keeper of a network.
pub const KEEP_NETWORK: &str = "--keep-network";

/// A request to the keeper is one byte, which is the version of IP.
const IPV4: u8 = 4;
const IPV6: u8 = 6;

/// Holds a session's private network, which is made on first use.
#[derive(Default)]
pub struct Enclosure {
    network: Mutex<Option<Arc<PrivateNetwork>>>,
    starting: tokio::sync::Mutex<()>,
}

/// A network that has only a loopback interface.
pub struct PrivateNetwork {
    pid: i32,
    keeper: Arc<Mutex<UnixStream>>,
    closed: CancellationToken,
}

impl Enclosure {
    pub async fn network(&self) -> Result<Arc<PrivateNetwork>> {
        let _starting = self.starting.lock().await;
        if let Some(network) = self.current() {
            return Ok(network);
        }
        let network = PrivateNetwork::start().await.context("can't make the session's network")?;
        Ok(self.network.lock().insert(Arc::new(network)).clone())
    }

    /// Gives the network if there is one, and makes none.
    pub fn current(&self) -> Option<Arc<PrivateNetwork>> {
        self.network.lock().clone().filter(|network| !network.closed.is_cancelled())
    }

    /// Takes over the network that the last daemon has packed.
    pub async fn unpack(&self, parcel: &mut Parcel) -> Result<Arc<PrivateNetwork>> {
        let network = Arc::new(PrivateNetwork::unpack(parcel).await?);
        Ok(self.network.lock().insert(network).clone())
    }

    /// Closes the network. The next use makes a new one.
    pub fn release(&self) {
        if let Some(network) = self.network.lock().take() {
            network.closed.cancel();
        }
    }
}

impl Drop for Enclosure {
    fn drop(&mut self) {
        self.release();
    }
}

impl PrivateNetwork {
    async fn start() -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let process = helper(KEEP_NETWORK)
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let network = Self {
            pid: process.id().context("its process has ended")?.cast_signed(),
            keeper: Arc::new(Mutex::new(ours)),
            closed: CancellationToken::new(),
        };
        // The first socket shows that the namespaces are ready.
        if network.request(IPV4).await.is_err() {
            let complaint = process.wait_with_output().await?.stderr;
            bail!("{}", String::from_utf8_lossy(&complaint).trim());
        }
        tokio::spawn(keep_until(process, network.closed()));
        Ok(network)
    }

    /// Gives the keeper up to the next daemon. This daemon can make no more sockets then.
    pub fn pack(&self, parcel: &mut Parcel) -> Result<()> {
        let keeper = std::mem::replace(&mut *self.keeper.lock(), UnixStream::pair()?.0);
        parcel.put_descriptor("keeper", keeper)?;
        parcel.put("network", self.pid)
    }

    async fn unpack(parcel: &mut Parcel) -> Result<Self> {
        let pid = parcel.take("network")?;
        let keeper = Arc::new(Mutex::new(parcel.take_descriptor("keeper")?.into()));
        let network = Self { pid, keeper, closed: CancellationToken::new() };
        // The keeper is no child of this process. Its descriptor is readable once it has ended.
        let process = pidfd_open(Pid::from_raw(pid).context("no process")?, PidfdFlags::empty())?;
        // An answer shows that the id has not passed to another process.
        network.request(IPV4).await?;
        let closed = network.closed();
        tokio::spawn(async move {
            tokio::select! {
                () = closed.cancelled() => {
                    // It may have ended meanwhile.
                    _ = pidfd_send_signal(&process, Signal::KILL);
                }
                _ = descriptor::until_readable(process.as_fd()) => closed.cancel(),
            }
        });
        Ok(network)
    }

    /// Makes a socket inside the network, which can then be bound or connected to this address.
    pub async fn socket(&self, address: IpAddr) -> Result<TcpSocket> {
        let version = if address.is_ipv4() { IPV4 } else { IPV6 };
        let socket = self.request(version).await;
        let socket = socket.context("can't make a socket in the session's network")?;
        Ok(TcpSocket::from_std_stream(TcpStream::from(socket)))
    }

    /// This token is cancelled when the session gives up the network, or its keeper dies.
    pub fn closed(&self) -> CancellationToken {
        self.closed.clone()
    }

    /// The id of the process that keeps the network.
    pub fn pid(&self) -> i32 {
        self.pid
    }

    async fn request(&self, version: u8) -> io::Result<OwnedFd> {
        let keeper = self.keeper.clone();
        let exchange = move || {
            let mut keeper = keeper.lock();
            keeper.write_all(&[version])?;
            descriptor::receive(&keeper).map(|[socket]| socket)
        };
        spawn_blocking(exchange).await?
    }
}

async fn keep_until(mut keeper: Child, closed: CancellationToken) {
    tokio::select! {
        () = closed.cancelled() => {}
        _ = keeper.wait() => closed.cancel(),
    }
}

/// The main function of a keeper. It ends when the daemon's side of its stdin closes.
pub fn keep_network() -> ExitCode {
    match serve_sockets() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            _ = writeln!(io::stderr(), "{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn serve_sockets() -> Result<()> {
    nix::unistd::setsid()?;
    nix::sys::prctl::set_name(c"cxagent-helper")?;
    namespaces::make_shared()?;
    let mut daemon = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut version = [0];
    while daemon.read(&mut version)? > 0 {
        let family = if version == [IPV6] { AddressFamily::INET6 } else { AddressFamily::INET };
        match socket_with(family, SocketType::STREAM, SocketFlags::NONBLOCK, None) {
            Ok(socket) => descriptor::send(&daemon, &[socket.as_fd()])?,
            // A kernel may lack IPv6. A reply without a descriptor fails only that request.
            Err(_) => daemon.write_all(&[0])?,
        }
    }
    Ok(())
}
