//! What the daemon and a supervisor say over their socket: one request, then reports, as JSON
//! lines.
//! The end of the daemon's side, however it comes about, tells the supervisor to end its tree.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use cxagent_protocol::Variables;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};

use crate::attributes::Attributes;
use crate::sandbox::Sandbox;

#[derive(Serialize, Deserialize)]
pub struct StartRequest {
    pub program: String,
    pub arguments: Vec<String>,
    pub cwd: Option<PathBuf>,
    /// The program's variables. They are not set on the supervisor, which runs outside the sandbox.
    pub env: Variables,
    pub attributes: Option<Attributes>,
    pub sandbox: Option<Sandbox>,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Started { pid: i32 },
    Failed { reason: String },
    Exited { wait_status: i32, left_running: bool },
}

pub fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

/// A supervisor gets the program's stdin so, ahead of the request. Its own stdin is this socket.
pub fn send_descriptor(socket: &UnixStream, descriptor: &OwnedFd) -> io::Result<()> {
    let descriptors = [descriptor.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(socket, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty())?;
    Ok(())
}

pub fn receive_descriptor(socket: &UnixStream) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)?;
    let descriptor = attached.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    descriptor.ok_or(io::ErrorKind::UnexpectedEof.into())
}
