//! Turns the bytes of a response into a reply, within limits on its size.

use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use sse_stream::SseByteStream;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;

use super::format::{Flow, Framing, WireFormat};
use super::partial_reply::PartialReply;
use crate::error::fault::Fault;

const MAX_EVENT_BYTES: usize = 16 << 20;
const MAX_REPLY_BYTES: usize = 16 << 20;
/// This bounds what decoders hold back. The framing of a delta is many times the size of its text.
const MAX_STREAM_BYTES: usize = 256 << 20;
const MAX_CALLS: usize = 1024;

/// Decodes `body` up to its last event, and calls `on_event` after each event.
pub async fn read_reply(
    format: &dyn WireFormat,
    body: impl Stream<Item = io::Result<Bytes>> + Send + Unpin,
    mut on_event: impl FnMut(&mut PartialReply),
) -> Result<PartialReply, Fault> {
    let bytes_since_event = AtomicUsize::new(0);
    let body = body.map(|chunk| {
        let chunk = chunk?;
        if bytes_since_event.fetch_add(chunk.len(), Relaxed) > MAX_EVENT_BYTES {
            return Err(io::Error::other(Fault::Oversized("a line")));
        }
        Ok(chunk)
    });
    let mut events = split_into_events(format.framing(), body).await?;

    let mut reply = PartialReply::default();
    let mut decoder = format.decoder();
    let mut stream_bytes = 0;
    loop {
        let data = match events.next().await {
            Some(Ok(data)) => data,
            // After the stop reason, only the usage and the end marker can be missing.
            _ if reply.has_stopped() => break,
            Some(Err(fault)) => return Err(fault),
            None => return Err(Fault::Broken("the stream ended in mid-reply".into())),
        };
        bytes_since_event.store(0, Relaxed);
        stream_bytes += data.len();
        if data.trim().is_empty() {
            continue;
        }
        let flow = decoder.event(&data, &mut reply)?;
        if stream_bytes > MAX_STREAM_BYTES
            || reply.calls.len() > MAX_CALLS
            || reply.size() > MAX_REPLY_BYTES
        {
            return Err(Fault::Oversized("a reply"));
        }
        on_event(&mut reply);
        if flow == Flow::Done {
            break;
        }
    }
    decoder.finish(&mut reply);
    on_event(&mut reply);
    Ok(reply)
}

/// The first byte of the body tells what it is, since content types are often wrong.
async fn split_into_events<'a>(
    framing: Framing,
    mut body: impl Stream<Item = io::Result<Bytes>> + Send + Unpin + 'a,
) -> Result<BoxStream<'a, Result<String, Fault>>, Fault> {
    let mut head = Bytes::new();
    while head.trim_ascii_start().is_empty() {
        head = body.try_next().await?.ok_or_else(|| Fault::Broken("the reply is empty".into()))?;
    }
    let first_byte = head.trim_ascii_start()[0];
    let body = stream::iter([Ok(head)]).chain(body);
    match (framing, first_byte) {
        // An HTML page or a JSON array is some kind of error.
        (_, b'<' | b'[') => Err(Fault::reported(read_to_end(body).await?)),
        (Framing::JsonLines, _) => Ok(lines(body).boxed()),
        // The server did not stream. An object without choices is some kind of error.
        (Framing::ServerSentEvents, b'{') => {
            let text = read_to_end(body).await?;
            if !text.contains("\"choices\"") {
                return Err(Fault::reported(text));
            }
            Ok(stream::iter([Ok(text)]).boxed())
        }
        (Framing::ServerSentEvents, _) => Ok(server_sent_events(body).boxed()),
    }
}

fn lines(body: impl Stream<Item = io::Result<Bytes>>) -> impl Stream<Item = Result<String, Fault>> {
    FramedRead::new(StreamReader::new(body), LinesCodec::new()).map_err(|error| match error {
        LinesCodecError::Io(error) => error.into(),
        LinesCodecError::MaxLineLengthExceeded => Fault::Oversized("a line"),
    })
}

fn server_sent_events(
    body: impl Stream<Item = io::Result<Bytes>>,
) -> impl Stream<Item = Result<String, Fault>> {
    // A last event counts even without the blank line after it.
    let body = body.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
    SseByteStream::new(body.map_err(Fault::from)).map(|event| match event {
        Ok(event) => Ok(event.data.unwrap_or_default()),
        Err(sse_stream::Error::Body(error)) => match error.downcast::<Fault>() {
            Ok(fault) => Err(*fault),
            Err(error) => Err(Fault::Broken(error.to_string())),
        },
        Err(error) => Err(Fault::Broken(error.to_string())),
    })
}

async fn read_to_end(body: impl Stream<Item = io::Result<Bytes>>) -> io::Result<String> {
    let bytes = body.map_ok(Vec::from).try_concat().await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
