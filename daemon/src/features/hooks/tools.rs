//! Translates between our tools and Claude Code's, whose names and fields hooks are written for.

use cxagent_core::agent::{CallInfo, CallTarget};
use serde_json::{Map, Value, json};

type Arguments = Map<String, Value>;

struct Translation {
    ours: &'static str,
    /// The first is the tool's name. A matcher may use the others too.
    theirs: &'static [&'static str],
    /// Our parameters and theirs. One that is not listed keeps its name.
    fields: &'static [(&'static str, &'static str)],
}

const FILE_PATH: (&str, &str) = ("path", "file_path");
const TIMEOUT_SECONDS: &str = "timeout_seconds";

const TRANSLATIONS: &[Translation] = &[
    Translation {
        ours: "run_shell",
        theirs: &["Bash"],
        fields: &[(TIMEOUT_SECONDS, "timeout"), ("background", "run_in_background")],
    },
    Translation { ours: "read_file", theirs: &["Read"], fields: &[FILE_PATH] },
    Translation { ours: "write_file", theirs: &["Write"], fields: &[FILE_PATH] },
    Translation {
        ours: "replace_in_file",
        theirs: &["Edit"],
        fields: &[
            FILE_PATH,
            ("pattern", "old_string"),
            ("replacement", "new_string"),
            ("all", "replace_all"),
        ],
    },
    Translation { ours: "glob", theirs: &["Glob"], fields: &[] },
    Translation { ours: "grep", theirs: &["Grep"], fields: &[("ignore_case", "-i")] },
    Translation { ours: "web_fetch", theirs: &["WebFetch"], fields: &[] },
    // A guard on addresses must hold for both tools that can reach one.
    Translation { ours: "http_request", theirs: &["WebFetch"], fields: &[] },
    Translation { ours: "agent", theirs: &["Agent", "Task"], fields: &[("type", "subagent_type")] },
    Translation { ours: "ask_user", theirs: &["AskUserQuestion"], fields: &[] },
    Translation { ours: "todowrite", theirs: &["TodoWrite"], fields: &[] },
    Translation { ours: "skill", theirs: &["Skill"], fields: &[("name", "skill")] },
];

/// Claude Code's tools lack these, so a hook that writes the arguments anew can't mean to drop them.
const ONLY_OURS: [&str; 11] = [
    "working_dir",
    "tty",
    "stdin",
    "outside_sandbox",
    "regex",
    "files_only",
    "context",
    "resume",
    "method",
    "headers",
    "body",
];

fn translation(tool: &str) -> Option<&'static Translation> {
    TRANSLATIONS.iter().find(|translation| translation.ours == tool)
}

/// Gives the name that a hook is told, and then the other names by which a matcher finds the tool.
pub fn names(call: &CallInfo) -> Vec<String> {
    let mut names = Vec::new();
    if let Some((server, tool)) = &call.server_and_tool {
        let is_odd = |letter: char| !letter.is_ascii_alphanumeric() && letter != '-';
        names.push(format!("mcp__{server}__{tool}").replace(is_odd, "_"));
    } else if let Some(translation) = translation(&call.tool) {
        names.extend(translation.theirs.iter().map(|name| (*name).to_owned()));
    }
    names.push(call.tool.clone());
    names
}

/// Gives the name and the input of a call of which only the model's own words are known.
pub fn as_written(tool: &str, arguments: &Arguments) -> (String, Arguments) {
    match translation(tool) {
        Some(translation) => (translation.theirs[0].into(), translation.to_theirs(arguments)),
        None => (tool.into(), arguments.clone()),
    }
}

/// Gives a call's `tool_input`.
pub fn input(call: &CallInfo) -> Arguments {
    let (_, mut input) = as_written(&call.tool, &call.args);
    if let CallTarget::Read { path } | CallTarget::Write { path } = &call.target
        && let Some(file_path) = input.get_mut(FILE_PATH.1)
    {
        *file_path = path.as_str().into();
    }
    input
}

