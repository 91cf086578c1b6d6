//! Reads a Gemini stream. Text comes in pieces, calls come whole, and no event marks the end.

use serde_json::{Value, json};

use super::names;
use crate::error::fault::Fault;
use crate::message::{RawCall, Stop};
use crate::wire::decoding::{arguments_of, items_of, parse, text_of};
use crate::wire::format::{Decoder, Flow};
use crate::wire::partial_reply::{PartialReply, Tokens};

#[derive(Default)]
pub struct GeminiDecoder {
    layout: Vec<Value>,
}

impl Decoder for GeminiDecoder {
    fn event(&mut self, data: &str, reply: &mut PartialReply) -> Result<Flow, Fault> {
        let event: Value = parse(data)?;
        if !event["error"].is_null() {
            return Err(Fault::reported(data));
        }
        let candidate = &event["candidates"][0];
        for part in items_of(&candidate["content"]["parts"]) {
            self.add_part(part, reply);
        }
        if let Some(tokens) = tokens(&event["usageMetadata"]) {
            reply.tokens = Some(tokens);
        }
        if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
            reply.refuse(&[reason, text_of(&event["promptFeedback"]["blockReasonMessage"])]);
        }
        match text_of(&candidate["finishReason"]) {
            "" | "FINISH_REASON_UNSPECIFIED" => {}
            "STOP" => reply.stop = Some(Stop::Finished),
            "MAX_TOKENS" | "CONTINUATION" => reply.stop = Some(Stop::Length),
            // These are slips of the model, which another attempt usually doesn't repeat.
            reason if reason.starts_with("MALFORMED_") || reason == "UNEXPECTED_TOOL_CALL" => {
                return Err(Fault::Broken(format!("the model's reply was invalid ({reason})")));
            }
            reason => reply.refuse(&[reason, text_of(&candidate["finishMessage"])]),
        }
        Ok(Flow::More)
    }

    fn finish(self: Box<Self>, reply: &mut PartialReply) {
        let must_go_back = |part: &Value| is_signed(part) || part["hasId"] == true;
        if self.layout.iter().any(must_go_back) {
            reply.opaque = self.layout.into();
        }
    }
}

impl GeminiDecoder {
    fn add_part(&mut self, part: &Value, reply: &mut PartialReply) {
        let text = text_of(&part["text"]);
        let call = &part["functionCall"];
        let mut stored = if call.is_object() {
            let id = text_of(&call["id"]);
            reply.calls.push(RawCall {
                id: id.into(),
                name: names::unescape(text_of(&call["name"])).into(),
                arguments: arguments_of(call["args"].clone()),
            });
            json!({"hasId": !id.is_empty()})
        } else if part["thought"] == true {
            reply.reasoning.push_str(text);
            if !is_signed(part) {
                return;
            }
            json!({"text": text, "thought": true})
        } else {
            reply.text.push_str(text);
            if !is_signed(part) {
                return self.add_unsigned_text(text.len() as u64);
            }
            json!({"length": text.len()})
        };
        if is_signed(part) {
            reply.hidden_pieces += 1;
            stored["thoughtSignature"] = part["thoughtSignature"].clone();
        }
        self.layout.push(stored);
    }

    /// Pieces of text join, unless one of them is signed.
    fn add_unsigned_text(&mut self, length: u64) {
        if let Some(last) = self.layout.last_mut()
            && !is_signed(last)
            && let Some(earlier) = last["length"].as_u64()
        {
            last["length"] = (earlier + length).into();
        } else if length > 0 {
            self.layout.push(json!({"length": length}));
        }
    }
}

fn is_signed(part: &Value) -> bool {
    !text_of(&part["thoughtSignature"]).is_empty()
}

/// Counts of zero are left out, and Vertex has no counts at all before the last event.
fn tokens(usage: &Value) -> Option<Tokens> {
    let count = |name: &str| usage[name].as_u64().unwrap_or(0);
    Some(Tokens {
        input: usage["promptTokenCount"].as_u64()?,
        cache_read: count("cachedContentTokenCount"),
        output: count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount")),
        ..Tokens::default()
    })
}
