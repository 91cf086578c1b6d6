//! Gets a supervisor that waits for a program, and reads what it reports.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::Mutex;

use crate::control::Report;
use crate::fork_server::ForkServer;

static FORK_SERVER: Mutex<ForkServer> = Mutex::const_new(ForkServer::new());
/// Forking a supervisor costs almost as much as a shell, so a few are kept for the next programs.
static KEPT: parking_lot::Mutex<Vec<Idle>> = parking_lot::Mutex::new(Vec::new());
const MAX_KEPT: usize = 4;

pub type Reports = Lines<BufReader<OwnedReadHalf>>;

/// The supervisor exits when this is dropped.
pub struct Idle {
    pub pid: i32,
    pub socket: UnixStream,
}

impl Idle {
    pub fn new(pid: i32, reports: Reports, control_socket: OwnedWriteHalf) -> Result<Self> {
        let socket = reports.into_inner().into_inner().reunite(control_socket)?.into_std()?;
        Ok(Self { pid, socket })
    }

    pub fn keep(self) {
        let mut kept = KEPT.lock();
        if kept.len() < MAX_KEPT {
            kept.push(self);
        }
    }

    pub fn take() -> Option<Self> {
        KEPT.lock().pop()
    }

    pub async fn fork() -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let (mut reports, control_socket) = split(ours)?;
        // The lock is held until the answer, so that the blocking socket never fills up.
        let mut fork_server = FORK_SERVER.lock().await;
        fork_server.request(theirs.as_fd())?;
        drop(theirs);
        let Report::Forked { supervisor_pid } = report_of_start(&mut reports).await? else {
            bail!("its supervisor did not report");
        };
        Self::new(supervisor_pid, reports, control_socket)
    }
}

pub fn split(socket: UnixStream) -> io::Result<(Reports, OwnedWriteHalf)> {
    let (reports, control_socket) = tokio::net::UnixStream::from_std(socket)?.into_split();
    Ok((BufReader::new(reports).lines(), control_socket))
}

pub async fn report_of_start(reports: &mut Reports) -> Result<Report> {
    match next_report(reports).await {
        Some(Report::Failed { reason }) => bail!(reason),
        report => report.context("its supervisor ended early"),
    }
}

/// Gives `None` once the supervisor has gone.
pub async fn next_report(reports: &mut Reports) -> Option<Report> {
    serde_json::from_str(&reports.next_line().await.ok()??).ok()
}
