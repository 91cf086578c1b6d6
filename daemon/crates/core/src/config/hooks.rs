//! The key `hooks`, which has the format of Claude Code's settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use serde_json::{Map, Value};

use super::section::Section;
use super::value;
use super::value::Checked;

pub(super) const HANDLER_KEYS: [&str; 7] =
    ["type", "command", "args", "timeout", "if", "async", "statusMessage"];

/// The hooks in force, in the order in which their answers count.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hooks(Vec<Arc<CommandHook>>);

/// A command that runs at an event.
#[derive(Clone, Debug, PartialEq)]
pub struct CommandHook {
    pub event: HookName,
    pub matcher: Matcher,
    pub command: String,
    /// With these there is no shell, and `command` is the program.
    pub args: Option<Vec<String>>,
    pub timeout: Option<Duration>,
    /// A permission rule in Claude Code's spelling, which a call must match.
    pub condition: Option<String>,
    /// Nothing waits for the hook, and it decides nothing.
    pub is_async: bool,
    pub status_message: Option<String>,
    pub source: HookSource,
}

/// Who wrote a hook. The agent can edit what a project's hook runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HookSource {
    User,
    Project,
}

/// The events, each spelt as in the file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HookName {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    Stop,
    StopFailure,
    SubagentStart,
    SubagentStop,
    PreCompact,
    PostCompact,
    Notification,
    SessionEnd,
}

/// Chooses among the occurrences of an event, such as by the tool's name.
#[derive(Clone, Debug)]
pub enum Matcher {
    Any,
    Names(Vec<String>),
    Pattern(Regex),
}

impl Hooks {
    /// Reads the value of the key `hooks`. A faulty hook is left out, and the others stay. Each
    /// problem is a sentence without a full stop that starts with a path, such as `hooks.Stop[0]`.
    pub fn parse(events: &Value, source: HookSource) -> (Self, Vec<String>) {
        let mut reader = Reader { source, hooks: Self::default(), problems: Vec::new() };
        if !events.is_null() {
            reader.read_events(events);
        }
        (reader.hooks, reader.problems)
    }

    /// Adds the hooks of another file. One that is here already keeps its source, and runs once.
    pub fn merge(&mut self, other: &Self) {
        for hook in &other.0 {
            self.add(hook.clone());
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<CommandHook>> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, hook: Arc<CommandHook>) {
        let is_known = |known: &Arc<CommandHook>| {
            **known == CommandHook { source: known.source, ..CommandHook::clone(&hook) }
        };
        if !self.0.iter().any(is_known) {
            self.0.push(hook);
        }
    }
}

impl CommandHook {
    pub fn is_guard(&self) -> bool {
        matches!(self.event, HookName::PreToolUse | HookName::UserPromptSubmit) && !self.is_async
    }

    /// The command with its arguments, for people.
    pub fn line(&self) -> String {
        let mut line = self.command.clone();
        for argument in self.args.iter().flatten() {
            line.push(' ');
            line.push_str(argument);
        }
        line
    }
}

impl HookName {
    pub const ALL: [Self; 14] = [
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::Stop,
        Self::StopFailure,
        Self::SubagentStart,
        Self::SubagentStop,
        Self::PreCompact,
        Self::PostCompact,
        Self::Notification,
        Self::SessionEnd,
    ];
}

impl fmt::Display for HookName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl Matcher {
    fn parse(text: &str) -> Checked<Self> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_- ,|".contains(letter);
        if matches!(text.trim(), "" | "*") {
            Ok(Self::Any)
        } else if text.chars().all(is_plain) {
            Ok(Self::Names(text.split(['|', ',']).map(|name| name.trim().to_owned()).collect()))
        } else {
            let problem = "is no regular expression without look-around and backreferences";
            Regex::new(text).map(Self::Pattern).map_err(|_| problem.into())
        }
    }

    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Names(names) => names.iter().any(|listed| listed == name),
            Self::Pattern(pattern) => pattern.is_match(name),
        }
    }
}

impl PartialEq for Matcher {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Any => formatter.write_str("*"),
            Self::Names(names) => formatter.write_str(&names.join("|")),
            Self::Pattern(pattern) => formatter.write_str(pattern.as_str()),
        }
    }
}

/// Reads the user's hooks. An error would put the whole config out of use, so problems only warn.
pub(super) fn read(root: &mut Section) -> Hooks {
    let events = root.get("hooks", |events| Ok(events.clone())).unwrap_or_default();
    let (hooks, problems) = Hooks::parse(&events, HookSource::User);
    for problem in problems {
        if let Some((path, problem)) = problem.split_once(' ') {
            root.warn(path, problem);
        }
    }
    hooks
}

struct Reader {
    source: HookSource,
    hooks: Hooks,
    problems: Vec<String>,
}

impl Reader {
    fn read_events(&mut self, events: &Value) {
        for (name, groups) in self.accept("hooks", value::object(events)).unwrap_or_default() {
            let path = format!("hooks.{}", name.escape_debug());
            let Some(event) = HookName::ALL.into_iter().find(|event| event.to_string() == name)
            else {
                self.problems.push(format!("{path} is no event of cxagent, so it never fires"));
                continue;
            };
            let groups = self.accept(&path, value::list(&groups)).unwrap_or_default();
            for (index, group) in groups.iter().enumerate() {
                self.read_group(&format!("{path}[{index}]"), event, group);
            }
        }
    }

