//! A Messages request's thinking, and the output cap that it has to fit in.

use serde_json::{Value, json};

use crate::config::ReasoningSetting;
use crate::thinking::budget_for;
use crate::wire::input::EncodeInput;

/// Every current Claude model allows this cap.
const USUAL_OUTPUT_TOKENS: u64 = 32_000;
/// This much is left for the answer beside a budget. It is also the cap of an unknown model.
const ANSWER_TOKENS: u64 = 8_192;
const MIN_BUDGET_TOKENS: u64 = 1_024;

/// The API requires a cap, and thinking uses it up.
pub fn output_cap(input: &EncodeInput) -> u64 {
    if let Some(cap) = input.output_cap() {
        return cap;
    }
    let is_claude = input.config.model.contains("claude");
    let with_budget = budget(input).unwrap_or(0).saturating_add(ANSWER_TOKENS);
    match input.facts.max_output {
        Some(limit) if is_claude => limit,
        // The limit of another model may be its whole window, which the input must fit in too.
        Some(limit) => limit.min(USUAL_OUTPUT_TOKENS.max(with_budget)),
        None if is_claude => USUAL_OUTPUT_TOKENS.max(with_budget),
        None => with_budget,
    }
}

pub fn set(settings: &mut Value, input: &EncodeInput, cap: u64) {
    let Some(reasoning) = input.reasoning() else { return };
    let thinking = input.facts.thinking;
    settings["thinking"] = match (&reasoning, budget(input)) {
        (ReasoningSetting::Off, _) if thinking.stops_between_tools => {
            json!({"type": "between_tools"})
        }
        (ReasoningSetting::Off, _) => json!({"type": "disabled"}),
        (_, Some(budget)) => within_cap(budget, cap),
        _ if thinking.takes_on => json!({"type": "adaptive", "display": "summarized"}),
        _ => Value::Null,
    };
    if let ReasoningSetting::Effort(effort) = reasoning {
        settings["output_config"] = json!({"effort": effort});
    }
}

/// A model that takes an effort but isn't adaptive thinks only if it has a budget too.
fn budget(input: &EncodeInput) -> Option<u64> {
    let thinking = input.facts.thinking;
    match input.reasoning()? {
        ReasoningSetting::Budget(tokens) => Some(tokens.max(MIN_BUDGET_TOKENS)),
        ReasoningSetting::Effort(word) if thinking.takes_budget && !thinking.takes_on => {
            word.parse().ok().map(budget_for)
        }
        _ => None,
    }
}

/// The budget must lie below the cap, and should leave room for the answer.
fn within_cap(budget: u64, cap: u64) -> Value {
    let budget = budget.min(cap - ANSWER_TOKENS.min(cap / 4));
    if budget < MIN_BUDGET_TOKENS {
        return Value::Null;
    }
    json!({"type": "enabled", "budget_tokens": budget})
}
