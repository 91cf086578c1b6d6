//! Tests of the wire formats, and the functions that they share.

mod captured;
mod requests;
mod streams;

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use serde_json::{Value, json};

use super::Format;
use crate::error::fault::Fault;
use crate::message::{Progress, Reply, Stop};
use crate::wire::stream::read_reply;

const PRODUCER: &str = "this model";

/// Reads a body that arrives in these pieces, and checks that what was shown adds up to the reply.
fn read<'a>(format: Format, pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Reply, Fault> {
    let pieces: Vec<_> = pieces.into_iter().map(Bytes::copy_from_slice).map(Ok).collect();
    let mut shown = Vec::new();
    let reading = read_reply(format.wire(), stream::iter(pieces), |reply| {
        reply.report_progress(|progress| shown.push(progress));
    });
    let reply = reading.now_or_never().unwrap()?.into_reply(PRODUCER, None);
    let mut text = String::new();
    let mut thought = String::new();
    for progress in shown {
        match progress {
            Progress::Text(piece) => text += &piece,
            Progress::Reasoning(piece) => thought += &piece,
            Progress::Call(draft) => assert!(draft.bytes >= draft.start.len()),
            other => panic!("a stream showed {other:?}"),
        }
    }
    assert_eq!(text, reply.text);
    assert_eq!(thought, reply.reasoning.as_ref().map_or("", |reasoning| &reasoning.text));
    Ok(reply)
}

/// Checks the reply, with the body whole, split at every byte, and in pieces of a few sizes.
#[track_caller]
fn check(format: Format, body: &str, expected: Value) {
    for size in [body.len(), 1, 2, 3, 7, 100] {
        let reply = read(format, body.as_bytes().chunks(size)).unwrap();
        assert_eq!(summary(reply), expected, "in pieces of {size}:\n{body}");
    }
}

/// A reply without the parts that are empty or usual.
fn summary(reply: Reply) -> Value {
    let calls = reply.calls.iter().map(|call| json!([call.id, call.name, call.arguments]));
    let mut summary = json!({
        "thought": reply.reasoning.map(|reasoning| reasoning.text),
        "text": reply.text,
        "calls": calls.collect::<Value>(),
        "stop": (reply.stop != Stop::Finished).then(|| format!("{:?}", reply.stop)),
        "tokens": reply.usage.map(|used| [used.input_tokens, used.cached_tokens, used.output_tokens]),
        "cost": reply.usage.and_then(|used| used.cost),
    });
    let empty = [json!(null), json!(""), json!([])];
    summary.as_object_mut().unwrap().retain(|_, value| !empty.contains(value));
    summary
}

fn sse(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// A whole Chat Completions stream with these deltas.
fn chat_stream(deltas: impl IntoIterator<Item = Value>) -> String {
    let chunks = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    sse(chunks.chain([json!({"choices": [{"finish_reason": "stop"}]})])) + "data: [DONE]\n\n"
}

/// A Messages stream with thinking before and between its other blocks.
fn thinking_stream() -> String {
    let start = |index: u8, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta =
        |index: u8, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let usage = json!({"input_tokens": 5, "cache_read_input_tokens": 70, "cache_creation_input_tokens": 25, "output_tokens": 1});
    sse([
        json!({"type": "message_start", "message": {"usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": ""})),
        delta(0, json!({"type": "thinking_delta", "thinking": "Hm."})),
        json!({"type": "ping"}),
        delta(0, json!({"type": "signature_delta", "signature": "sig"})),
        start(1, json!({"type": "text", "text": ""})),
        delta(1, json!({"type": "text_delta", "text": "Voilà."})),
        start(2, json!({"type": "redacted_thinking", "data": "xyz"})),
        start(3, json!({"type": "tool_use", "id": "a", "name": "f", "input": {}})),
        delta(3, json!({"type": "input_json_delta", "partial_json": ""})),
        start(4, json!({"type": "a_future_block"})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"input_tokens": null, "output_tokens": 9}}),
        json!({"type": "message_stop"}),
    ])
}
