//! A command line, taken apart into the simple commands that it would run.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The words that bash gives a meaning at the start of a command.
pub const RESERVED: [&str; 22] = [
    "!", "[[", "]]", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for",
    "function", "if", "in", "select", "then", "time", "until", "while",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Script {
    pub parts: Vec<Part>,
    /// The commands in text that a part hands to a shell. Only deny rules look at them.
    pub nested: Vec<Part>,
    /// Why `parts` is only a guess, which may refuse the command but never pass it.
    pub unclear: Option<String>,
    /// The command leaves something running, with `&`.
    pub detaches: bool,
    /// A word has a plain `$(…)`. The command is unclear until that output is foreseen.
    pub substitutes: bool,
    /// A word is a glob, which was expanded as the disk is before the command starts.
    pub has_glob: bool,
}

/// One simple command. One that can run in several folders is listed once for each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Part {
    pub dir: PathBuf,
    /// Each as `NAME=value`.
    pub assignments: Vec<String>,
    /// With quotes removed and globs expanded.
    pub argv: Vec<String>,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// The text of a here-document or here-string.
    pub input: Option<String>,
    /// The arguments that are not in `argv` yet, because another command prints them.
    pub feeds: Vec<Feed>,
}

/// A command whose output becomes arguments of another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feed {
    pub source: Vec<String>,
    pub way: Way,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Way {
    /// The output takes the place of `$()` in the word at this index.
    Substitution { index: usize, is_quoted: bool },
    /// The output is piped into `xargs`, perhaps through filters that drop or sort its lines.
    Pipe { is_filtered: bool },
}

impl Script {
    /// Splits text that the parser can't explain at everything that might start a command.
    pub fn guess(text: &str, dir: &Path, reason: &str) -> Self {
        let mut parts = Vec::new();
        for piece in text.split(['\n', ';', '&', '|', '(', ')', '`']) {
            let unquoted = piece.replace(['\'', '"', '\\'], "").replace(['<', '>'], " ");
            let words = unquoted.split_whitespace();
            let words = words.skip_while(|word| RESERVED.contains(word) || word.contains('='));
            let argv: Vec<String> = words.map(Into::into).collect();
            if !argv.is_empty() {
                parts.push(Part { dir: dir.into(), argv, ..Part::default() });
            }
        }
        Self { parts, unclear: Some(reason.into()), ..Self::default() }
    }
}
