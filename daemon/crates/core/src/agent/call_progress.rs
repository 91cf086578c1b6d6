//! Tells clients what a long call is about while the model is still writing it.

use std::sync::LazyLock;

use cxagent_protocol::CallProgress;
use cxagent_provider::CallDraft;
use regex::Regex;

const MAX_NAME_CHARACTERS: usize = 100;

/// Finds the whole value of `path` in unfinished JSON, or the first file of a patch.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    let field = r#"[{,]\s*"(?:file_)?path"\s*:\s*("(?:[^"\\]|\\.)*")"#;
    let patch = r"\*\*\* (?:Add|Update) File: ([^\n\\]+)[\n\\]";
    Regex::new(&format!("{field}|{patch}")).expect("the pattern is valid")
});

pub fn describe(draft: &CallDraft) -> CallProgress {
    let name = draft.name.chars().take(MAX_NAME_CHARACTERS).collect();
    CallProgress { name, path: path_in(&draft.start), bytes: draft.bytes as u64 }
}

fn path_in(arguments: &str) -> Option<String> {
    let found = PATH.captures(arguments)?;
    match found.get(1) {
        Some(quoted) => serde_json::from_str(quoted.as_str()).ok(),
        None => Some(found.get(2)?.as_str().into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_path_of_the_call_itself_is_found() {
        for (arguments, path) in [
            (r#"{"path": "a \"b\".rs", "content": "fn"#, Some(r#"a "b".rs"#)),
            (r#"{"path": "src/ma"#, None),
            (r#"{"content": "{\"path\": \"other\"}"#, None),
            ("*** Begin Patch\n*** Add File: a.rs\n+fn", Some("a.rs")),
            (r#"{"input":"*** Begin Patch\n*** Update File: b.rs\n@@"#, Some("b.rs")),
        ] {
            assert_eq!(path_in(arguments).as_deref(), path, "{arguments}");
        }
    }
}
