//! Reads what a child writes, without relying on the pipe's end: a grandchild may hold it open.

use std::io;
use std::os::fd::OwnedFd;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::{self, Receiver};

/// All that a pipe holds, unless its writer has enlarged it.
const CHUNK: usize = 64 * 1024;
/// The most that a pipe of an ordinary user can hold.
const MOST_BUFFERED: usize = 1024 * 1024;

pub struct OutputPipe {
    receiver: Receiver,
    buffer: Vec<u8>,
}

impl OutputPipe {
    /// Also returns the end for the child.
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        let (sender, receiver) = pipe::pipe()?;
        Ok((Self { receiver, buffer: Vec::with_capacity(CHUNK) }, sender.into_blocking_fd()?))
    }

    /// Hands on the output as it comes, until `end` is ready and all written before it is read.
    pub async fn read_until<T>(
        &mut self,
        end: impl Future<Output = T>,
        mut sink: impl FnMut(&[u8]),
    ) -> T {
        tokio::pin!(end);
        let ending = loop {
            self.buffer.clear();
            tokio::select! {
                biased;
                ending = &mut end => break ending,
                read = self.receiver.read_buf(&mut self.buffer) => match read {
                    Ok(1..) => sink(&self.buffer),
                    _ => return end.await,
                },
            }
        };
        // This asks the kernel itself, since the runtime may not have heard of the last bytes yet.
        let mut chunk = [0; 4096];
        let mut drained = 0;
        while drained < MOST_BUFFERED
            && let Ok(count @ 1..) = nix::unistd::read(&self.receiver, &mut chunk)
        {
            sink(&chunk[..count]);
            drained += count;
        }
        ending
    }
}
