//! Reads a Chat Completions stream. Every field is optional, because some server omits it.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::calls::{Assembler, Fragment};
use super::stored;
use crate::error::fault::Fault;
use crate::wire::decoding::{append, items_of, parse, text_of};
use crate::wire::format::{Decoder, Flow};
use crate::wire::partial_reply::{PartialReply, Tokens};
use crate::wire::stop::record_stop;
use crate::wire::think_tags::{ThinkTags, take_unopened_thought};

#[derive(Default)]
pub struct ChatDecoder {
    calls: Assembler,
    think_tags: ThinkTags,
    reasoning_field: Option<&'static str>,
    details: Vec<Map<String, Value>>,
}

impl Decoder for ChatDecoder {
    fn event(&mut self, data: &str, reply: &mut PartialReply) -> Result<Flow, Fault> {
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
        let choice = chunk.choices.unwrap_or_default().into_iter().next().unwrap_or_default();
        if let Some(error) = choice.error {
            return Err(Fault::reported(error.get()));
        }
        if let Some(delta) = choice.delta.or(choice.message) {
            self.add_delta(delta, reply)?;
        }
        if chunk.prompt_progress.is_some() {
            reply.hidden_pieces += 1;
        }
        if let Some(usage) = chunk.usage.or(choice.usage).or(groq.usage) {
            reply.tokens = Some(usage.tokens());
        }
        // OpenRouter says `stop` or `tool_calls` even where the service behind it failed or was cut.
        for reason in [choice.finish_reason, choice.native_finish_reason].into_iter().flatten() {
            if !reason.is_empty() {
                record_stop(&reason, reply)?;
            }
        }
        Ok(Flow::More)
    }

    fn finish(mut self: Box<Self>, reply: &mut PartialReply) {
        self.think_tags.flush(reply);
        if take_unopened_thought(reply) {
            self.reasoning_field = Some(stored::IN_TAGS);
        }
        if let Some(field) = self.reasoning_field {
            reply.opaque[stored::FIELD] = field.into();
        }
        if !self.details.is_empty() {
            reply.opaque[stored::DETAILS] = self.details.into();
        }
        if !self.calls.extras.is_empty() {
            reply.opaque[stored::EXTRAS] = self.calls.extras.into();
        }
    }
}

impl ChatDecoder {
    fn add_delta(&mut self, delta: Delta, reply: &mut PartialReply) -> Result<(), Fault> {
        if let Some(text) = delta.reasoning_content.filter(|text| !text.is_empty()) {
            reply.reasoning.push_str(&text);
        } else if let Some(text) = delta.reasoning.filter(|text| !text.is_empty()) {
            reply.reasoning.push_str(&text);
            self.reasoning_field = Some("reasoning");
        }
        match delta.content.map(RawValue::get) {
            Some(parts) if parts.starts_with('[') => self.add_parts(parse(parts)?, reply),
            Some(text) => {
                let had_reasoning = !reply.reasoning.is_empty();
                self.think_tags.push(&parse::<String>(text)?, reply);
                if !had_reasoning && !reply.reasoning.is_empty() {
                    self.reasoning_field = Some(stored::IN_TAGS);
                }
            }
            None => {}
        }
        reply.text.push_str(&delta.refusal.unwrap_or_default());
        for detail in delta.reasoning_details.unwrap_or_default() {
            reply.hidden_pieces += 1;
            self.add_detail(detail);
        }
        for fragment in delta.tool_calls.unwrap_or_default() {
            self.calls.add(fragment, &mut reply.calls);
        }
        Ok(())
    }

    /// Mistral sends content as text and thinking parts.
    fn add_parts(&mut self, parts: Vec<Value>, reply: &mut PartialReply) {
        for part in parts {
            reply.text.push_str(text_of(&part["text"]));
            for thought in items_of(&part["thinking"]) {
                reply.reasoning.push_str(text_of(&thought["text"]));
                self.reasoning_field = Some("content");
            }
        }
    }

    /// Joins the pieces of one text or summary. Encrypted entries stay apart.
    fn add_detail(&mut self, detail: Map<String, Value>) {
        let text_key = match detail.get("type").and_then(Value::as_str) {
            Some("reasoning.text") => "text",
            Some("reasoning.summary") => "summary",
            _ => {
                self.details.push(detail);
                return;
            }
        };
        let is_same = |last: &&mut Map<String, Value>| {
            ["type", "index"].into_iter().all(|key| last.get(key) == detail.get(key))
        };
        let Some(last) = self.details.last_mut().filter(is_same) else {
            self.details.push(detail);
            return;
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
    /// A server that does not stream sends this in place of `delta`.
    message: Option<Delta<'a>>,
    finish_reason: Option<String>,
    native_finish_reason: Option<String>,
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
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    /// DeepSeek counts what it read from the cache here.
    prompt_cache_hit_tokens: Option<u64>,
    /// Kimi counts what it read from the cache here.
    cached_tokens: Option<u64>,
    /// LiteLLM counts what Claude wrote to the cache here.
    cache_creation_input_tokens: Option<u64>,
    #[serde(default)]
    cost: Value,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    audio_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl Usage {
    fn tokens(self) -> Tokens {
        let prompt = self.prompt_tokens_details.unwrap_or_default();
        let completion = self.completion_tokens_details.unwrap_or_default();
        let input = self.prompt_tokens.unwrap_or(0);
        let output = self.completion_tokens.unwrap_or(0);
        // xAI and Gemini count reasoning only in the total, and Mistral does so with audio.
        let gap = self.total_tokens.unwrap_or(0).saturating_sub(input).saturating_sub(output);
        let reasoning = match completion.reasoning_tokens {
            Some(reasoning) => gap.min(reasoning),
            None => gap.saturating_sub(prompt.audio_tokens.unwrap_or(0)),
        };
        let cache_reads = [prompt.cached_tokens, self.prompt_cache_hit_tokens, self.cached_tokens];
        Tokens {
            input,
            cache_read: cache_reads.into_iter().flatten().max().unwrap_or(0),
            cache_write: prompt
                .cache_write_tokens
                .or(self.cache_creation_input_tokens)
                .unwrap_or(0),
            output: output + reasoning,
            cost: self.cost.as_f64(),
        }
    }
}
