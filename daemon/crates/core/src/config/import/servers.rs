//! Rewrites another agent's MCP server into our keys, with a variable in place of each secret.

use cxagent_os::names_a_credential;
use serde_json::{Map, Value};

use super::secrets;
use crate::config::mcp_dialects;
use crate::config::project::setting::title;
use crate::config::project_layer::Setting;

/// Any other key is left out, since nothing tells whether it holds a secret.
const KEYS: [&str; 10] = [
    "command",
    "cwd",
    "env",
    "url",
    "headers",
    "oauth",
    "tools",
    "enabled",
    "timeoutMs",
    "trustProject",
];
const OAUTH_KEYS: [&str; 6] =
    ["clientId", "clientSecret", "clientMetadataUrl", "issuer", "callbackPort", "scopes"];

/// Gives a sentence for each change that the person must know of. An error is the sentence that
/// says why the server is left out.
pub fn adapt(setting: &mut Setting) -> Result<Vec<String>, String> {
    let title = title(setting);
    let Value::Object(fields) = &mut setting.value else {
        return Err(format!("{title} is left out, since it is not an object"));
    };
    if let Some(kind) = mcp_dialects::rewrite(fields) {
        return Err(format!("{title} is left out, since the type {kind} is not supported"));
    }
    if !fields.contains_key("command") && !fields.contains_key("url") {
        return Err(format!("{title} is left out, since it has no command and no url"));
    }
    let name = setting.name.as_deref().unwrap_or_default();
    let mut server = Server { name, title: &title, notes: Vec::new() };
    server.keep_only(fields, &KEYS);
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("command", Value::Array(words)) => server.hide_in_command(words),
            ("url", Value::String(url)) if secrets::occur_in(url) => {
                *url = server.variable("URL", "its url");
            }
            ("env" | "headers", Value::Object(entries)) => server.hide_in_entries(key, entries),
            ("oauth", Value::Object(entries)) => {
                server.keep_only(entries, &OAUTH_KEYS);
                if let Some(secret) = entries.get_mut("clientSecret")
                    && secrets::is_secret("clientSecret", &as_text(secret))
                {
                    *secret = server.variable("CLIENT_SECRET", "its client's secret").into();
                }
            }
            _ => {}
        }
    }
    Ok(server.notes)
}

struct Server<'a> {
    name: &'a str,
    title: &'a str,
    notes: Vec<String>,
}

impl Server<'_> {
    fn keep_only(&mut self, fields: &mut Map<String, Value>, known: &[&str]) {
        let title = self.title;
        for key in fields.keys().filter(|key| !known.contains(&key.as_str())) {
            self.notes.push(format!("{key:.80} of {title} is not supported"));
        }
        fields.retain(|key, _| known.contains(&key.as_str()));
    }

    fn hide_in_entries(&mut self, table: &str, entries: &mut Map<String, Value>) {
        for (name, value) in entries {
            let text = as_text(value);
            if !secrets::is_secret(name, &text) {
                continue;
            }
            let place = format!("{name} in its {table}");
            *value = if text.starts_with("Bearer ") {
                format!("Bearer {}", self.variable(name, &format!("the token of {place}"))).into()
            } else {
                self.variable(name, &place).into()
            };
        }
    }

    fn hide_in_command(&mut self, words: &mut [Value]) {
        let mut previous = String::new();
        for (index, word) in words.iter_mut().enumerate() {
            let text = as_text(word);
            let is_name =
                |name: &str| name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
            let is_flag = |word: &str| word.starts_with('-') && is_name(word);
            let flag = if is_flag(&previous) && !is_flag(&text) { previous.as_str() } else { "" };
            let part = format!("WORD_{}", index + 1);
            let pair = text.split_once('=');
            match pair.filter(|(name, _)| is_name(name) && !secrets::is_secret(flag, name)) {
                Some((name, value)) if secrets::is_secret(name, value) => {
                    let variable = self.variable(&part, &format!("its argument {name}"));
                    *word = format!("{name}={variable}").into();
                }
                None if secrets::is_secret(flag, &text) => {
                    *word =
                        self.variable(&part, &format!("word {} of its command", index + 1)).into();
                }
                _ => {}
            }
            previous = text;
        }
    }

    /// Gives a reference to the variable that takes a secret's place. Its name has the server's, as
    /// two servers may want different keys under one name.
    fn variable(&mut self, part: &str, place: &str) -> String {
        let name = format!("MCP_{}_{part}", self.name).to_ascii_uppercase();
        let mut name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        // Such a name keeps the variable from commands that nobody approved.
        if !names_a_credential(&name) {
            name += "_SECRET";
        }
        let title = self.title;
        self.notes.push(format!("{title} needs you to export {name} with the value of {place}"));
        format!("${{{name}}}")
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
