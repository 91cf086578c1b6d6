//! Lists the names that a `find` command could print. The list may have more, and never has fewer.

use std::path::Path;

use glob::Pattern;
use ignore::WalkBuilder;

use super::read_only::{find_roots, is_find_test};

/// Nothing is foreseen of a larger tree, or of more names.
const MAX_ENTRIES: usize = 200_000;
pub const MAX_NAMES: usize = 10_000;

/// A test of `find` that is followed here. All others count as passed.
enum Test {
    Name { pattern: Pattern, is_negated: bool },
    Path { pattern: Pattern, is_negated: bool },
    IsFile,
}

/// `words` are the arguments of a read-only `find` that prints only names.
pub fn names(words: &[&str], dir: &Path) -> Option<Vec<String>> {
    let (roots, expression) = find_roots(words);
    let alternatives = alternatives(expression)?;
    let mut names = Vec::new();
    for root in if roots.is_empty() { &["."] } else { roots } {
        let start = dir.join(root);
        let walk = WalkBuilder::new(&start).standard_filters(false).build();
        for (count, entry) in walk.flatten().enumerate() {
            let below = entry.path().strip_prefix(&start).ok()?;
            let is_root = entry.depth() == 0;
            let path = if is_root { root.into() } else { Path::new(root).join(below) };
            let path = path.to_str()?;
            let name = path.trim_end_matches('/').rsplit('/').next()?;
            let passes = |test: &Test| match test {
                Test::Name { pattern, is_negated } => {
                    name.is_empty() || pattern.matches(name) != *is_negated
                }
                Test::Path { pattern, is_negated } => pattern.matches(path) != *is_negated,
                Test::IsFile => entry.file_type().is_none_or(|kind| kind.is_file()),
            };
            if alternatives.iter().any(|tests| tests.iter().all(passes)) {
                names.push(path.to_owned());
            }
            if count > MAX_ENTRIES || names.len() > MAX_NAMES {
                return None;
            }
        }
    }
    Some(names)
}

/// Splits an expression at `-o`. A file is printed only if it passes all tests of one part.
fn alternatives(expression: &[&str]) -> Option<Vec<Vec<Test>>> {
    let mut alternatives = Vec::new();
    let mut tests = Vec::new();
    let mut is_negated = false;
    let mut has_printed = false;
    let mut has_brackets = false;
    let mut words = expression.iter().copied();
    while let Some(word) = words.next() {
        let value = if is_find_test(word) { words.next()? } else { "" };
        match word {
            "-ls" | "-printf" => return None,
            "!" | "-not" => {
                is_negated = !is_negated;
                continue;
            }
            "(" | ")" => has_brackets = true,
            "-o" | "-or" => {
                alternatives.push(std::mem::take(&mut tests));
                has_printed = false;
            }
            "-print" | "-print0" => has_printed = true,
            _ if has_printed => {}
            "-name" => {
                tests.extend(pattern(value).map(|pattern| Test::Name { pattern, is_negated }))
            }
            "-path" => {
                tests.extend(pattern(value).map(|pattern| Test::Path { pattern, is_negated }))
            }
            "-type" if value == "f" && !is_negated => tests.push(Test::IsFile),
            _ => {}
        }
        is_negated = false;
    }
    alternatives.push(tests);
    Some(if has_brackets { vec![Vec::new()] } else { alternatives })
}

/// Only a single star means the same to `find` and to the library in every locale.
fn pattern(text: &str) -> Option<Pattern> {
    if text.contains(['?', '[', '\\']) || text.contains("**") {
        return None;
    }
    Pattern::new(text).ok()
}
