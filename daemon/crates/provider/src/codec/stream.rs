//! Turns the bytes of a response into a reply, within bounds.

use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use cxagent_protocol::Usage;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;

use super::{Flow, Format};
use crate::config::Pricing;
use crate::error::Fault;
use crate::message::{Progress, RawCall, Reasoning, Reply, Stop};

const MAX_EVENT_BYTES: usize = 16 << 20;
const MAX_REPLY_BYTES: usize = 16 << 20;
/// Bounds what decoders keep aside. The framing of a delta is many times the size of its text.
const MAX_STREAM_BYTES: usize = 256 << 20;
const MAX_CALLS: usize = 1024;

/// Reads `body` into `draft` up to its last event, and calls `watch` after each event.
pub async fn read_reply(
    format: Format,
    body: impl Stream<Item = io::Result<Bytes>> + Send + Unpin,
    mut watch: impl FnMut(&mut PartialReply),
) -> Result<PartialReply, Fault> {
    let mut draft = PartialReply::default();
    let mut decoder = format.decoder();
    let mut total = 0;
    let unframed = AtomicUsize::new(0);
    let body = body.map(|chunk| {
        let chunk = chunk?;
        let is_endless = unframed.fetch_add(chunk.len(), Relaxed) > MAX_EVENT_BYTES;
        if is_endless { Err(io::Error::other(Fault::Oversized("a line"))) } else { Ok(chunk) }
    });
    let mut events = events(format, body).await?;
    loop {
        let data = match events.next().await {
            Some(Ok(data)) => data,
            // After the stop reason, only the usage and the end marker can be missing.
            _ if draft.stop.is_some() => break,
            Some(Err(fault)) => return Err(fault),
            None => return Err(Fault::Broken("the stream ended in mid-reply".into())),
        };
        unframed.store(0, Relaxed);
        total += data.len();
        if data.trim().is_empty() {
            continue;
        }
        let flow = decoder.event(&data, &mut draft)?;
        let is_endless = total > MAX_STREAM_BYTES || draft.calls.len() > MAX_CALLS;
        if is_endless || draft.size() > MAX_REPLY_BYTES {
            return Err(Fault::Oversized("a reply"));
        }
        watch(&mut draft);
        if flow == Flow::Done {
            break;
        }
    }
    decoder.finish(&mut draft);
    Ok(draft)
}

/// Splits a body into events. Its first byte decides how, since content types are often wrong.
async fn events<'a>(
    format: Format,
    mut body: impl Stream<Item = io::Result<Bytes>> + Send + Unpin + 'a,
) -> Result<BoxStream<'a, Result<String, Fault>>, Fault> {
    let mut head = Bytes::new();
    while head.trim_ascii_start().is_empty() {
        head = body.try_next().await?.ok_or_else(|| Fault::Broken("the reply is empty".into()))?;
    }
    let first = head.trim_ascii_start()[0];
    let body = stream::iter([Ok(head)]).chain(body);
    Ok(match (format, first) {
        (_, b'<' | b'[') => return Err(Fault::reported(whole(body).await?)),
        (Format::Ollama, _) => FramedRead::new(StreamReader::new(body), LinesCodec::new())
            .map_err(|error| match error {
                LinesCodecError::Io(error) => error.into(),
                LinesCodecError::MaxLineLengthExceeded => Fault::Oversized("a line"),
            })
            .boxed(),
        // The server did not stream. An object without choices is some kind of error.
        (_, b'{') => match whole(body).await? {
            text if text.contains("\"choices\"") => stream::iter([Ok(text)]).boxed(),
            text => return Err(Fault::reported(text)),
        },
        _ => server_sent_events(body).boxed(),
    })
}

fn server_sent_events(
    body: impl Stream<Item = io::Result<Bytes>>,
) -> impl Stream<Item = Result<String, Fault>> {
    // A last event counts even without the blank line after it.
    let body = body.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
    SseByteStream::new(body.map_err(Fault::from)).map(|event| match event {
        Ok(event) => Ok(event.data.unwrap_or_default()),
        Err(sse_stream::Error::Body(error)) => Err(error
            .downcast()
            .map_or_else(|error| Fault::Broken(error.to_string()), |fault| *fault)),
        Err(error) => Err(Fault::Broken(error.to_string())),
    })
}

