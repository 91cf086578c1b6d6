//! The pattern of a rule for reading or writing.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use anyhow::Context;
use globset::{GlobBuilder, GlobSet};
use parking_lot::Mutex;

const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];
const MAX_COMPILED: usize = 1000;

/// Rules are read afresh for each call, and compiling a glob takes longer than the rest of a step.
static COMPILED: Mutex<BTreeMap<String, Arc<GlobSet>>> = Mutex::new(BTreeMap::new());

/// A glob, split where its first wildcard is. One that matches a folder covers all under it.
#[derive(Clone, Debug)]
pub struct PathPattern {
    /// The components before the first wildcard: absolute, or relative to the rule's folder.
    pub start: PathBuf,
    rest: Option<Arc<GlobSet>>,
    /// Whether the pattern is a name with no `/` in it.
    is_bare: bool,
}

impl PathPattern {
    /// Whether it covers `path`, given the place that [`Self::start`] stands for.
    pub fn covers(&self, start: &Path, path: &Path) -> bool {
        let Ok(below) = path.strip_prefix(start) else { return false };
        let Some(rest) = &self.rest else { return true };
        below.ancestors().any(|folder| !folder.as_os_str().is_empty() && rest.is_match(folder))
    }

    /// Whether it is a bare name, and matches this one.
    pub fn matches_name(&self, name: &OsStr) -> bool {
        self.is_bare && self.covers(&self.start, Path::new(name))
    }

    /// Says why the pattern with this text can match no path that was meant, and what to write
    /// instead.
    pub fn flaw(text: &str) -> Option<&'static str> {
        let text = text.trim_matches(['"', '\'']);
        let first = text.split('/').next().unwrap_or(text);
        let is_variable = first.strip_prefix('$').is_some_and(|name| {
            name.starts_with('{')
                || name.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_')
        });
        let after_wildcard = text.find(SPECIAL).map_or("", |start| &text[start..]);
        let has_dots = after_wildcard
            .trim_end_matches('/')
            .split('/')
            .skip(1)
            .any(|name| matches!(name, "" | "." | ".."));
        let has_windows_separator =
            text.split('\\').skip(1).any(|rest| rest.starts_with(char::is_alphanumeric));
        if is_variable || (first.starts_with('~') && first.len() > 1 && text.contains('/')) {
            Some("only `~/` is expanded; write that, or the whole path")
        } else if text.starts_with(['!', '^']) || text.contains("://") {
            Some("a pattern is a path or a glob, such as `secrets/**`")
        } else if text.contains(", ") || text.contains('|') {
            Some("a pattern is for one path; write a rule for each, or `{a,b}`")
        } else if text.ends_with(":*") {
            Some("`:*` is only for commands; leave it out")
        } else if has_dots {
            Some("a real path has no `.`, `..` or `//` in it; leave that out")
        } else if has_windows_separator {
            Some("`/` separates folders, and not a backslash")
        } else {
            None
        }
    }

    /// Gives the text of a pattern that matches this path and no other.
    pub fn quote(path: &Path) -> Option<String> {
        let mut quoted = String::new();
        for letter in path.to_str()?.chars() {
            if SPECIAL.contains(&letter) || (letter == '~' && quoted.is_empty()) {
                quoted.push('\\');
            }
            quoted.push(letter);
        }
        Some(quoted)
    }
}

impl FromStr for PathPattern {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let unquoted = ['"', '\'']
            .iter()
            .find_map(|&quote| text.strip_prefix(quote).and_then(|text| text.strip_suffix(quote)));
        let text = unquoted.unwrap_or(text);
        let text = if text == "/" { text } else { text.strip_suffix('/').unwrap_or(text) };
        let split = match text.find(SPECIAL) {
            Some(wildcard) => text[..wildcard].rfind('/').map_or(0, |slash| slash + 1),
            None => text.len(),
        };
        let (start, rest) = text.split_at(split);
        let start = match Path::new(start).strip_prefix("~") {
            Ok(below) => std::env::home_dir().context("there is no home folder")?.join(below),
            Err(_) => start.into(),
        };
        // A folder counts as part of `folder/**`, so that the rule also covers a search in it.
        let rest = match rest {
            "" | "**" => None,
            _ => Some(compile_glob(rest)?),
        };
        let is_bare = !text.contains('/') && !matches!(text, "." | ".." | "~" | "**");
        Ok(Self { start, rest, is_bare })
    }
}

/// Gives a matcher in which `*` stops at a slash.
pub fn compile_glob(glob: &str) -> anyhow::Result<Arc<GlobSet>> {
    if let Some(matcher) = COMPILED.lock().get(glob) {
        return Ok(matcher.clone());
    }
    let parsed = GlobBuilder::new(glob).literal_separator(true).build()?;
    // The library's matcher for one glob panics if that is too large, while a set gives an error.
    let matcher = Arc::new(GlobSet::new([parsed]).ok().context("its pattern is too large")?);
    let mut compiled = COMPILED.lock();
    if compiled.len() >= MAX_COMPILED {
        compiled.clear();
    }
    compiled.insert(glob.into(), matcher.clone());
    Ok(matcher)
}