    fn read_group(&mut self, path: &str, event: HookName, group: &Value) {
        if self.accept(path, value::object(group)).is_none() {
            return;
        }
        let matcher = match &group["matcher"] {
            Value::Null => Ok(Matcher::Any),
            Value::String(text) => Matcher::parse(text),
            _ => Err("must be a string, in quotes".into()),
        };
        let matcher = match matcher {
            Ok(matcher) => matcher,
            // A guard must not vanish because of its matcher.
            Err(problem) if event == HookName::PreToolUse => {
                self.problems.push(format!("{path}.matcher {problem}; its hooks get every call"));
                Matcher::Any
            }
            Err(problem) => {
                self.problems.push(format!("{path}.matcher {problem}; its hooks don't run"));
                return;
            }
        };
        let path = format!("{path}.hooks");
        let handlers = self.accept(&path, value::list(&group["hooks"])).unwrap_or_default();
        for (index, handler) in handlers.iter().enumerate() {
            let path = format!("{path}[{index}]");
            if let Some(fields) = self.accept(&path, value::object(handler))
                && let Some(hook) = self.read_handler(&path, event, &matcher, &fields)
            {
                self.hooks.add(Arc::new(hook));
            }
        }
    }

    fn read_handler(
        &mut self,
        path: &str,
        event: HookName,
        matcher: &Matcher,
        fields: &Map<String, Value>,
    ) -> Option<CommandHook> {
        if fields.get("type").is_some_and(|kind| kind != "command") {
            self.problems.push(format!("{path} doesn't run: only the type `command` is supported"));
            return None;
        }
        for key in fields.keys().filter(|key| !HANDLER_KEYS.contains(&key.as_str())) {
            let key = key.escape_debug();
            self.problems.push(format!("{path}.{key} is not a known key and is ignored"));
        }
        let command = value::text(fields.get("command").unwrap_or(&Value::Null));
        let command = self.accept(&format!("{path}.command"), command)?;
        let args = match fields.get("args") {
            None | Some(Value::Null) => None,
            Some(args) => Some(self.accept(&format!("{path}.args"), words(args))?),
        };
        Some(CommandHook {
            event,
            matcher: matcher.clone(),
            command,
            args,
            timeout: self.optional(path, fields, "timeout", value::timeout(Duration::from_secs(1))),
            condition: self.optional(path, fields, "if", value::text),
            is_async: self.optional(path, fields, "async", value::boolean) == Some(true),
            status_message: self.optional(path, fields, "statusMessage", value::text),
            source: self.source,
        })
    }

    /// A hook still runs if one of these keys is wrong.
    fn optional<T>(
        &mut self,
        path: &str,
        fields: &Map<String, Value>,
        key: &str,
        check: impl Fn(&Value) -> Checked<T>,
    ) -> Option<T> {
        let given = fields.get(key).filter(|given| !given.is_null())?;
        self.accept(&format!("{path}.{key}"), check(given))
    }

    fn accept<T>(&mut self, path: &str, checked: Checked<T>) -> Option<T> {
        match checked {
            Ok(accepted) => Some(accepted),
            Err(problem) => {
                self.problems.push(format!("{path} {problem}; it is ignored"));
                None
            }
        }
    }
}

fn words(list: &Value) -> Checked<Vec<String>> {
    serde_json::from_value(list.clone()).map_err(|_| "must be a list of strings".into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_matcher_is_a_list_of_names_or_a_pattern() {
        let cases = [
            ("", "Bash", true),
            ("*", "Bash", true),
            ("Edit|Write", "Write", true),
            ("Edit, Write", "Write", true),
            ("Edit|Write", "TodoWrite", false),
            ("bash", "Bash", false),
            ("Edit.*", "NotebookEdit", true),
            ("^mcp__git__", "mcp__github__x", false),
        ];
        for (text, name, expected) in cases {
            assert_eq!(Matcher::parse(text).unwrap().matches(name), expected, "{text} on {name}");
        }
    }

    #[test]
    fn a_fault_is_named_and_costs_no_other_hook() {
        let events = json!({
            "Nonsense": [],
            "PreToolUse": [{"matcher": "(?!Read)", "hooks": [
                {"type": "prompt"}, {}, {"command": "guard", "timeout": "5"},
            ]}],
            "Stop": [{"matcher": "(", "hooks": [{"command": "lost"}]}, 3],
        });

        let (hooks, problems) = Hooks::parse(&events, HookSource::Project);

        assert_eq!(Vec::from_iter(hooks.iter().map(|hook| hook.line())), ["guard"]);
        assert_eq!(hooks.0[0].matcher, Matcher::Any);
        let paths = Vec::from_iter(problems.iter().filter_map(|text| text.split(' ').next()));
        let expected = [
            "hooks.Nonsense",
            "hooks.PreToolUse[0].matcher",
            "hooks.PreToolUse[0].hooks[0]",
            "hooks.PreToolUse[0].hooks[1].command",
            "hooks.PreToolUse[0].hooks[2].timeout",
            "hooks.Stop[0].matcher",
            "hooks.Stop[1]",
        ];
        assert_eq!(paths, expected);
    }

    #[test]
    fn a_hook_in_two_files_counts_once() {
        let parse = |commands: Value, source| {
            Hooks::parse(&json!({"Stop": [{"hooks": commands}]}), source).0
        };
        let mut hooks = parse(json!([{"command": "a"}]), HookSource::User);

        hooks.merge(&parse(json!([{"command": "a"}, {"command": "b"}]), HookSource::Project));

        let sources = Vec::from_iter(hooks.iter().map(|hook| hook.source));
        assert_eq!(sources, [HookSource::User, HookSource::Project]);
    }
}
