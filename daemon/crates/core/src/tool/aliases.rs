//! The names and forms of arguments that models have learnt from other agents.

use serde_json::Value;

/// Each row has one of our parameters, other names for it, and how a value under those is read.
const ALIASES: &[(&str, &[&str], Form)] = &[
    ("name", &["skill", "skill_name"], Form::Same),
    ("path", &["file_path", "file", "filename", "absolute_path", "target_file"], Form::Same),
    ("path", &["directory", "dir_path"], Form::Same),
    ("offset", &["start_line", "line_start"], Form::Same),
    ("limit", &["head_limit", "max_results"], Form::Same),
    ("limit", &["end_line", "line_end"], Form::LastLine),
    ("content", &["contents", "file_text"], Form::Same),
    ("pattern", &["old_string", "old_str", "old_text", "query"], Form::Same),
    ("replacement", &["new_string", "new_str", "new_text"], Form::Same),
    ("all", &["replace_all"], Form::Same),
    ("input", &["patch", "patch_text"], Form::Same),
    ("glob", &["include", "include_pattern", "file_pattern"], Form::Same),
    ("regex", &["is_regex", "is_regexp"], Form::Same),
    ("regex", &["literal", "fixed_strings"], Form::Opposite),
    ("ignore_case", &["-i", "case_insensitive"], Form::Same),
    ("ignore_case", &["case_sensitive"], Form::Opposite),
    ("context", &["-A", "-B", "-C", "context_lines"], Form::Same),
    ("files_only", &["-l", "files_with_matches", "names_only"], Form::Same),
    ("files_only", &["output_mode"], Form::OutputMode),
    ("command", &["command", "cmd"], Form::Words),
    ("working_dir", &["cwd", "workdir", "directory", "dir_path"], Form::Same),
    ("timeout_seconds", &["timeout_sec", "timeout_secs"], Form::Same),
    ("timeout_seconds", &["timeout_ms"], Form::Milliseconds),
    ("timeout_seconds", &["timeout"], Form::SecondsOrMilliseconds),
    ("background", &["run_in_background", "is_background"], Form::Same),
    ("tty", &["pty", "interactive"], Form::Same),
    ("id", &["job_id"], Form::Same),
    ("input", &["chars", "keys", "text"], Form::Same),
    ("seconds", &["timeout_seconds"], Form::Same),
    ("seconds", &["timeout_ms"], Form::Milliseconds),
    ("seconds", &["timeout"], Form::SecondsOrMilliseconds),
    ("type", &["subagent_type", "agent_type"], Form::Same),
    ("resume", &["agent_id", "task_id"], Form::Same),
    ("text", &["content", "task"], Form::Same),
    ("multiple", &["multi_select"], Form::Same),
];

/// These arguments are remarks, or ask for what happens anyway. Any other unknown argument is an
/// error, since it may have been meant to change the outcome.
pub const IGNORED: &[&str] =
    &["description", "explanation", "justification", "id", "priority", "activeForm", "-n"];

/// Agents differ in the unit of a bare `timeout`. Nobody means more seconds than this.
const MAX_BARE_SECONDS: u64 = 3600;

/// How a value differs from what our parameter takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Same,
    /// A flag that says the opposite.
    Opposite,
    Milliseconds,
    SecondsOrMilliseconds,
    /// The number of the last line, where we take a count of lines from `offset`.
    LastLine,
    /// A word that says whether a search shows lines or files.
    OutputMode,
    /// A command, which may be a list of a program and its arguments.
    Words,
}

/// The form of the value, if a key of a call means this parameter in any spelling or by an alias.
pub fn form_of(key: &str, parameter: &str) -> Option<Form> {
    for (name, aliases, form) in ALIASES {
        if *name == parameter && aliases.iter().any(|alias| is_same_name(key, alias)) {
            return Some(*form);
        }
    }
    if is_same_name(key, parameter) { Some(Form::Same) } else { None }
}

/// Compares names without their case and their separators, since models vary those.
pub fn is_same_name(left: &str, right: &str) -> bool {
    letters(left).eq(letters(right))
}

fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|byte| !b"_- ".contains(byte)).map(|byte| byte.to_ascii_lowercase())
}

impl Form {
    /// Gives a value the type of our parameter. What makes no sense stays, and fails the check.
    pub fn before_check(self, value: &Value) -> Value {
        match (self, value) {
            (Self::OutputMode, Value::String(mode)) if mode == "content" => false.into(),
            (Self::OutputMode, Value::String(mode)) if mode == "files_with_matches" => true.into(),
            (Self::Words, Value::Array(words)) => {
                command_line(words).map_or_else(|| value.clone(), Value::from)
            }
            _ => value.clone(),
        }
    }

    /// Gives a checked value the meaning of our parameter. It gives `None` for a last line that
    /// comes before the first.
    pub fn after_check(self, value: Value, first_line: u64) -> Option<Value> {
        let number = value.as_u64().unwrap_or(0);
        Some(match self {
            Self::Opposite => (value == false).into(),
            Self::Milliseconds => number.div_ceil(1000).into(),
            Self::SecondsOrMilliseconds if number > MAX_BARE_SECONDS => {
                number.div_ceil(1000).into()
            }
            Self::LastLine if number > 0 => (number.checked_sub(first_line)? + 1).into(),
            _ => value,
        })
    }
}

/// The line that makes a shell run a program with exactly these arguments.
fn command_line(words: &[Value]) -> Option<String> {
    let words: Vec<&str> = words.iter().map(Value::as_str).collect::<Option<_>>()?;
    match words[..] {
        // The script is the command, and rules are written for that.
        [line] | ["bash" | "/bin/bash" | "sh" | "/bin/sh", "-c" | "-lc", line] => Some(line.into()),
        _ => shlex::try_join(words).ok(),
    }
}
