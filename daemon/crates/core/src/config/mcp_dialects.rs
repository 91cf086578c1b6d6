//! Rewrites an MCP server's entry from the keys of other agents into ours, so that it can be pasted.
//!
//! A key that can't be rewritten stays, and is then reported like any other.

use serde_json::{Map, Value};

use super::section::Section;

type Fields = Map<String, Value>;

const OTHER_NAMES: [(&str, &str); 6] = [
    ("environment", "env"),
    ("serverUrl", "url"),
    ("httpUrl", "url"),
    ("http_headers", "headers"),
    ("enabled_tools", "tools"),
    ("includeTools", "tools"),
];
const OTHER_OAUTH_NAMES: [(&str, &str); 3] = [
    ("client_id", "clientId"),
    ("client_secret", "clientSecret"),
    ("callback_port", "callbackPort"),
];
/// The values of `type` that say no more than `command` or `url` does.
const PLAIN_TYPES: [&str; 6] =
    ["stdio", "local", "http", "remote", "streamable-http", "streamableHttp"];
const UNSUPPORTED_TYPES: [&str; 2] = ["sse", "ws"];

pub fn translate(section: &mut Section) {
    if let Some(name) = rewrite(section.fields_mut()) {
        section.fields_mut().insert("enabled".into(), false.into());
        let advice = "give the url of its streamable HTTP, which often ends in /mcp, and no type";
        section.warn(
            "type",
            format!("is {name}, which is not supported, so the server is off; {advice}"),
        );
    }
}

/// Returns the server's type if that is not supported.
pub fn rewrite(fields: &mut Fields) -> Option<&'static str> {
    rename(fields, &OTHER_NAMES);
    if let Some(Value::Object(oauth)) = fields.get_mut("oauth") {
        rename(oauth, &OTHER_OAUTH_NAMES);
    }
    fields.shift_remove("description");
    take(fields, "oauth", |value| (value == false).then_some(()));
    take(fields, "type", |value| PLAIN_TYPES.contains(&value.as_str()?).then_some(()));
    if take(fields, "disabled", Value::as_bool) == Some(true) {
        fields.insert("enabled".into(), false.into());
    }
    join_command(fields);
    convert_timeouts(fields);
    convert_excluded_tools(fields);
    convert_variable_keys(fields);
    for key in ["command", "env", "url", "headers", "oauth"] {
        if let Some(value) = fields.get_mut(key) {
            respell_variables(value);
        }
    }
    let unsupported = |value: &Value| UNSUPPORTED_TYPES.into_iter().find(|name| value == name);
    take(fields, "type", unsupported)
}

fn rename(fields: &mut Fields, names: &[(&str, &str)]) {
    for &(other, own) in names {
        if !fields.contains_key(own)
            && let Some(value) = fields.shift_remove(other)
        {
            fields.insert(own.into(), value);
        }
    }
}

/// Removes a key if its value can be read.
fn take<T>(fields: &mut Fields, key: &str, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
    let value = read(fields.get(key)?)?;
    fields.shift_remove(key);
    Some(value)
}

fn texts(value: &Value) -> Option<Vec<String>> {
    value.as_array()?.iter().map(|item| item.as_str().map(String::from)).collect()
}

/// Makes one list of `command` and `args`.
fn join_command(fields: &mut Fields) {
    let mut argv = match fields.get("command") {
        Some(Value::Array(words)) => words.clone(),
        Some(Value::String(program)) if fields.contains_key("args") => {
            vec![program.as_str().into()]
        }
        Some(Value::String(line)) => match shlex::split(line) {
            Some(words) => words.into_iter().map(Value::from).collect(),
            None => return,
        },
        _ => return,
    };
    argv.extend(take(fields, "args", |args| args.as_array().cloned()).unwrap_or_default());
    fields.insert("command".into(), argv.into());
}

/// One limit serves for the start and for calls, so the longest of those given counts.
fn convert_timeouts(fields: &mut Fields) {
    let mut limits = Vec::new();
    // Most agents count `timeout` in milliseconds, and some in seconds.
    if let Some(limit) = take(fields, "timeout", Value::as_f64) {
        limits.push(if limit < 1000.0 { limit * 1000.0 } else { limit });
    }
    // opencode has one limit for each purpose.
    if let Some(by_purpose) = take(fields, "timeout", |value| value.as_object().cloned()) {
        limits.extend(by_purpose.values().filter_map(Value::as_f64));
    }
    for key in ["startup_timeout_sec", "tool_timeout_sec"] {
        limits.extend(take(fields, key, Value::as_f64).map(|seconds| seconds * 1000.0));
    }
    if let Some(longest) = limits.into_iter().reduce(f64::max) {
        fields.entry("timeoutMs").or_insert((longest.ceil() as u64).into());
    }
}

