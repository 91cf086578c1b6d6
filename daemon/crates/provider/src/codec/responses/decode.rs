//! Reads a Responses stream. Text comes from the deltas, and all else from the finished items.

use serde::Deserialize;
use serde_json::Value;

use crate::codec::shared::{arguments_of, parse, text_of};
use crate::codec::stream::{PartialReply, Tokens};
use crate::codec::{Decoder, Flow};
use crate::error::Fault;
use crate::message::{RawCall, Stop};

#[derive(Default)]
pub struct ResponsesDecoder {
    items: Vec<Value>,
}

impl Decoder for ResponsesDecoder {
    fn event(&mut self, data: &str, draft: &mut PartialReply) -> Result<Flow, Fault> {
        let event: Event = parse(data)?;
        match event.kind.strip_prefix("response.").unwrap_or_default() {
            _ if event.kind == "error" || !event.error.is_null() => {
                return Err(Fault::reported(data));
            }
            "failed" => return Err(Fault::reported(event.response["error"].to_string())),
            "output_text.delta" | "refusal.delta" => draft.text.push_str(text_of(&event.delta)),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                draft.reasoning.push_str(text_of(&event.delta));
            }
            "reasoning_summary_part.added" if !draft.reasoning.is_empty() => {
                draft.reasoning.push_str("\n\n");
            }
            "output_item.added" => draft.hidden_pieces += 1,
            "output_item.done" => {
                draft.hidden_pieces += 1;
                self.items.push(event.item);
            }
            "completed" | "incomplete" => {
                self.complete(event.response, draft);
                return Ok(Flow::Done);
            }
            _ if !text_of(&event.delta).is_empty() => draft.hidden_pieces += 1,
            _ => {}
        }
        Ok(Flow::More)
    }
}

impl ResponsesDecoder {
    fn complete(&mut self, mut response: Value, draft: &mut PartialReply) {
        draft.stop = Some(match response["incomplete_details"]["reason"].as_str() {
            Some("content_filter") => Stop::Refused,
            Some(_) => Stop::Length,
            None if response["status"] == "incomplete" => Stop::Length,
            None => Stop::Finished,
        });
        let count =
            |path: &str| response["usage"].pointer(path).and_then(Value::as_u64).unwrap_or(0);
        draft.tokens = Some(Tokens {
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
        draft.calls.extend(of_type("function_call").map(|item| RawCall {
            id: text_of(&item["call_id"]).into(),
            name: text_of(&item["name"]).into(),
            arguments: arguments_of(item["arguments"].clone()),
        }));
        if draft.text.is_empty() {
            let parts = of_type("message").filter_map(|item| item["content"].as_array()).flatten();
            draft.text.extend(parts.map(|part| text_of(&part["text"])));
        }
        if items.iter().any(|item| item["type"] == "reasoning" || item["phase"].is_string()) {
            draft.opaque = items.into();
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
