//! Reads what a child writes, without relying on the pipe's end: a grandchild may hold it open.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

/// A pipe holds this much, unless its writer has enlarged it.
const CHUNK_BYTES: usize = 64 * 1024;
/// The most that a pipe of an ordinary user can hold.
const MAX_BUFFERED_BYTES: usize = 1024 * 1024;

pub struct OutputPipe {
    receiver: Receiver,
    buffer: Vec<u8>,
}

impl AsFd for OutputPipe {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.receiver.as_fd()
    }
}

impl OutputPipe {
    /// Makes a pipe, and also gives the end that the child writes to.
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        // The runtime is not told of the child's end, which would wake it for nothing.
        let (ours, theirs) = io::pipe()?;
        Ok((Self::over(Receiver::from_owned_fd(ours.into())?), theirs.into()))
    }

    /// Reads from a pipe or a terminal that never blocks.
    pub fn from_descriptor(descriptor: OwnedFd) -> io::Result<Self> {
        Ok(Self::over(Receiver::from_owned_fd_unchecked(descriptor)?))
    }

    fn over(receiver: Receiver) -> Self {
        Self { receiver, buffer: Vec::with_capacity(CHUNK_BYTES) }
    }

    /// Hands on the output as it comes, until `end` is ready and all written before it is read.
    pub async fn read_until<T>(
        &mut self,
        end: impl Future<Output = T>,
        mut sink: impl FnMut(&[u8]),
    ) -> T {
        tokio::pin!(end);
        let outcome = loop {
            self.buffer.clear();
            tokio::select! {
                biased;
                outcome = &mut end => break outcome,
                read = self.receiver.read_buf(&mut self.buffer) => match read {
                    Ok(1..) => sink(&self.buffer),
                    _ => return end.await,
                },
            }
        };
        // This asks the kernel itself, since the runtime may not have heard of the last bytes yet.
        let mut chunk = [0; 4096];
        let mut drained = 0;
        while drained < MAX_BUFFERED_BYTES
            && let Ok(count @ 1..) = nix::unistd::read(&self.receiver, &mut chunk)
        {
            sink(&chunk[..count]);
            drained += count;
        }
        outcome
    }
}
