//! Reads what a server's list says about one model.

use cxagent_protocol::Effort;
use serde_json::Value;

use crate::catalogue;
use crate::facts::Told;
use crate::pricing::{LongContext, Pricing};
use crate::thinking::{Efforts, Thinking};
use crate::wire::decoding::items_of;

/// These are the fields of llama.cpp, vLLM, Anthropic, OpenRouter, Groq, Gemini and Copilot.
const WINDOW_PATHS: [&str; 7] = [
    "/meta/n_ctx",
    "/max_model_len",
    "/max_input_tokens",
    "/context_length",
    "/context_window",
    "/inputTokenLimit",
    "/capabilities/limits/max_prompt_tokens",
];
const OUTPUT_PATHS: [&str; 6] = [
    "/max_output_tokens",
    "/max_tokens",
    "/top_provider/max_completion_tokens",
    "/max_completion_tokens",
    "/outputTokenLimit",
    "/capabilities/limits/max_output_tokens",
];
/// Servers that run a model themselves call these its owner. The last is LM Studio's.
const SELF_RUN_OWNERS: [&str; 5] =
    ["llamacpp", "vllm", "sglang", "koboldcpp", "organization_owner"];

/// The model's name, without the `models/` that Gemini puts before it.
pub fn name_of(entry: &Value) -> Option<&str> {
    let name = entry["id"].as_str().or(entry["name"].as_str())?;
    match name.strip_prefix("models/") {
        Some(rest) if entry["owned_by"] == "google" || entry.get("inputTokenLimit").is_some() => {
            Some(rest)
        }
        _ => Some(name),
    }
}

/// Whether the entry says that the model is of no use to an agent.
pub fn cannot_call_tools(entry: &Value) -> bool {
    let lacks = |list: &str, word: &str| {
        entry[list].as_array().is_some_and(|words| !words.iter().any(|listed| listed == word))
    };
    entry["capabilities"]["function_calling"] == false
        || name_of(entry).is_some_and(|name| name.ends_with(":batch"))
        || lacks("supported_parameters", "tools")
        || lacks("supportedGenerationMethods", "generateContent")
        || lacks("output_modalities", "text")
}

pub fn told_by(entry: &Value) -> Told {
    let first =
        |paths: &[&str]| paths.iter().find_map(|path| positive_number(entry.pointer(path)?));
    let mut window = first(&WINDOW_PATHS);
    // This is Mistral's field. LM Studio has it too, without `capabilities`, for a window that
    // isn't in use.
    if window.is_none() && entry.get("capabilities").is_some() {
        window = positive_number(&entry["max_context_length"]);
    }
    let is_self_run = SELF_RUN_OWNERS.iter().any(|owner| entry["owned_by"] == *owner)
        || first(&["/meta/n_ctx", "/meta/n_ctx_train", "/max_model_len"]).is_some();
    Told {
        window,
        max_output: first(&OUTPUT_PATHS),
        pricing: pricing(&entry["pricing"]),
        thinking: anthropic_thinking(entry).or_else(|| gateway_thinking(entry)),
        is_self_run,
    }
}

pub fn positive_number(value: &Value) -> Option<u64> {
    value.as_u64().filter(|number| *number > 0)
}

/// OpenRouter gives dollars for one token, as text. A negative price is one that varies.
fn pricing(prices: &Value) -> Option<Pricing> {
    let price = |key: &str| {
        let per_token: f64 = prices[key].as_str()?.parse().ok()?;
        // Rounding keeps 0.0000032 from becoming 3.1999999999999997.
        (0.0..1.0).contains(&per_token).then(|| (per_token * 1e12).round() / 1e6)
    };
    let long_context = items_of(&prices["overrides"]).iter().find_map(|higher| {
        Some(LongContext::new(higher["min_prompt_tokens"].as_u64()?, pricing(higher)?))
    });
    Some(Pricing {
        input: price("prompt")?,
        output: price("completion")?,
        cached_input: price("input_cache_read"),
        cache_write: price("input_cache_write"),
        long_context,
        ..Pricing::default()
    })
}

/// Older replies leave some of the forms out, so the name decides on those.
fn anthropic_thinking(entry: &Value) -> Option<Thinking> {
    let capabilities = &entry["capabilities"];
    if !capabilities["thinking"]["supported"].as_bool()? {
        return Some(Thinking::NEVER);
    }
    let name = catalogue::plain_name(name_of(entry).unwrap_or_default());
    let mut thinking = Thinking::of_claude(&name).unwrap_or(Thinking::ANY);
    for (form, is_taken) in [
        ("adaptive", &mut thinking.takes_on),
        ("enabled", &mut thinking.takes_budget),
        ("disabled", &mut thinking.can_stop),
        ("between_tools", &mut thinking.stops_between_tools),
    ] {
        let told = capabilities["thinking"]["types"][form]["supported"].as_bool();
        *is_taken = told.unwrap_or(*is_taken);
    }
    if capabilities["thinking"]["types"]["disabled"]["supported"] == true {
        thinking.stops_between_tools = false;
    }
    let efforts = &capabilities["effort"];
    thinking.efforts = thinking.efforts.with(Effort::Minimal, false);
    for effort in Thinking::ANY.efforts.list() {
        if let Some(is_taken) = efforts[effort.to_string()]["supported"].as_bool() {
            thinking.efforts = thinking.efforts.with(effort, is_taken);
        }
    }
    if efforts["supported"] == false {
        thinking.efforts = Efforts::NONE;
    }
    Some(thinking)
}

/// Reads the fields of OpenRouter and of Mistral.
fn gateway_thinking(entry: &Value) -> Option<Thinking> {
    let reasoning = &entry["reasoning"];
    let Some(is_mandatory) = reasoning["mandatory"].as_bool() else {
        let parameters = entry["supported_parameters"].as_array();
        let lacks_field = parameters.is_some_and(|names| !names.contains(&"reasoning".into()));
        let never_reasons = lacks_field || entry["capabilities"]["reasoning"] == false;
        return never_reasons.then_some(Thinking::NEVER);
    };
    let words = items_of(&reasoning["supported_efforts"]).iter().filter_map(Value::as_str);
    let efforts = Efforts::named(words);
    Some(Thinking {
        efforts,
        can_stop: !is_mandatory,
        takes_on: true,
        takes_budget: efforts == Efforts::NONE || reasoning["supports_max_tokens"] == true,
        ..Thinking::NEVER
    })
}
