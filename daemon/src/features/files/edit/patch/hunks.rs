//! Finds the places of a patch's hunks in a text, and gives the new text.

use super::parse::{Hunk, Line};
use crate::features::files::edit::blanks::{has_content, indent};

/// The ways to compare lines, from the strictest on.
const TRIMS: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];

#[derive(Debug, Default)]
pub struct Patched {
    pub text: String,
    /// A hunk fitted several places, or only with other indentation.
    pub may_surprise: bool,
}

/// Why a hunk has no place. Each has the hunk's number, from 1.
#[derive(Debug, thiserror::Error)]
pub enum Miss {
    #[error("hunk {0} names `@@ {1:.200}`, but no such line follows the hunks before it")]
    Anchor(usize, String),
    #[error("hunk {0} has the line `{1:.200}`, which is not in the file")]
    Line(usize, String),
    #[error("the lines of hunk {0} are not together at that place, or the hunks are out of order")]
    Order(usize),
}

/// Each hunk goes to the first place that fits after the hunk before it.
pub fn apply(text: &str, hunks: &[Hunk]) -> Result<Patched, Miss> {
    let lines: Vec<&str> = text.split_terminator('\n').collect();
    let mut patched = Patched::default();
    let mut copied = 0;
    for (index, hunk) in hunks.iter().enumerate() {
        let old: Vec<&str> = hunk.lines.iter().filter_map(Line::before).collect();
        let start = locate(&lines, copied, hunk, &old, index + 1)?;
        let end = start + old.len();
        let found = &lines[start..end];
        push_lines(&mut patched.text, &lines[copied..start]);
        push_hunk(&mut patched.text, hunk, &old, found);
        copied = end;

        let is_ambiguous = hunk.anchors.is_empty() && find(&lines, start + 1, &old).is_some();
        let is_loose = old.iter().zip(found).any(|(old, found)| old.trim_end() != found.trim_end());
        patched.may_surprise |= is_loose || is_ambiguous;
    }
    push_lines(&mut patched.text, &lines[copied..]);
    if !text.is_empty() && !text.ends_with('\n') {
        patched.text.pop();
    }
    Ok(patched)
}

/// The index of the line at which the hunk's `old` lines start.
fn locate(
    lines: &[&str],
    earliest: usize,
    hunk: &Hunk,
    old: &[&str],
    number: usize,
) -> Result<usize, Miss> {
    let mut from = earliest;
    for anchor in &hunk.anchors {
        match find_anchor(&lines[from..], anchor) {
            Some(offset) => from += offset + 1,
            // A later hunk in the same class or function names it again.
            None if !old.is_empty() && find_anchor(&lines[..earliest], anchor).is_some() => {}
            None => return Err(Miss::Anchor(number, anchor.clone())),
        }
    }
    if old.is_empty() {
        return Ok(if hunk.anchors.is_empty() || hunk.is_at_end { lines.len() } else { from });
    }
    // A hunk may start with the line that its `@@` names.
    if from > earliest && lines[from - 1].trim() == old[0].trim() {
        from -= 1;
    }
    if hunk.is_at_end {
        from = from.max(lines.len().saturating_sub(old.len()));
    }
    find(lines, from, old).ok_or_else(|| {
        let is_missing = |wanted: &&&str| !lines.iter().any(|line| line.trim() == wanted.trim());
        match old.iter().find(is_missing) {
            Some(line) => Miss::Line(number, (*line).to_owned()),
            None => Miss::Order(number),
        }
    })
}

fn find(lines: &[&str], from: usize, wanted: &[&str]) -> Option<usize> {
    if wanted.is_empty() {
        return None;
    }
    let rest = lines.get(from..)?;
    let offset = TRIMS.iter().find_map(|trim| {
        let is_same = |(line, wanted): (&&str, &&str)| trim(line) == trim(wanted);
        rest.windows(wanted.len()).position(|window| window.iter().zip(wanted).all(is_same))
    });
    Some(from + offset?)
}

/// An anchor is a whole line, or else whole words at the start of one, as `class B` for `class B:`.
fn find_anchor(lines: &[&str], anchor: &str) -> Option<usize> {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    let anchor = anchor.trim();
    let starts_with_anchor = |line: &&str| match line.trim().strip_prefix(anchor) {
        Some(rest) => !(anchor.ends_with(is_letter) && rest.starts_with(is_letter)),
        None => false,
    };
    let whole = lines.iter().position(|line| line.trim() == anchor);
    whole.or_else(|| lines.iter().position(starts_with_anchor))
}

fn push_lines(text: &mut String, lines: &[&str]) {
    for line in lines {
        text.extend([line, "\n"]);
    }
}

/// The lines that the hunk keeps are taken from the file, with their own white space.
fn push_hunk(text: &mut String, hunk: &Hunk, old: &[&str], found: &[&str]) {
    let indents = corrected_indents(old, found);
    let mut index = 0;
    for line in &hunk.lines {
        match line {
            Line::Kept(_) => {
                text.extend([found[index], "\n"]);
                index += 1;
            }
            Line::Removed(_) => index += 1,
            Line::Added(added) => {
                let given = indent(added);
                let correction = indents.iter().find(|(wrong, _)| *wrong == given);
                let right = match correction {
                    Some((_, right)) if has_content(added) => right,
                    _ => given,
                };
                text.extend([right, &added[given.len()..], "\n"]);
            }
        }
    }
}

/// Pairs the hunk's indentations with the file's, if the hunk has all of them wrong. A single wrong
/// one is a slip, which says nothing about the new lines.
fn corrected_indents<'a>(old: &[&'a str], found: &[&'a str]) -> Vec<(&'a str, &'a str)> {
    let mut pairs = Vec::new();
    for (old, found) in old.iter().zip(found).filter(|(_, found)| has_content(found)) {
        match (indent(old), indent(found)) {
            ("", "") => {}
            (given, right) if given == right => return Vec::new(),
            pair => pairs.push(pair),
        }
    }
    pairs
}
