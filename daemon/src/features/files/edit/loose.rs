//! Matches a pattern whose indentation is off, and gives its replacement the file's indentation.

use std::collections::BTreeMap;
use std::ops::Range;

use similar::DiffTag;

use super::diff;
use super::replace::occurrences;

pub const BLANKS: [char; 2] = [' ', '\t'];
/// How many spaces a model writes for a tab, where the match doesn't show it.
const TAB_WIDTH: usize = 4;

/// The places that equal `pattern` but for the blanks at the start and the end of lines.
/// A place that starts a line includes that line's indentation.
pub fn find(text: &str, pattern: &str) -> Vec<Range<usize>> {
    // For each line: where it starts in `bare`, where it starts in `text`, and its indentation.
    let mut lines = Vec::new();
    let mut bare = String::new();
    let mut start = 0;
    for line in text.split('\n') {
        bare.push('\n');
        lines.push((bare.len(), start, indent(line).len()));
        bare += line.trim_matches(BLANKS);
        start += line.len() + 1;
    }
    let locate = |offset: usize| {
        let (bare_start, start, indent) = lines[lines.partition_point(|at| at.0 <= offset) - 1];
        if offset == bare_start { start } else { start + indent + offset - bare_start }
    };

    let wanted: Vec<_> = pattern.split('\n').map(|line| line.trim_matches(BLANKS)).collect();
    let wanted = wanted.join("\n");
    // Blanks at the very end may be what sets `x ` apart from `xy`.
    let ends_line =
        pattern.trim_end_matches(BLANKS).len() < pattern.len() && !wanted.ends_with('\n');
    if wanted.trim().is_empty() {
        return Vec::new();
    }
    bare.push('\n');
    let before = if pattern.starts_with(BLANKS) { "\n" } else { "" };
    let after = if ends_line { "\n" } else { "" };
    let starts = occurrences(&bare, &[before, &wanted, after].concat());
    let places = starts.into_iter().map(|start| start + before.len());
    // The newlines around `bare` are not in the file.
    let places = places.filter(|start| *start > 0 && start + wanted.len() < bare.len());
    places.map(|start| locate(start)..locate(start + wanted.len())).collect()
}

/// `replacement` as it would read had `pattern` been indented like the text at `found`.
pub fn reindent(text: &str, found: Range<usize>, pattern: &str, replacement: &str) -> String {
    let [actual, old, new] =
        [&text[found], pattern, replacement].map(|text| text.split('\n').collect::<Vec<_>>());
    let levels = Levels::new(&old, &actual, text);
    let mut lines = Vec::new();
    for (tag, from, to) in diff::compare(&old, &new).iter().map(|run| run.as_tag_tuple()) {
        for (step, line) in new[to].iter().enumerate() {
            let (own, content) = line.split_at(indent(line).len());
            // The line of the pattern that this one takes the place of, or comes before.
            let peer = (from.start + step.min(from.len().saturating_sub(1))).min(old.len() - 1);
            lines.push(match tag {
                DiffTag::Equal => actual[peer].into(),
                _ if content.is_empty() => String::new(),
                _ if has_content(old[peer]) && indent(old[peer]) == own => {
                    [indent(actual[peer]), content].concat()
                }
                _ => levels.translate(own) + content,
            });
        }
    }
    lines.join("\n")
}

/// How the indentation of a pattern relates to that of the file.
struct Levels<'a> {
    /// The file's indentation for each width that the pattern uses.
    known: BTreeMap<usize, &'a str>,
    /// What the file indents with.
    blank: Option<char>,
}

impl<'a> Levels<'a> {
    fn new(pattern: &[&str], actual: &[&'a str], file: &str) -> Self {
        let pairs = pattern.iter().zip(actual).filter(|(line, _)| has_content(line));
        let known = pairs.map(|(line, actual)| (indent(line).len(), indent(actual))).collect();
        let mut lines = actual.iter().copied().chain(file.lines()).filter(|line| has_content(line));
        Self { known, blank: lines.find_map(|line| indent(line).chars().next()) }
    }

    /// A width that the pattern doesn't use is reckoned from the nearest one that it does.
    fn translate(&self, own: &str) -> String {
        let below = self.known.range(..=own.len()).next_back();
        let Some((&base, &actual)) = below.or(self.known.first_key_value()) else {
            return own.into();
        };
        let blank = self.blank.or(own.chars().next()).unwrap_or(' ');
        let (theirs, ours) = self.scale(own, blank);
        let shift = (own.len().abs_diff(base) * ours / theirs).min(own.len().max(base) * 8);
        if own.len() < base {
            return actual[..actual.len().saturating_sub(shift)].into();
        }
        let alignment = (own.len() - base) * ours % theirs / ours;
        [actual, &blank.to_string().repeat(shift), &" ".repeat(alignment)].concat()
    }

    /// So many blanks in the pattern stand for so many in the file.
    fn scale(&self, own: &str, blank: char) -> (usize, usize) {
        let width = |(own, actual): (&usize, &&str)| (*own, actual.len());
        let least = self.known.first_key_value().map(width).unwrap_or_default();
        let most = self.known.last_key_value().map(width).unwrap_or_default();
        match (own.starts_with('\t'), blank == '\t') {
            _ if most.0 > least.0 && most.1 > least.1 => (most.0 - least.0, most.1 - least.1),
            (true, true) | (false, false) => (1, 1),
            _ if most.0 > 0 && most.1 > 0 => most,
            (true, false) => (1, TAB_WIDTH),
            (false, true) => (TAB_WIDTH, 1),
        }
    }
}

pub fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches(BLANKS).len()]
}

pub fn has_content(line: &str) -> bool {
    indent(line).len() < line.len()
}
