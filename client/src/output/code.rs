//! Lines of code that are laid out at once, and get their colours later.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use anstyle::Style;

use super::line::{CodeLine, CodePlace, Line, Span, shown};

/// A longer line stays plain, since a grammar can take very long on it.
const MAX_LINE_BYTES: usize = 1000;
/// After this many lines a block is read as if it began anew, so that a long one holds no memory.
const MAX_CHAINED_LINES: usize = 1000;
const NO_LANGUAGE: [&str; 4] = ["", "text", "txt", "plaintext"];

/// Takes the lines of one block of code in their order.
#[derive(Clone, Default)]
pub struct CodeBlock {
    language: Arc<str>,
    last: Option<Arc<CodeLine>>,
}

impl CodeBlock {
    pub fn new(language: &str) -> Self {
        Self { language: language.into(), last: None }
    }

    /// Gives the next line. It has `style` until it is coloured, and keeps that in an unknown language.
    pub fn line(&mut self, style: Style, text: &str) -> Line {
        if text.len() > MAX_LINE_BYTES || NO_LANGUAGE.contains(&&*self.language) {
            return Line::new(style, text);
        }
        let text = shown(text);
        let previous = self.last.take().filter(|last| last.depth < MAX_CHAINED_LINES);
        let mut hasher = DefaultHasher::new();
        (&self.language, previous.as_ref().map(|line| line.key), &text).hash(&mut hasher);
        let line = Arc::new(CodeLine {
            language: self.language.clone(),
            text: text.clone(),
            key: hasher.finish(),
            depth: previous.as_ref().map_or(0, |line| line.depth + 1),
            previous,
        });
        self.last = Some(line.clone());
        Line { spans: vec![Span { style, text, code: Some(CodePlace { line, offset: 0 }) }] }
    }
}

/// The styles of a line's tokens, each with the offset at which it ends. It is empty if the line
/// stays as it is.
pub type Tokens = Arc<[(usize, Style)]>;

impl Line {
    /// Whether any code in it has no colours yet.
    pub fn awaits_colors(&self) -> bool {
        self.spans.iter().any(|span| span.code.is_some())
    }

    /// Colours the code whose tokens are known by now.
    pub fn color(&mut self, mut tokens_of: impl FnMut(&Arc<CodeLine>) -> Option<Tokens>) {
        for span in std::mem::take(&mut self.spans) {
            let known =
                span.code.as_ref().and_then(|code| Some((code.offset, tokens_of(&code.line)?)));
            let Some((offset, tokens)) = known else {
                self.spans.push(span);
                continue;
            };
            let mut start = 0;
            for (end, style) in tokens.iter() {
                let end = span.text.floor_char_boundary(end.saturating_sub(offset));
                if end > start {
                    self.spans.push(Span::new(*style, &span.text[start..end]));
                    start = end;
                }
            }
            if start < span.text.len() {
                self.spans.push(Span::new(span.style, &span.text[start..]));
            }
        }
    }
}
