//! Handles exact matches that leave out some of their line's indentation.
//!
//! The first line of the replacement keeps what was left out, and its other lines would lack it.

use std::borrow::Cow;
use std::ops::Range;

use super::blanks::{BLANKS, has_content, indent};

/// What to put in the place of a range of the text.
pub struct Patch<'a> {
    pub range: Range<usize>,
    pub text: Cow<'a, str>,
}

/// Gives the patch for the match at `found`, or `None` if the indentation that was meant is unclear.
pub fn fit<'a>(text: &str, found: Range<usize>, replacement: &'a str) -> Option<Patch<'a>> {
    let pattern = &text[found.clone()];
    let literal = Patch { range: found.clone(), text: replacement.into() };
    if !pattern.lines().next().is_some_and(has_content) {
        return Some(literal);
    }
    let before = text[..found.start].trim_end_matches(BLANKS);
    let left_out = &text[before.len()..found.start];
    let starts_line = before.is_empty() || before.ends_with('\n');
    if left_out.is_empty() || !starts_line {
        return Some(literal);
    }
    if replacement.is_empty() && pattern.ends_with('\n') {
        // The indentation of a deleted line would otherwise be added to the next line.
        return Some(Patch { range: before.len()..found.end, ..literal });
    }
    if !replacement.lines().skip(1).any(has_content) || indents(pattern).eq(indents(replacement)) {
        return Some(literal);
    }

    let own = indent(pattern);
    let is_one_line = indents(pattern).count() == 1;
    if own.is_empty() {
        // Such a pattern says nothing about indentation, so the new lines have their own. Only a
        // line at the margin, right below the match, is in doubt.
        let second = replacement.lines().nth(1).unwrap_or_default();
        let is_in_doubt = is_one_line && has_content(second) && indent(second).is_empty();
        return if is_in_doubt { None } else { Some(literal) };
    }
    if is_one_line && indents(replacement).all(|other| other == own) {
        return Some(Patch {
            range: found,
            text: indent_later_lines(replacement, left_out).into(),
        });
    }
    None
}

fn indents(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| has_content(line)).map(indent)
}

fn indent_later_lines(text: &str, blanks: &str) -> String {
    let mut indented = String::new();
    for (index, line) in text.split('\n').enumerate() {
        if index > 0 {
            indented.push('\n');
            if has_content(line) {
                indented += blanks;
            }
        }
        indented += line;
    }
    indented
}
