//! Reads a Responses stream. Text comes from the deltas, and all else from the finished items.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::fault::Fault;
use crate::message::{RawCall, Stop};
use crate::wire::decoding::{arguments_of, items_of, parse, text_of};
use crate::wire::format::{Decoder, Flow};
use crate::wire::partial_reply::{PartialReply, Tokens};

#[derive(Default)]
pub struct ResponsesDecoder {
    items: Vec<Value>,
}

impl Decoder for ResponsesDecoder {
    fn event(&mut self, data: &str, reply: &mut PartialReply) -> Result<Flow, Fault> {
        let event: Event = parse(data)?;
        if event.kind == "error" || !event.error.is_null() {
            return Err(Fault::reported(data));
        }
        match event.kind.strip_prefix("response.").unwrap_or_default() {
            "failed" => return Err(Fault::reported(event.response["error"].to_string())),
            "output_text.delta" | "refusal.delta" => reply.text.push_str(text_of(&event.delta)),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                reply.reasoning.push_str(text_of(&event.delta));
            }
            "reasoning_summary_part.added" if !reply.reasoning.is_empty() => {
                reply.reasoning.push_str("\n\n");
            }
            "output_item.added" => reply.hidden_pieces += 1,
            "output_item.done" => {
                reply.hidden_pieces += 1;
                self.items.push(event.item);
            }
            "completed" | "incomplete" => {
                self.complete(event.response, reply);
                return Ok(Flow::Done);
            }
            _ if !text_of(&event.delta).is_empty() => reply.hidden_pieces += 1,
            _ => {}
        }
        Ok(Flow::More)
    }
}

impl ResponsesDecoder {
    fn complete(&mut self, mut response: Value, reply: &mut PartialReply) {
        reply.stop = Some(match response["incomplete_details"]["reason"].as_str() {
            Some("content_filter") => Stop::Refused,
            Some(_) => Stop::Length,
            None if response["status"] == "incomplete" => Stop::Length,
            None => Stop::Finished,
        });
        let count =
            |path: &str| response["usage"].pointer(path).and_then(Value::as_u64).unwrap_or(0);
        reply.tokens = Some(Tokens {
            input: count("/input_tokens"),
            cache_read: count("/input_tokens_details/cached_tokens"),
            cache_write: count("/input_tokens_details/cache_write_tokens"),
            output: count("/output_tokens"),
            cost: response["usage"]["cost"].as_f64(),
        });

        // The final list is the fuller one: Azure gives encrypted reasoning only there.
        let items = match response.get_mut("output").map(Value::take) {
            Some(Value::Array(output)) if output.len() >= self.items.len() => output,
            _ => std::mem::take(&mut self.items),
        };
        let of_type = |kind: &'static str| items.iter().filter(move |item| item["type"] == kind);
        for item in &items {
            let arguments = match text_of(&item["type"]) {
                "function_call" => arguments_of(item["arguments"].clone()),
                "custom_tool_call" => json!({"input": text_of(&item["input"])}).to_string(),
                _ => continue,
            };
            reply.calls.push(RawCall {
                id: text_of(&item["call_id"]).into(),
                name: text_of(&item["name"]).into(),
                arguments,
            });
        }
        if reply.text.is_empty() {
            for message in of_type("message") {
                for part in items_of(&message["content"]) {
                    reply.text.push_str(text_of(&part["text"]));
                }
            }
        }
        if items.iter().any(|item| item["type"] == "reasoning" || item["phase"].is_string()) {
            reply.opaque = items.into();
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    delta: Value,
    item: Value,
    response: Value,
    error: Value,
}
