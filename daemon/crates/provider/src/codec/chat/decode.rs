//! Reads a Chat Completions stream. Every field is optional, because some server omits it.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::calls::{Assembler, Fragment};
use super::stored;
use crate::codec::shared::{append, parse, text_of};
use crate::codec::stream::{PartialReply, Tokens};
use crate::codec::{Decoder, Flow};
use crate::error::Fault;
use crate::message::Stop;

#[derive(Default)]
pub struct ChatDecoder {
    calls: Assembler,
    reasoning_field: Option<&'static str>,
    details: Vec<Map<String, Value>>,
}

impl Decoder for ChatDecoder {
    fn event(&mut self, data: &str, draft: &mut PartialReply) -> Result<Flow, Fault> {
        if data.trim() == "[DONE]" {
            return Ok(Flow::Done);
        }
        let chunk: Chunk = parse(data)?;
        if chunk.error.is_some() || chunk.object.as_deref() == Some("error") {
            return Err(Fault::reported(data));
        }
        let groq = chunk.x_groq.unwrap_or_default();
        if let Some(error) = groq.error {
            return Err(Fault::reported(error.get()));
        }
        let choice = chunk.choices.into_iter().flatten().next().unwrap_or_default();
        if let Some(error) = choice.error {
            return Err(Fault::reported(error.get()));
        }
        if let Some(delta) = choice.delta.or(choice.message) {
            self.delta(delta, draft)?;
        }
        draft.hidden_pieces += usize::from(chunk.prompt_progress.is_some());
        if let Some(usage) = chunk.usage.or(choice.usage).or(groq.usage) {
            draft.tokens = Some(usage.tokens());
        }
        draft.stop = match choice.finish_reason.as_deref() {
            None | Some("") => draft.stop,
            // A gateway may close every stream with a stop reason of its own.
            _ if draft.stop == Some(Stop::Refused) => draft.stop,
            Some("length" | "model_length") => Some(Stop::Length),
            Some(reason) if is_refusal(reason) => Some(Stop::Refused),
            Some(reason @ ("error" | "insufficient_system_resource")) => {
                return Err(Fault::Broken(format!("the reply stopped with \"{reason}\"")));
            }
            Some(_) => Some(Stop::Finished),
        };
        Ok(Flow::More)
    }

    fn finish(self: Box<Self>, draft: &mut PartialReply) {
        if let Some(field) = self.reasoning_field {
            draft.opaque[stored::FIELD] = field.into();
        }
        if !self.details.is_empty() {
            draft.opaque[stored::DETAILS] = self.details.into();
        }
        if !self.calls.extras.is_empty() {
            draft.opaque[stored::EXTRAS] = self.calls.extras.into();
        }
    }
}

/// Gemini adds a cause to the usual word, and gateways pass on the word of the service behind them.
fn is_refusal(reason: &str) -> bool {
    let others = ["refusal", "safety", "sensitive", "prohibited_content", "guardrail_intervened"];
    reason.starts_with("content_filter")
        || others.iter().any(|other| reason.eq_ignore_ascii_case(other))
}

impl ChatDecoder {
    fn delta(&mut self, delta: Delta, draft: &mut PartialReply) -> Result<(), Fault> {
        if let Some(text) = delta.reasoning_content.filter(|text| !text.is_empty()) {
            draft.reasoning.push_str(&text);
        } else if let Some(text) = delta.reasoning.filter(|text| !text.is_empty()) {
            draft.reasoning.push_str(&text);
            self.reasoning_field = Some("reasoning");
        }
        match delta.content.map(RawValue::get) {
            Some(parts) if parts.starts_with('[') => self.parts(parse(parts)?, draft),
            Some(text) => draft.text.push_str(&parse::<String>(text)?),
            None => {}
        }
        draft.text.push_str(&delta.refusal.unwrap_or_default());
        for detail in delta.reasoning_details.into_iter().flatten() {
            draft.hidden_pieces += 1;
            self.detail(detail);
        }
        for fragment in delta.tool_calls.into_iter().flatten() {
            self.calls.add(fragment, &mut draft.calls);
        }
        Ok(())
    }

    /// Mistral sends content as text and thinking parts.
    fn parts(&mut self, parts: Vec<Value>, draft: &mut PartialReply) {
        for part in parts {
            draft.text.push_str(text_of(&part["text"]));
            for thought in part["thinking"].as_array().into_iter().flatten() {
                draft.reasoning.push_str(text_of(&thought["text"]));
                self.reasoning_field = Some("content");
            }
        }
    }

    /// Joins the pieces of one text or summary. Encrypted entries stay apart.
    fn detail(&mut self, detail: Map<String, Value>) {
        let text_key = match detail.get("type").and_then(Value::as_str) {
            Some("reasoning.text") => "text",
            Some("reasoning.summary") => "summary",
            _ => return self.details.push(detail),
        };
        let is_same = |last: &&mut Map<String, Value>| {
            ["type", "index"].into_iter().all(|key| last.get(key) == detail.get(key))
        };
        let Some(last) = self.details.last_mut().filter(is_same) else {
            return self.details.push(detail);
        };
        for (key, value) in detail {
            if key == text_key {
                append(last, text_key, text_of(&value));
            } else if !value.is_null() && value != "" {
                last.insert(key, value);
            }
        }
    }
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Usage>,
    error: Option<IgnoredAny>,
    object: Option<String>,
    x_groq: Option<Groq<'a>>,
    /// llama.cpp can tell how far it has read the prompt.
    prompt_progress: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Groq<'a> {
    usage: Option<Usage>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    /// In place of `delta`, from a server that does not stream.
    message: Option<Delta<'a>>,
    finish_reason: Option<String>,
    usage: Option<Usage>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Map<String, Value>>>,
    tool_calls: Option<Vec<Fragment>>,
}

#[derive(Deserialize)]
struct Usage {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<CacheUse>,
    prompt_cache_hit_tokens: Option<u64>,
    #[serde(default)]
    cost: Value,
}

#[derive(Default, Deserialize)]
struct CacheUse {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

impl Usage {
    fn tokens(self) -> Tokens {
        let cache = self.prompt_tokens_details.unwrap_or_default();
        Tokens {
            input: self.prompt_tokens.unwrap_or(0),
            cache_read: cache.cached_tokens.or(self.prompt_cache_hit_tokens).unwrap_or(0),
            cache_write: cache.cache_write_tokens.unwrap_or(0),
            output: self.completion_tokens.unwrap_or(0),
            cost: self.cost.as_f64(),
        }
    }
}
