//! A unified diff as rows with line numbers, highlighted code, and marks on the words that changed.

use diffy::Patch;

use super::changed_words::changed_words;
use super::rows::muted;
use crate::output::{BOLD, CodeBlock, Line, PLAIN};
use crate::render;
use crate::terminal::theme::theme;

/// Below this width, the numbers would leave too little room for the text.
const NARROWEST_WITH_NUMBERS: usize = 36;

/// Gives the rows of each line of the diff. They are made lazily, since a card shows only a few.
pub fn diff(diff: &str, width: usize) -> impl ExactSizeIterator<Item = Vec<Line>> + use<> {
    let files = render::diff_files(diff);
    let mut lines = Vec::new();
    for file in &files {
        let path = path_of(file);
        if files.len() > 1 {
            let is_removed = file.lines().nth(1) == Some("+++ /dev/null");
            let remark = if is_removed { " (removed)" } else { "" };
            lines.push(DiffLine::File(format!("{path}{remark}")));
        }
        lines.extend(parse(file, path.rsplit('/').next().unwrap_or_default()));
    }
    let highest_number = lines.iter().filter_map(DiffLine::number).max();
    let digits = match highest_number {
        Some(number) if width >= NARROWEST_WITH_NUMBERS => number.to_string().len(),
        _ => 0,
    };
    let mut code = CodeBlock::default();
    lines.into_iter().map(move |line| line.rows(&mut code, digits, width))
}

/// How many lines the diff adds and removes, such as `+3 -1`.
pub fn tally(diff: &str) -> Line {
    let files = render::diff_files(diff);
    let lines = || files.iter().flat_map(|file| render::diff_body(file).lines());
    let count = |sign| lines().filter(|line| line.starts_with(sign)).count();
    let added = Line::new(theme().good, format!("+{}", count('+')));
    added.then(theme().bad, format!(" -{}", count('-')))
}

/// Whether all that the diff does is to create one file.
pub fn is_new_file(diff: &str) -> bool {
    diff.starts_with("--- /dev/null\n") && render::diff_files(diff).len() == 1
}

enum DiffLine {
    Text(Text),
    /// The path of one of several files.
    File(String),
    /// The unchanged lines between two hunks.
    Gap,
    Note(String),
}

#[derive(Default)]
struct Text {
    sign: char,
    number: Option<usize>,
    text: String,
    /// The line that this one replaces, or that replaces it.
    counterpart: Option<String>,
    /// The file's name, in the first line of each hunk.
    language: Option<String>,
}

/// The new path of a file's diff, or the old one if the file is removed.
fn path_of(diff: &str) -> &str {
    let header = || diff.lines().take_while(|line| !line.starts_with("@@"));
    let path = |mark: &str, side: &str| {
        let label = header().find_map(|line| line.strip_prefix(mark))?;
        let label = label.trim_end_matches('\t').trim_matches('"');
        if label == "/dev/null" { None } else { Some(label.strip_prefix(side).unwrap_or(label)) }
    };
    path("+++ ", "b/").or_else(|| path("--- ", "a/")).unwrap_or_default()
}

fn parse(diff: &str, file_name: &str) -> Vec<DiffLine> {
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
        let mut texts = texts_of(hunk);
        pair_up(&mut texts);
        let mut language = Some(file_name.to_owned());
        for mut text in texts {
            let has_newline = text.text.ends_with('\n');
            text.language = language.take();
            lines.push(DiffLine::Text(text));
            if !has_newline {
                lines.push(DiffLine::Note("\\ No newline at end of file".into()));
            }
        }
    }
    lines
}

fn texts_of(hunk: &diffy::Hunk<str>) -> Vec<Text> {
    let mut texts = Vec::new();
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
        texts.push(Text { sign, number: Some(number), text: text.into(), ..Text::default() });
    }
    texts
}

/// Pairs the removed lines of each change with its added ones, in their order.
fn pair_up(texts: &mut [Text]) {
    for change in texts.split_mut(|text| text.sign == ' ') {
        let removed_count = change.iter().take_while(|text| text.sign == '-').count();
        let (removed, added) = change.split_at_mut(removed_count);
        for (old, new) in removed.iter_mut().zip(added) {
            old.counterpart = Some(new.text.clone());
            new.counterpart = Some(old.text.clone());
        }
    }
}

fn unnumbered(line: &str) -> DiffLine {
    match line.chars().next() {
        Some(sign @ ('+' | '-' | ' ')) => {
            DiffLine::Text(Text { sign, text: line[1..].into(), ..Text::default() })
        }
        _ => DiffLine::Note(line.into()),
    }
}

impl DiffLine {
    fn number(&self) -> Option<usize> {
        match self {
            Self::Text(text) => text.number,
            Self::File(_) | Self::Gap | Self::Note(_) => None,
        }
    }

    fn rows(self, code: &mut CodeBlock, digits: usize, width: usize) -> Vec<Line> {
        match self {
            Self::File(path) => {
                *code = CodeBlock::default();
                Line::new(BOLD, path).wrap(width)
            }
            Self::Gap => vec![muted(format!("{:>digits$}", "⋮"))],
            Self::Note(text) => muted(text).wrap(width),
            Self::Text(text) => text.rows(code, digits, width),
        }
    }
}

impl Text {
    /// What stays in the file is highlighted, and what leaves it has one colour.
    fn rows(&self, code: &mut CodeBlock, digits: usize, width: usize) -> Vec<Line> {
        if let Some(language) = &self.language {
            *code = CodeBlock::new(language);
        }
        let text = without_newline(&self.text);
        let (mut line, mark) = match self.sign {
            '+' => (code.line(theme().good, text), theme().syntax.added),
            '-' => (Line::new(theme().bad, text), theme().syntax.removed),
            _ => (code.line(PLAIN, text), theme().muted),
        };
        if let Some(other) = &self.counterpart {
            let other = Line::from(without_newline(other)).shown_text();
            line = line.mark(&changed_words(&line.shown_text(), &other), mark);
        }
        let number = match self.number {
            Some(number) if digits > 0 => format!("{number:>digits$} "),
            _ => String::new(),
        };
        // An underlined margin would read as a rule.
        let style = mark - anstyle::Effects::UNDERLINE;
        let margin = Line::new(style, format!("{number}{}", self.sign)).then(PLAIN, " ");
        let indent = Line::new(style, " ".repeat(number.len() + 1)).then(PLAIN, " ");
        line.hang(&margin, &indent, width)
    }
}

fn without_newline(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_of_several_files_names_each() {
        let text =
            "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-x\n+y\n--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+z\n";
        let rows: Vec<_> = diff(text, 80).flatten().map(|row| row.paint(false)).collect();
        assert_eq!(rows, ["a", "1 - x", "1 + y", "b", "1 + z"]);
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
