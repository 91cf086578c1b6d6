//! The rules that every request to a model must keep.

use std::collections::HashSet;

use super::request::text_of;
use super::{Request, Value};

/// Checks what strict servers and chat templates demand of a Chat Completions request.
pub fn check_shape(request: &Request) -> Result<(), String> {
    let mut ids = HashSet::new();
    let mut open_calls = Vec::new();
    let mut previous_role = "";
    for (index, message) in request.messages().iter().enumerate() {
        let role = message["role"].as_str().unwrap_or_default();
        let calls = message["tool_calls"].as_array().map(Vec::as_slice).unwrap_or_default();
        let fault = |what| Err(format!("message {index} {what}: {message}"));
        match role {
            "system" if index > 0 => return fault("is a late system message"),
            "system" => {}
            _ if index == 0 && request.allows_tools() => return fault("is no system message"),
            "tool" if open_calls.pop() != Some(&message["tool_call_id"]) => {
                return fault("is not the result of the next open call");
            }
            "tool" => {}
            _ if !open_calls.is_empty() => return fault("follows a call without a result"),
            "user" if previous_role == "user" => return fault("is a second user message in a row"),
            _ => {}
        }
        if calls.is_empty() && text_of(message).trim().is_empty() {
            return fault("is empty");
        }
        for call in calls.iter().rev() {
            let arguments = call["function"]["arguments"].as_str().unwrap_or_default();
            if !serde_json::from_str(arguments).is_ok_and(|value: Value| value.is_object()) {
                return fault("has arguments that are no JSON object");
            }
            if !call["id"].as_str().is_some_and(|id| !id.is_empty() && ids.insert(id)) {
                return fault("has a missing or repeated call id");
            }
            open_calls.push(&call["id"]);
        }
        previous_role = role;
    }
    match (open_calls.last(), previous_role) {
        (Some(id), _) => Err(format!("call {id} has no result")),
        (None, "user" | "tool") => Ok(()),
        (None, role) => Err(format!("the request ends with a message of the role {role:?}")),
    }
}

/// The newest request of each conversation, in any format.
///
/// Requests don't name their session, so one belongs to the longest conversation that it extends.
#[derive(Default)]
pub struct Conversations {
    newest: Vec<Prompt>,
    /// How many more requests may have a past that the model has not seen in that form.
    pub rebuilds: usize,
}

impl Conversations {
    pub fn check_growth(&mut self, request: &Request) -> Result<(), String> {
        if !request.allows_tools() {
            return Ok(());
        }
        let prompt = Prompt::of(request);
        if prompt.has_past {
            let extended = (0..self.newest.len())
                .filter(|&index| prompt.extends(&self.newest[index]))
                .max_by_key(|&index| self.newest[index].parts.len());
            match extended {
                Some(index) => drop(self.newest.swap_remove(index)),
                None if self.rebuilds > 0 => self.rebuilds -= 1,
                None => return Err(self.describe_change(&prompt)),
            }
        }
        self.newest.push(prompt);
        Ok(())
    }

    fn describe_change(&self, prompt: &Prompt) -> String {
        let problem = "the request extends no earlier one, and no rebuild was expected";
        let Some(nearest) = self.newest.iter().max_by_key(|old| prompt.shared_parts(old)) else {
            return problem.into();
        };
        let index = prompt.shared_parts(nearest);
        let now = prompt.parts.get(index).map_or("nothing", String::as_str);
        format!("{problem}\nwas: {}\nnow: {now}", nearest.parts[index])
    }
}

struct Prompt {
    /// The fixed head, and then each message, as JSON text.
    parts: Vec<String>,
    /// Whether it holds a reply. Without one it opens a conversation.
    has_past: bool,
}

impl Prompt {
    fn of(request: &Request) -> Self {
        let head =
            ["model", "system", "instructions", "tools"].map(|key| cached_text(&request.body[key]));
        let messages = request.messages();
        let is_reply =
            |item: &Value| item["role"] == "assistant" || item["type"] == "function_call";
        Self {
            parts: [head.join(",")].into_iter().chain(messages.iter().map(cached_text)).collect(),
            has_past: messages.iter().any(is_reply),
        }
    }

    fn shared_parts(&self, old: &Self) -> usize {
        self.parts.iter().zip(&old.parts).take_while(|(new, old)| new == old).count()
    }

    fn extends(&self, old: &Self) -> bool {
        let shared = self.shared_parts(old);
        let user_text = |prompt: &Self| {
            let message: Value = serde_json::from_str(prompt.parts.get(shared)?).unwrap();
            (message["role"] == "user").then(|| text_of(&message))
        };
        match old.parts.len() - shared {
            0 => true,
            // A last user message that got no reply may have the next one added to its end.
            1 => {
                user_text(self).zip(user_text(old)).is_some_and(|(new, old)| new.starts_with(&old))
            }
            _ => false,
        }
    }
}

/// The marks move along with the end of the conversation, and are no part of what is cached.
fn cached_text(part: &Value) -> String {
    let text = part.to_string();
    if text.contains("cache_control") { without_cache_marks(part).to_string() } else { text }
}

fn without_cache_marks(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_cache_marks).collect(),
        Value::Object(fields) => (fields.iter())
            .filter(|(name, _)| *name != "cache_control")
            .map(|(name, value)| (name, without_cache_marks(value)))
            .collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests;