fn convert_excluded_tools(fields: &mut Fields) {
    for key in ["disabled_tools", "disabledTools", "excludeTools"] {
        let names = take(fields, key, texts).unwrap_or_default();
        // An empty selection offers nothing, and must not turn into one that offers the rest.
        let offers_none = fields.get("tools").and_then(Value::as_array).is_some_and(Vec::is_empty);
        if !names.is_empty()
            && !offers_none
            && let Value::Array(terms) = fields.entry("tools").or_insert(Value::Array(Vec::new()))
        {
            terms.extend(names.iter().map(|name| Value::from(format!("-{name}"))));
        }
    }
}

/// Codex has keys that name variables. It passes over one that is not set, except for the token.
fn convert_variable_keys(fields: &mut Fields) {
    for name in take(fields, "env_vars", texts).unwrap_or_default() {
        add_entry(fields, "env", &name, format!("${{{name}:-}}"));
    }
    let as_text = |value: &Value| value.as_str().map(String::from);
    if let Some(name) = take(fields, "bearer_token_env_var", as_text) {
        add_entry(fields, "headers", "Authorization", format!("Bearer ${{{name}}}"));
    }
    let headers = take(fields, "env_http_headers", |value| value.as_object().cloned());
    for (header, name) in headers.unwrap_or_default() {
        add_entry(
            fields,
            "headers",
            &header,
            format!("${{{}:-}}", as_text(&name).unwrap_or_default()),
        );
    }
}

fn add_entry(fields: &mut Fields, table: &str, name: &str, value: String) {
    if let Value::Object(entries) = fields.entry(table).or_insert(Map::new().into()) {
        entries.entry(name).or_insert(value.into());
    }
}

/// opencode writes a variable as `{env:NAME}`, and some editors as `${env:NAME}`.
fn respell_variables(value: &mut Value) {
    match value {
        Value::String(text) => *text = text.replace("${env:", "${").replace("{env:", "${"),
        Value::Array(items) => items.iter_mut().for_each(respell_variables),
        Value::Object(entries) => entries.values_mut().for_each(respell_variables),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use crate::config::keys::parse;

    fn config(key: &str, entry: &str) -> String {
        format!(r#"{{"providers": {{"a": {{"kind": "mock"}}}}, "{key}": {{"s": {entry}}}}}"#)
    }

    #[test]
    fn a_pasted_entry_means_what_our_own_does() {
        for (pasted, own) in [
            (
                r#"{"type": "stdio", "command": "my app", "args": ["-y", 1], "timeout": 5000}"#,
                r#"{"command": ["my app", "-y", "1"], "timeoutMs": 5000}"#,
            ),
            (
                r#"{"command": "npx -y 'a b'", "disabled": false}"#,
                r#"{"command": ["npx", "-y", "a b"]}"#,
            ),
            (r#"{"command": "a", "disabled": true}"#, r#"{"enabled": false}"#),
            (
                r#"{"type": "local", "command": ["a"], "environment": {"K": "{env:K} ${env:L}"}}"#,
                r#"{"command": ["a"], "env": {"K": "${K} ${L}"}}"#,
            ),
            (
                r#"{"type": "remote", "url": "${U:-http://a}", "oauth": false}"#,
                r#"{"url": "${U:-http://a}"}"#,
            ),
            (
                r#"{"url": "http://a", "bearer_token_env_var": "T", "env_http_headers": {"X": "V"}}"#,
                r#"{"url": "http://a", "headers": {"Authorization": "Bearer ${T}", "X": "${V:-}"}}"#,
            ),
            (
                r#"{"command": "a", "enabled_tools": ["b", "c"], "disabled_tools": ["c"], "tool_timeout_sec": 90}"#,
                r#"{"command": ["a"], "tools": ["b", "c", "-c"], "timeoutMs": 90000}"#,
            ),
        ] {
            let (read, findings) = parse(&config("mcpServers", pasted));
            assert!(findings.errors.is_empty() && findings.warnings.is_empty(), "{findings:?}");
            assert_eq!(read, parse(&config("mcp", own)).0, "{pasted}");
        }
    }

    #[test]
    fn what_has_no_counterpart_is_named() {
        for (pasted, warning) in [
            (
                r#"{"type": "sse", "url": "http://a/sse"}"#,
                "mcp.s.type is sse, which is not supported",
            ),
            (r#"{"command": "a", "alwaysAllow": []}"#, "mcp.s.alwaysAllow is not a known key"),
        ] {
            let (read, findings) = parse(&config("mcp", pasted));
            assert!(read.is_some() && findings.warnings[0].starts_with(warning), "{findings:?}");
        }
    }
}
