//! Fitting a line into the columns of a terminal.

use std::ops::Range;

use anstyle::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::line::{CodePlace, Span, shown};
use super::{Line, PLAIN};

impl Line {
    /// Rows of at most `width` columns, broken between words where that is possible.
    pub fn wrap(&self, width: usize) -> Vec<Self> {
        self.hang(&Self::default(), &Self::default(), width)
    }

    /// Wraps behind a margin: `first` on the first row, and `later` on the others.
    pub fn hang(&self, first: &Self, later: &Self, width: usize) -> Vec<Self> {
        let (line, text) = self.as_shown();
        let mut rows = Vec::new();
        let mut start = 0;
        loop {
            let rest = &text[start..];
            let margin = if start == 0 { first } else { later }.clone();
            let fitting = fitting_bytes(rest, width.saturating_sub(margin.width()));
            if fitting == rest.len() {
                rows.push(margin.join(line.slice(start..text.len())));
                return rows;
            }
            let indent = fitting - rest[..fitting].trim_start().len();
            let space = if rest[fitting..].starts_with(' ') {
                Some(fitting)
            } else {
                rest[..fitting].rfind(' ').filter(|space| *space > indent)
            };
            // A character that is wider than the row still has to go somewhere.
            let least = rest.graphemes(true).next().map_or(0, str::len);
            let end = start + space.unwrap_or(fitting.max(least));
            rows.push(margin.join(line.slice(start..end)));
            start = end + usize::from(space.is_some());
            if start == text.len() {
                return rows;
            }
        }
    }

    /// One row of at most `width` columns, with a mark where it is cut.
    pub fn fit(&self, width: usize) -> Self {
        let (line, text) = self.as_shown();
        if fitting_bytes(&text, width) == text.len() {
            return line;
        }
        let cut = line.slice(0..fitting_bytes(&text, width.saturating_sub(1)));
        let style = cut.spans.last().map_or(PLAIN, |span| span.style);
        cut.then(style, if width == 0 { "" } else { "…" })
    }

    /// Fits or pads it to exactly `width` columns.
    pub fn cell(&self, width: usize) -> Self {
        let line = self.fit(width);
        let padding = " ".repeat(width.saturating_sub(line.width()));
        line.then(PLAIN, padding)
    }

    /// The text that a terminal gets, with tabs as spaces.
    pub fn shown_text(&self) -> String {
        self.as_shown().1
    }

    /// Gives a style to these parts of [`Line::shown_text`], which are in order and don't overlap.
    pub fn mark(&self, parts: &[Range<usize>], style: Style) -> Self {
        let (line, text) = self.as_shown();
        let mut marked = Self::default();
        let mut start = 0;
        for part in parts {
            marked = marked.join(line.slice(start..part.start)).then(style, &text[part.clone()]);
            start = part.end;
        }
        marked.join(line.slice(start..text.len()))
    }

    /// The line with the characters that a terminal will get, and those as one text.
    fn as_shown(&self) -> (Self, String) {
        let show = |span: &Span| Span {
            style: span.style,
            text: shown(&span.text),
            code: span.code.clone(),
        };
        let spans: Vec<_> = self.spans.iter().map(show).collect();
        let text = spans.iter().map(|span| span.text.as_str()).collect();
        (Self { spans }, text)
    }

    fn slice(&self, bytes: Range<usize>) -> Self {
        let mut line = Self::default();
        let mut offset = 0;
        for Span { style, text, code } in &self.spans {
            let within = |position: usize| position.saturating_sub(offset).min(text.len());
            let start = within(bytes.start);
            let part = &text[start..within(bytes.end)];
            if !part.is_empty() {
                let code =
                    code.clone().map(|code| CodePlace { offset: code.offset + start, ..code });
                line.spans.push(Span { style: *style, text: part.into(), code });
            }
            offset += text.len();
        }
        line
    }
}

/// The length of the longest start of a text that takes at most `width` columns.
fn fitting_bytes(text: &str, width: usize) -> usize {
    let mut columns = 0;
    let beyond = text.grapheme_indices(true).find(|(_, grapheme)| {
        columns += grapheme.width();
        columns > width
    });
    beyond.map_or(text.len(), |(offset, _)| offset)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::BOLD;

    #[test]
    fn rows_break_between_words_and_never_within_a_character() {
        for (text, width, rows) in [
            ("", 5, &[""][..]),
            ("one two three", 7, &["one two", "three"]),
            ("one two three", 6, &["one", "two", "three"]),
            ("abcde ", 5, &["abcde"]),
            ("  abcdefgh", 6, &["  abcd", "efgh"]),
            ("日本語です", 5, &["日本", "語で", "す"]),
            ("日本", 1, &["日", "本"]),
            ("e\u{301}e\u{301}e\u{301}", 2, &["e\u{301}e\u{301}", "e\u{301}"]),
            ("a👩‍💻b", 2, &["a", "👩‍💻", "b"]),
            ("\tx\x1b", 8, &[r"    x\u{", "1b}"]),
        ] {
            let wrapped = Line::from(text).wrap(width);
            assert_eq!(wrapped.iter().map(|row| row.paint(false)).collect::<Vec<_>>(), rows);
        }
    }

    #[test]
    fn each_row_has_the_room_that_its_own_margin_leaves() {
        let rows = Line::from("a b c d e f g").hang(&">".into(), &">>>".into(), 6);
        let rows: Vec<_> = rows.iter().map(|row| row.paint(false)).collect();
        assert_eq!(rows, [">a b c", ">>>d e", ">>>f g"]);
    }

    #[test]
    fn a_cut_keeps_the_styles_and_is_marked() {
        let line = Line::from("ab").then(BOLD, "日本語");
        assert_eq!(line.fit(8), line);
        assert_eq!(line.fit(6).paint(true), "ab\x1b[1m日\x1b[0m\x1b[1m…\x1b[0m");
        assert_eq!(line.cell(6).paint(false), "ab日… ");
        assert_eq!(line.fit(0).paint(false), "");
    }
}
