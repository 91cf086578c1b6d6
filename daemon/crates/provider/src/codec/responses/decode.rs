//! Reads a Responses stream. Text comes from the deltas, and all else from the finished items.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::fault::Fault;
use crate::message::{CallDraft, RawCall, Stop};
use crate::wire::decoding::{arguments_of, items_of, parse, text_of};
use crate::wire::format::{Decoder, Flow};
use crate::wire::partial_reply::{PartialReply, Tokens};

#[derive(Default)]
pub struct ResponsesDecoder {
    items: Vec<Value>,
    /// What the model says of its work, until it is clear whether the answer follows.
    commentary: Option<String>,
}

impl Decoder for ResponsesDecoder {
    fn event(&mut self, data: &str, reply: &mut PartialReply) -> Result<Flow, Fault> {
        let event: Event = parse(data)?;
        if event.kind == "error" || !event.error.is_null() {
            return Err(Fault::reported(data));
        }
        match event.kind.strip_prefix("response.").unwrap_or_default() {
            "failed" => return Err(Fault::reported(event.response["error"].to_string())),
            "output_text.delta" | "refusal.delta" => match &mut self.commentary {
                Some(commentary) => {
                    commentary.push_str(text_of(&event.delta));
                    reply.hidden_pieces += text_of(&event.delta).len();
                }
                None => reply.text.push_str(text_of(&event.delta)),
            },
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                reply.reasoning.push_str(text_of(&event.delta));
            }
            "reasoning_summary_part.added" if !reply.reasoning.is_empty() => {
                reply.reasoning.push_str("\n\n");
            }
            "output_item.added" => {
                reply.hidden_pieces += 1;
                reply.draft = event.item["name"].as_str().map(CallDraft::new);
                self.start_item(&event.item, reply);
            }
            "output_item.done" => {
                reply.hidden_pieces += 1;
                self.items.push(event.item);
            }
            "completed" | "incomplete" => {
                reply.text.push_str(&self.commentary.take().unwrap_or_default());
                self.complete(event.response, reply)?;
                return Ok(Flow::Done);
            }
            "function_call_arguments.delta" | "custom_tool_call_input.delta" => {
                reply.hidden_pieces += text_of(&event.delta).len();
                if let Some(draft) = &mut reply.draft {
                    draft.push(text_of(&event.delta));
                }
            }
            _ if !text_of(&event.delta).is_empty() => reply.hidden_pieces += 1,
            _ => {}
        }
        Ok(Flow::More)
    }
}

impl ResponsesDecoder {
    /// Commentary before a call is the reply's text. Before the answer, it counts as reasoning.
    fn start_item(&mut self, item: &Value, reply: &mut PartialReply) {
        if is_commentary(item) {
            match &mut self.commentary {
                Some(earlier) => earlier.push_str("\n\n"),
                None => self.commentary = Some(String::new()),
            }
        } else if item["type"] != "reasoning"
            && let Some(commentary) = self.commentary.take()
        {
            let is_answer = item["type"] == "message";
            let target = if is_answer { &mut reply.reasoning } else { &mut reply.text };
            if !target.is_empty() {
                target.push_str("\n\n");
            }
            target.push_str(&commentary);
        }
    }

    fn complete(&mut self, mut response: Value, reply: &mut PartialReply) -> Result<(), Fault> {
        if let status @ ("failed" | "cancelled") = text_of(&response["status"]) {
            return Err(Fault::Broken(format!("the reply stopped with \"{status}\"")));
        }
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
        // Some servers send no deltas, or tell a message's phase only here.
        let (comments, answers): (Vec<&Value>, Vec<&Value>) = items
            .iter()
            .filter(|item| item["type"] == "message")
            .partition(|item| is_commentary(item));
        let answer = text_of_messages(&answers);
        if !answer.is_empty() && (reply.text.is_empty() || !comments.is_empty()) {
            reply.text = answer;
        } else if reply.text.is_empty() {
            reply.text = text_of_messages(&comments);
        }
        if items.iter().any(|item| item["type"] == "reasoning" || item["phase"].is_string()) {
            reply.opaque = items.into();
        }
        Ok(())
    }
}

fn is_commentary(item: &Value) -> bool {
    item["phase"] == "commentary"
}

fn text_of_messages(messages: &[&Value]) -> String {
    let parts = messages.iter().flat_map(|message| items_of(&message["content"]));
    parts.map(|part| text_of(&part["text"])).collect()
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
