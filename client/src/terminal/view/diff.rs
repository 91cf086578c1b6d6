//! A unified diff as coloured rows with line numbers.

use anstyle::Style;
use diffy::Patch;

use super::rows::muted;
use crate::output::{Line, PLAIN};
use crate::render;
use crate::terminal::theme::theme;

/// Below this width, the numbers would leave too little room for the text.
const NARROWEST_WITH_NUMBERS: usize = 36;

/// Gives the rows of each line of the diff. They are wrapped lazily, since a card shows only a few.
pub fn diff(diff: &str, width: usize) -> impl Iterator<Item = Vec<Line>> {
    let files = render::diff_files(diff);
    let mut lines = Vec::new();
    for file in &files {
        if files.len() > 1 {
            lines.extend(file.lines().take(2).map(|name| DiffLine::Note(name.into())));
        }
        lines.extend(parse(file));
    }
    let highest_number = lines.iter().filter_map(DiffLine::number).max();
    let digits = match highest_number {
        Some(number) if width >= NARROWEST_WITH_NUMBERS => number.to_string().len(),
        _ => 0,
    };
    lines.into_iter().map(move |line| line.rows(digits, width))
}

/// How many lines the diff adds and removes, such as `+3 -1`.
pub fn tally(diff: &str) -> Line {
    let files = render::diff_files(diff);
    let lines = || files.iter().flat_map(|file| render::diff_body(file).lines());
    let count = |sign| lines().filter(|line| line.starts_with(sign)).count();
    let added = Line::new(theme().good, format!("+{}", count('+')));
    added.then(theme().bad, format!(" -{}", count('-')))
}

enum DiffLine {
    Text {
        sign: char,
        number: Option<usize>,
        text: String,
    },
    /// The unchanged lines between two hunks.
    Gap,
    Note(String),
}

fn parse(diff: &str) -> Vec<DiffLine> {
    let body = render::diff_body(diff);
    let Ok(patch) = Patch::from_str(body) else {
        // An abridged diff is no valid patch, so its lines have no numbers.
        return body.lines().map(unnumbered).collect();
    };
    if patch.hunks().is_empty() {
        return vec![DiffLine::Note("No line changes.".into())];
    }
    let mut lines = Vec::new();
    for hunk in patch.hunks() {
        if !lines.is_empty() {
            lines.push(DiffLine::Gap);
        }
        let mut old = hunk.old_range().start();
        let mut new = hunk.new_range().start();
        for line in hunk.lines() {
            let (sign, number, text) = match *line {
                diffy::Line::Context(text) => (' ', new, text),
                diffy::Line::Delete(text) => ('-', old, text),
                diffy::Line::Insert(text) => ('+', new, text),
            };
            if sign != '+' {
                old += 1;
            }
            if sign != '-' {
                new += 1;
            }
            let without_newline = text.lines().next().unwrap_or_default().to_owned();
            lines.push(DiffLine::Text { sign, number: Some(number), text: without_newline });
            if !text.ends_with('\n') {
                lines.push(DiffLine::Note("\\ No newline at end of file".into()));
            }
        }
    }
    lines
}

fn unnumbered(line: &str) -> DiffLine {
    match line.chars().next() {
        Some(sign @ ('+' | '-' | ' ')) => {
            DiffLine::Text { sign, number: None, text: line[1..].into() }
        }
        _ => DiffLine::Note(line.into()),
    }
}

impl DiffLine {
    fn number(&self) -> Option<usize> {
        match self {
            Self::Text { number, .. } => *number,
            Self::Gap | Self::Note(_) => None,
        }
    }

    fn rows(self, digits: usize, width: usize) -> Vec<Line> {
        match self {
            Self::Gap => vec![muted(format!("{:>digits$}", "⋮"))],
            Self::Note(text) => muted(text).wrap(width),
            Self::Text { sign, number, text } => {
                let number = match number {
                    Some(number) if digits > 0 => format!("{number:>digits$} "),
                    _ => String::new(),
                };
                let margin = muted(number).then(style(sign), format!("{sign} "));
                let indent = Line::from(" ".repeat(margin.width()));
                Line::new(style(sign), text).hang(&margin, &indent, width)
            }
        }
    }
}

fn style(sign: char) -> Style {
    match sign {
        '+' => theme().good,
        '-' => theme().bad,
        _ => PLAIN,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_of_several_files_names_each() {
        let text =
            "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-x\n+y\n--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+z\n";
        let rows: Vec<_> = diff(text, 80).flatten().map(|row| row.paint(false)).collect();
        let expected =
            ["--- a/a", "+++ b/a", "1 - x", "1 + y", "--- /dev/null", "+++ b/b", "1 + z"];
        assert_eq!(rows, expected);
        assert_eq!(tally(text).paint(false), "+2 -1");
    }

    #[test]
    fn whole_diffs_have_numbers_and_abridged_ones_keep_their_lines() {
        let cases: [(&str, &[&str]); 4] = [
            ("", &["No line changes."]),
            (
                "@@ -2 +2 @@\n-a\r\n+b\r\n@@ -5 +5,2 @@\n c\n+d\n",
                &["2 - a", "2 + b", "⋮", "5   c", "6 + d"],
            ),
            (
                "@@ -0,0 +1 @@\n+a\n\\ No newline at end of file\n",
                &["1 + a", "\\ No newline at end of file"],
            ),
            ("@@ -0,0 +1,9 @@\n+a\n\\ Abridged\n", &["@@ -0,0 +1,9 @@", "+ a", "\\ Abridged"]),
        ];
        for (body, expected) in cases {
            let text = format!("--- a/file\n+++ b/file\n{body}");
            let rows: Vec<_> = diff(&text, 80).flatten().map(|row| row.paint(false)).collect();
            assert_eq!(rows, expected);
        }
    }
}
