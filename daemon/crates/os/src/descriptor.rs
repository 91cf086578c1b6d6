//! Waits for file descriptors, and passes them to another process over a Unix socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Linux lets one message carry no more descriptors.
pub const MAX_IN_MESSAGE: usize = 253;
const SPACE: usize = rustix::cmsg_space!(ScmRights(MAX_IN_MESSAGE));

pub async fn until_readable(descriptor: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: the descriptor is borrowed, so it stays open and the same.
    #[allow(unsafe_code)]
    let registered = unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?;
    registered.readable().await?.retain_ready();
    Ok(())
}

pub fn send(socket: &UnixStream, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    send_before(socket, descriptors, &[]).map(drop)
}

/// Also sends as much of `data` as the socket takes, and says how much that was.
pub fn send_before(
    socket: &UnixStream,
    descriptors: &[BorrowedFd<'_>],
    data: &[u8],
) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(descriptors));
    let parts = [IoSlice::new(&[0]), IoSlice::new(data)];
    Ok(sendmsg(socket, &parts, &mut attached, SendFlags::empty())?.saturating_sub(1))
}

pub fn receive<const N: usize>(socket: &UnixStream) -> io::Result<[OwnedFd; N]> {
    receive_some(socket)?.try_into().map_err(|_| io::ErrorKind::UnexpectedEof.into())
}

/// Gives the descriptors of one message, however many they are.
pub fn receive_some(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)?;
    let mut descriptors = Vec::new();
    for message in attached.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            descriptors.extend(received);
        }
    }
    Ok(descriptors)
}