async fn whole(body: impl Stream<Item = io::Result<Bytes>>) -> io::Result<String> {
    let bytes = body.map_ok(Vec::from).try_concat().await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// A reply as far as it has arrived.
#[derive(Debug, Default)]
pub struct PartialReply {
    pub(super) text: String,
    pub(super) reasoning: String,
    /// Becomes [`Reasoning::opaque`].
    pub(super) opaque: Value,
    pub(super) calls: Vec<RawCall>,
    pub(super) stop: Option<Stop>,
    pub(super) tokens: Option<Tokens>,
    /// Counts the pieces of work that a decoder keeps aside or drops, such as encrypted reasoning.
    pub(super) hidden_pieces: usize,
    shown_text: usize,
    shown_reasoning: usize,
}

impl PartialReply {
    /// The reasoning and text that have come since this was last called.
    pub fn news(&mut self) -> impl Iterator<Item = Progress> + use<> {
        let unseen = |text: &str, shown: &mut usize| {
            let piece = &text[std::mem::replace(shown, text.len())..];
            (!piece.is_empty()).then(|| piece.to_owned())
        };
        let reasoning = unseen(&self.reasoning, &mut self.shown_reasoning);
        let text = unseen(&self.text, &mut self.shown_text);
        reasoning.map(Progress::Reasoning).into_iter().chain(text.map(Progress::Text))
    }

    /// The bytes that the model has produced.
    pub fn size(&self) -> usize {
        let calls = self.calls.iter().map(|call| call.name.len() + call.arguments.len());
        self.text.len() + self.reasoning.len() + calls.sum::<usize>()
    }

    /// A number that grows whenever the model has done something.
    pub fn progress(&self) -> usize {
        self.size() + self.hidden_pieces
    }

    pub fn has_stopped(&self) -> bool {
        self.stop.is_some()
    }

    pub fn into_reply(mut self, producer: &str, pricing: Option<Pricing>) -> Reply {
        let stop = self.stop.unwrap_or_default();
        if stop == Stop::Refused {
            // A filter may have cut or condemned any of the calls. The opaque part names them too.
            self.calls.clear();
            self.reasoning.clear();
            self.opaque = Value::Null;
        }
        // A last call with no arguments may have been cut before them, and then must not run.
        let whole_calls = self.calls.len().saturating_sub(usize::from(stop == Stop::Length));
        for call in &mut self.calls[..whole_calls] {
            if call.arguments.trim().is_empty() {
                call.arguments = "{}".into();
            }
        }
        let has_reasoning = !self.reasoning.is_empty() || !self.opaque.is_null();
        Reply {
            text: self.text,
            reasoning: has_reasoning.then(|| Reasoning {
                producer: producer.into(),
                text: self.reasoning,
                opaque: self.opaque,
            }),
            calls: self.calls,
            stop,
            usage: self.tokens.and_then(|tokens| tokens.usage(pricing)),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tokens {
    /// All of the prompt, with the two parts below.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    pub cost: Option<f64>,
}

impl Tokens {
    /// Some servers send zeros where they have not counted.
    fn usage(self, pricing: Option<Pricing>) -> Option<Usage> {
        (self.input > 0 || self.output > 0).then(|| Usage {
            input_tokens: self.input,
            cached_tokens: self.cache_read,
            output_tokens: self.output,
            cost: pricing.map(|pricing| self.cost_at(pricing)).or(self.cost),
        })
    }

    fn cost_at(self, pricing: Pricing) -> f64 {
        let fresh = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
        let parts = [
            (fresh, pricing.input),
            (self.cache_read, pricing.cached_input.unwrap_or(pricing.input)),
            (self.cache_write, pricing.cache_write.unwrap_or(pricing.input)),
            (self.output, pricing.output),
        ];
        parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6
    }
}
