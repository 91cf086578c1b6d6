//! The body of a streamed response, read ahead by a task of its own.
//!
//! HTTP/1 hands over one chunk, which is one event, and waits until that is taken. So a reader that
//! decodes as it goes would be woken for each event of a flood. This one gets them many at a time.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use reqwest::Response;
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio::time::timeout;
use tokio_util::io::ReaderStream;
use tokio_util::task::AbortOnDropHandle;

use crate::error::fault::Fault;

const READ_AHEAD_BYTES: usize = 256 << 10;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// Dropping it closes the connection.
pub struct Body {
    pipe: ReaderStream<DuplexStream>,
    reading: AbortOnDropHandle<io::Result<()>>,
}

impl Body {
    pub fn read(mut response: Response) -> Self {
        let (mut writer, reader) = tokio::io::duplex(READ_AHEAD_BYTES);
        let reading = tokio::spawn(async move {
            let broken = |error: reqwest::Error| io::Error::other(Fault::from(error));
            while let Some(chunk) = response.chunk().await.map_err(broken)? {
                writer.write_all(&chunk).await?;
            }
            Ok(())
        });
        Self { pipe: ReaderStream::new(reader), reading: AbortOnDropHandle::new(reading) }
    }

    /// The stream fails when a wait for a chunk takes longer than `silence` says.
    pub fn chunks(
        &mut self,
        silence: impl Fn() -> Duration + Send,
    ) -> impl Stream<Item = io::Result<Bytes>> + Send {
        stream::try_unfold(self, move |body| {
            let silence = silence();
            async move {
                let Ok(next) = timeout(silence, body.pipe.next()).await else {
                    return Err(io::Error::other(Fault::Silent(silence)));
                };
                match next {
                    Some(chunk) => Ok(Some((chunk?, body))),
                    None => (&mut body.reading).await?.map(|()| None),
                }
            }
        })
    }

    /// Reads the rest in the background, so that the connection can be used again.
    pub fn drain(mut self) {
        if !self.reading.is_finished() {
            tokio::spawn(timeout(DRAIN_TIMEOUT, async move {
                while let Some(Ok(_)) = self.pipe.next().await {}
                // The reading task must live until here.
                drop(self);
            }));
        }
    }
}
