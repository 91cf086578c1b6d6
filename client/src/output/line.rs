//! A line of styled text, which is made harmless when it is painted.

use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
/// An empty span in this style marks where the terminal's cursor belongs.
const CARET: Style = Style::new().hidden();

const TAB: &str = "    ";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub(super) spans: Vec<Span>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Span {
    pub style: Style,
    pub text: String,
    /// Set for code that has no colours yet.
    pub code: Option<CodePlace>,
}

impl Span {
    pub fn new(style: Style, text: impl Into<String>) -> Self {
        Self { style, text: text.into(), code: None }
    }
}

/// One line of code, with all that decides its colours.
#[derive(Debug)]
pub struct CodeLine {
    /// A language's name, or a file's.
    pub language: Arc<str>,
    pub text: String,
    pub previous: Option<Arc<CodeLine>>,
    /// It is the same for the same lines in the same language.
    pub key: u64,
    pub(super) depth: usize,
}

/// The place in a line of code at which a span starts.
#[derive(Clone, Debug)]
pub(super) struct CodePlace {
    pub line: Arc<CodeLine>,
    pub offset: usize,
}

impl PartialEq for CodePlace {
    fn eq(&self, other: &Self) -> bool {
        (self.line.key, self.offset) == (other.line.key, other.offset)
    }
}

impl Line {
    pub fn new(style: Style, text: impl Into<String>) -> Self {
        Self::default().then(style, text)
    }

    /// One for each line of the text.
    pub fn each(style: Style, text: &str) -> Vec<Self> {
        text.lines().map(|line| Self::new(style, line)).collect()
    }

    pub fn then(mut self, style: Style, text: impl Into<String>) -> Self {
        self.spans.push(Span::new(style, text));
        self
    }

    /// Marks the present end of the line as the place of the terminal's cursor.
    pub fn then_caret(self) -> Self {
        self.then(CARET, "")
    }

    pub fn caret_column(&self) -> Option<usize> {
        let index = self.spans.iter().position(|span| span.style == CARET)?;
        Some(Self { spans: self.spans[..index].to_vec() }.width())
    }

    pub fn join(mut self, rest: Self) -> Self {
        self.spans.extend(rest.spans);
        self
    }

    /// Gives a style to the parts that have none.
    pub fn plain_as(mut self, style: Style) -> Self {
        for span in self.spans.iter_mut().filter(|span| span.style == PLAIN) {
            span.style = style;
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.spans.iter().all(|span| span.text.is_empty())
    }

    /// The columns that it takes in a terminal.
    pub fn width(&self) -> usize {
        self.paint(false).width()
    }

    pub fn paint(&self, color: bool) -> String {
        let paint = |Span { style, text, .. }: &Span| {
            let style = if color { *style } else { PLAIN };
            format!("{style}{}{style:#}", printable(text))
        };
        self.spans.iter().map(paint).collect()
    }
}

impl<Text: Into<String>> From<Text> for Line {
    fn from(text: Text) -> Self {
        Self::new(PLAIN, text)
    }
}

/// Whether a character can command a terminal, break a line, or reorder the text around it.
pub fn is_unsafe(character: char) -> bool {
    (character.is_control() && character != '\t')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The characters that a terminal gets for a text that is laid out.
pub(super) fn shown(text: &str) -> String {
    printable(text).replace('\t', TAB)
}

/// Unsafe characters are spelt out rather than dropped: whoever approves a command must see them.
fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            printable.extend(character.escape_default());
        } else {
            printable.push(character);
        }
    }
    printable
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unsafe_characters_are_spelt_out() {
        for (text, painted) in [
            ("tab\tü 日本 👩‍💻 \\n", "tab\tü 日本 👩‍💻 \\n"),
            ("\x1b]0;title\x07", r"\u{1b}]0;title\u{7}"),
            ("rm x\rls  \n", r"rm x\rls  \n"),
            ("\u{9b}2J\x7f\0", r"\u{9b}2J\u{7f}\u{0}"),
            ("a\u{202e}b\u{2066}", r"a\u{202e}b\u{2066}"),
        ] {
            assert_eq!(Line::new(RED, text).paint(false), painted);
            assert_eq!(Line::new(RED, text).paint(true), format!("\x1b[31m{painted}\x1b[0m"));
        }
    }
}