/// Gives our arguments for a hook's `updatedInput`.
pub fn arguments(call: &CallInfo, updated: Arguments) -> Arguments {
    if updated == input(call) {
        return call.args.clone();
    }
    let Some(translation) = translation(&call.tool) else { return updated };
    let mut arguments = translation.to_ours(updated);
    for name in ONLY_OURS {
        if let Some(value) = call.args.get(name) {
            arguments.entry(name).or_insert_with(|| value.clone());
        }
    }
    arguments
}

/// Gives a call's `tool_response`.
pub fn response(call: &CallInfo, output: &str) -> Value {
    match (&call.target, call.tool.as_str()) {
        (CallTarget::Command { .. }, _) => {
            json!({"stdout": output, "stderr": "", "interrupted": false, "isImage": false})
        }
        (CallTarget::Write { path }, _) => json!({"filePath": path, "success": true}),
        (CallTarget::Read { path }, "read_file") => {
            json!({"type": "text", "file": {"filePath": path, "content": output}})
        }
        _ => json!({"content": output}),
    }
}

/// Gives the text of a hook's `updatedToolOutput`, which may have the form of a `tool_response`.
pub fn text_of(response: &Value) -> String {
    if let Some(stdout) = response["stdout"].as_str() {
        return format!("{stdout}{}", response["stderr"].as_str().unwrap_or_default());
    }
    let places = [response, &response["content"], &response["file"]["content"]];
    match places.into_iter().find_map(Value::as_str) {
        Some(text) => text.to_owned(),
        None => response.to_string(),
    }
}

impl Translation {
    fn to_theirs(&self, arguments: &Arguments) -> Arguments {
        let mut input = Arguments::new();
        for (name, value) in arguments {
            let renamed = self.fields.iter().find(|(ours, _)| ours == name);
            let value = match value.as_u64() {
                Some(seconds) if name == TIMEOUT_SECONDS => seconds.saturating_mul(1000).into(),
                _ => value.clone(),
            };
            input.insert(renamed.map_or(name.as_str(), |(_, theirs)| theirs).to_owned(), value);
        }
        match self.ours {
            "web_fetch" | "http_request" => _ = input.insert("prompt".into(), "".into()),
            // Our own check of the arguments reads `content` as `text`, so this needs no way back.
            "todowrite" => {
                let todos = input.get_mut("todos").and_then(Value::as_array_mut);
                for todo in todos.into_iter().flatten().filter_map(Value::as_object_mut) {
                    if let Some(text) = todo.remove("text") {
                        todo.insert("content".into(), text);
                    }
                }
            }
            _ => {}
        }
        input
    }

    fn to_ours(&self, mut input: Arguments) -> Arguments {
        if self.theirs == ["WebFetch"] {
            input.shift_remove("prompt");
        }
        let mut arguments = Arguments::new();
        for (name, value) in input {
            let renamed = self.fields.iter().find(|(_, theirs)| *theirs == name);
            let name = renamed.map_or(name.as_str(), |(ours, _)| ours);
            let value = match value.as_u64() {
                Some(ms) if renamed.is_some() && name == TIMEOUT_SECONDS => {
                    ms.div_ceil(1000).into()
                }
                _ => value,
            };
            arguments.insert(name.to_owned(), value);
        }
        arguments
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_go_there_and_back() {
        let cases = [
            (
                "run_shell",
                json!({"command": "ls", "timeout_seconds": 2, "background": true, "tty": true}),
                json!({"command": "ls", "timeout": 2000, "run_in_background": true, "tty": true}),
            ),
            (
                "replace_in_file",
                json!({"path": "a", "pattern": "b", "replacement": "c", "all": true}),
                json!({"file_path": "a", "old_string": "b", "new_string": "c", "replace_all": true}),
            ),
            ("grep", json!({"path": "a", "ignore_case": true}), json!({"path": "a", "-i": true})),
            ("web_fetch", json!({"url": "u"}), json!({"url": "u", "prompt": ""})),
            ("agent", json!({"type": "explore"}), json!({"subagent_type": "explore"})),
        ];
        for (tool, ours, theirs) in cases {
            let translation = translation(tool).unwrap();
            let there = translation.to_theirs(ours.as_object().unwrap());
            assert_eq!(Value::from(there.clone()), theirs, "{tool}");
            assert_eq!(Value::from(translation.to_ours(there)), ours, "{tool}");
        }
    }
}
