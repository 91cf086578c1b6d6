//! Tells a call that the server failed to recognise from an answer that quotes one.

use cxagent_provider::{RawCall, ToolSpec};
use pulldown_cmark::{Event, Parser, Tag};
use serde_json::Value;

/// What chat templates put before a call.
const OPENERS: [&str; 9] = [
    "<tool_call>",
    "<function=",
    "<function_calls>",
    "<invoke name=",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<|tool_call",
    "<｜tool▁call",
    "<tool_response>",
];

/// Whether the text is a call or a made-up result: it is nothing else, or it ends in a call that
/// has a template's tags and is not quoted.
pub fn is_call(text: &str, tools: &[ToolSpec]) -> bool {
    if tools.is_empty() {
        return false;
    }
    let body = unfenced(text.trim());
    if let Ok(value) = serde_json::from_str(body) {
        return is_json_call(&value, tools);
    }
    let ends_like_a_call = body.ends_with(['}', ']', '>']);
    if OPENERS.iter().any(|opener| body.starts_with(opener)) {
        return ends_like_a_call || body.contains("<tool_response>") || !body.contains("</");
    }
    // Small models also write Python's quotes, or several objects in a row.
    let is_loose_json = body.starts_with(['{', '[']) && names_a_tool(body, tools);
    ends_like_a_call && (is_loose_json || has_unquoted_opener(text))
}

/// The call of an offered tool that the text is, if it is one JSON object and nothing else.
pub fn bare_call(text: &str, tools: &[ToolSpec]) -> Option<RawCall> {
    let value: Value = serde_json::from_str(text).ok()?;
    let name = value["name"].as_str()?;
    let arguments = &value["arguments"];
    if value.as_object()?.len() != 2 || !arguments.is_object() || !is_json_call(&value, tools) {
        return None;
    }
    Some(RawCall { id: String::new(), name: name.into(), arguments: arguments.to_string() })
}

/// Whether the text ends in a call of any form. This wider test suits a retry that costs little.
pub fn ends_in_call(text: &str, tools: &[ToolSpec]) -> bool {
    let last_block = match text.trim_end().strip_suffix("```") {
        Some(rest) => rest.rsplit("```").next(),
        None => text.trim_end().rsplit("\n\n").next(),
    };
    let last_block = last_block.unwrap_or_default().trim_end();
    let ends_like_a_call = last_block.ends_with(['}', ']', '>']);
    is_call(text, tools) || (ends_like_a_call && names_a_tool(last_block, tools))
}

/// The inside of a text that is one code block, or else the text.
fn unfenced(text: &str) -> &str {
    let inside = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    match inside.and_then(|inside| inside.split_once('\n')) {
        Some((_language, code)) if !code.contains("\n```") => code.trim(),
        _ => text,
    }
}

fn is_json_call(value: &Value, tools: &[ToolSpec]) -> bool {
    if let Value::Array(items) = value {
        return !items.is_empty() && items.iter().all(|item| is_json_call(item, tools));
    }
    for wrapper in ["tool_calls", "tool_call", "function"] {
        if let Some(inner) = value.get(wrapper)
            && !inner.is_string()
        {
            return is_json_call(inner, tools);
        }
    }
    let Some(tool) = tools.iter().find(|tool| value["name"] == tool.name.as_str()) else {
        return false;
    };
    let Some(arguments) = value.get("arguments").or(value.get("parameters")) else { return false };
    // Without the arguments that the tool needs, it only shows the form of a call.
    let needs_arguments = tool.parameters["required"].get(0).is_some();
    let is_empty = arguments.as_object().is_some_and(|arguments| arguments.is_empty());
    !(needs_arguments && is_empty)
}

fn names_a_tool(text: &str, tools: &[ToolSpec]) -> bool {
    let dense: String = text.split_whitespace().collect();
    let dense = dense.replace('\'', "\"");
    let has_arguments = dense.contains("\"arguments\":") || dense.contains("\"parameters\":");
    tools.iter().any(|ToolSpec { name, .. }| {
        let is_named_in_json = has_arguments && dense.contains(&format!("\"name\":\"{name}\""));
        is_named_in_json || dense.contains(&format!("<function={name}>"))
    })
}

/// Whether an opener stands outside of Markdown's code and quotes.
fn has_unquoted_opener(text: &str) -> bool {
    let has_opener = |part: &str| OPENERS.iter().any(|opener| part.contains(opener));
    if !has_opener(text) {
        return false;
    }
    let mut plain_from = 0;
    for (event, range) in Parser::new(text).into_offset_iter() {
        let is_quote =
            matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_)));
        if is_quote && range.start >= plain_from {
            if has_opener(&text[plain_from..range.start]) {
                return true;
            }
            plain_from = range.end;
        }
    }
    has_opener(&text[plain_from..])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_quoted_call_is_no_call() {
        let parameters = json!({"type": "object", "required": ["pattern"]});
        let tools = [ToolSpec {
            name: "grep".into(),
            description: String::new(),
            parameters: parameters.into(),
            grammar: None,
        }];
        for (text, expected) in [
            ("$", true),
            ("[$, $]", true),
            ("$\n$", true),
            ("```json\n$\n```", true),
            (r#"{"tool_calls": [{"type": "function", "function": $}]}"#, true),
            ("<tool_call>$", true),
            ("Let me look at `a`.\n<tool_call>\n$\n</tool_call>", true),
            ("Looking. <function=grep><parameter=pattern>a</parameter></function>", true),
            ("<tool_call>$</tool_call><tool_response>a</tool_response> Found it.", true),
            (r#"[TOOL_CALLS]grep[ARGS]{"pattern": "a"}"#, true),
            (r#"{"name": "grep", "arguments": {}}"#, false),
            (r#"{"example": $}"#, false),
            ("The log has `$` in line 3.", false),
            ("The server sends $", false),
            ("$ is what the server sends.", false),
            ("The format is:\n\n```json\n$\n```", false),
            ("Qwen writes <tool_call>$</tool_call> to make a call.", false),
            ("<tool_call>$</tool_call> is how Qwen makes a call.", false),
            ("Qwen writes:\n\n```\n<tool_call>$</tool_call>\n```", false),
            ("It writes:\n\n> <tool_call>$</tool_call>", false),
            ("After `<tool_call>` comes $", false),
        ] {
            let text = text.replace('$', r#"{"name": "grep", "arguments": {"pattern": "a"}}"#);
            assert_eq!(is_call(&text, &tools), expected, "{text}");
        }
    }
}
