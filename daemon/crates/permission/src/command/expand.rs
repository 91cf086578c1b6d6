//! Expands braces and globs as bash does, and gives up where bash's result depends on its version
//! or the locale.

use std::path::Path;

use anyhow::{Context, Result, bail};
use glob::{MatchOptions, Pattern};

const MAX_WORDS: usize = 10_000;
const UNUSUAL: &str = "it uses a glob or braces that can't be expanded in advance";

/// One character of a word, with how it was quoted.
#[derive(Clone, Copy, PartialEq)]
pub struct Letter {
    pub value: char,
    pub quoting: Quoting,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    Bare,
    Double,
    /// In single quotes, or after a backslash.
    Literal,
}

impl Letter {
    pub fn is_bare(&self, value: char) -> bool {
        self.value == value && self.quoting == Quoting::Bare
    }
}

pub fn text_of(letters: &[Letter]) -> String {
    letters.iter().map(|letter| letter.value).collect()
}

/// Gives the arguments that a word becomes in `dir`. An error says why they aren't known.
pub fn expand(word: &[Letter], dir: &Path) -> Result<Vec<String>> {
    let last_close = word.iter().rposition(|letter| letter.is_bare('}'));
    let (open, close) = match (find(word, '{'), last_close) {
        (Some(open), Some(close)) if open < close => (open, close),
        _ => return expand_glob(word, dir),
    };
    let before = &word[..open];
    let inner = &word[open + 1..close];
    let after = &word[close + 1..];
    let is_list = find(inner, ',').is_some();
    // Before a redirection, `{name}` sets a variable.
    let is_name = !is_list && before.is_empty() && after.is_empty() && !inner.is_empty();
    let is_nested = is_list && (find(inner, '{').is_some() || find(inner, '}').is_some());
    if is_name || is_nested || text_of(inner).contains("..") {
        bail!(UNUSUAL);
    }
    if !is_list {
        return expand_glob(word, dir);
    }
    let mut words = Vec::new();
    for choice in inner.split(|letter| letter.is_bare(',')) {
        // Bash goes on to expand what the braces put together, and drops an empty word.
        let word = [before, choice, after].concat();
        if word.is_empty() || find(&word, '~').is_some() || find(&word, '$').is_some() {
            bail!(UNUSUAL);
        }
        words.extend(expand_glob(&word, dir)?);
    }
    Ok(words)
}

fn find(letters: &[Letter], bare: char) -> Option<usize> {
    letters.iter().position(|letter| letter.is_bare(bare))
}

pub fn is_glob(letters: &[Letter]) -> bool {
    let has_class = find(letters, '[').is_some_and(|open| find(&letters[open..], ']').is_some());
    has_class || find(letters, '*').is_some() || find(letters, '?').is_some()
}

fn expand_glob(word: &[Letter], dir: &Path) -> Result<Vec<String>> {
    if !is_glob(word) {
        return Ok(vec![text_of(word)]);
    }
    let mut paths = vec![String::new()];
    for (index, component) in word.split(|letter| letter.value == '/').enumerate() {
        let mut longer = Vec::new();
        for path in &paths {
            let parent = if index == 0 { String::new() } else { format!("{path}/") };
            let names = matching_names(component, &dir.join(&parent))?;
            longer.extend(names.iter().map(|name| format!("{parent}{name}")));
            if longer.len() > MAX_WORDS {
                bail!("a glob in it matches too many files");
            }
        }
        paths = longer;
    }
    paths.retain(|path| dir.join(path).symlink_metadata().is_ok());
    paths.sort();
    Ok(if paths.is_empty() { vec![text_of(word)] } else { paths })
}

fn matching_names(component: &[Letter], folder: &Path) -> Result<Vec<String>> {
    if !is_glob(component) {
        return Ok(vec![text_of(component)]);
    }
    let pattern = pattern_of(component).context(UNUSUAL)?;
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    // Before version 5.2, bash matches these too.
    if pattern.matches_with(".", options) || pattern.matches_with("..", options) {
        bail!(UNUSUAL);
    }
    let counts_letters = find(component, '?').is_some() || find(component, '[').is_some();
    let Ok(entries) = folder.read_dir() else { return Ok(Vec::new()) };
    let mut names = Vec::new();
    for entry in entries.flatten() {
        let exact = entry.file_name();
        let name = exact.to_string_lossy();
        // The locale decides how many letters such a name has.
        if counts_letters && !name.is_ascii() {
            bail!(UNUSUAL);
        }
        let is_hidden = name.starts_with('.') && component[0].value != '.';
        if !is_hidden && pattern.matches_with(&name, options) {
            names.push(exact.to_str().context(UNUSUAL)?.into());
        }
    }
    Ok(names)
}

fn pattern_of(component: &[Letter]) -> Option<Pattern> {
    let mut pattern = String::new();
    let mut rest = component;
    while let [letter, after @ ..] = rest {
        rest = after;
        match (letter.value, letter.quoting) {
            // Without `globstar`, two stars mean the same as one.
            ('*', Quoting::Bare) if pattern.ends_with('*') => {}
            (wildcard @ ('*' | '?'), Quoting::Bare) => pattern.push(wildcard),
            ('[', Quoting::Bare) => {
                let (class, after) = rest.split_at(find(rest, ']')?);
                let is_plain =
                    |letter: &Letter| letter.value.is_ascii_alphanumeric() || letter.is_bare('-');
                if class.is_empty() || !class.iter().all(is_plain) {
                    return None;
                }
                pattern += &format!("[{}]", text_of(class));
                rest = &after[1..];
            }
            (plain, _) => pattern += &Pattern::escape(&plain.to_string()),
        }
    }
    Pattern::new(&pattern).ok()
}
