//! A reply as it streams. What later text can no longer change is settled; the rest stays live.

use pulldown_cmark::{CodeBlockKind, Event, Tag};

use super::markdown::{self, line_start};
use super::rows::{INDENT, indented};
use crate::output::{CodeBlock, Line};
use crate::terminal::theme::theme;

/// Emphasis may span the lines of a paragraph, so only one longer than this settles in parts.
const LONG_PARAGRAPH_BYTES: usize = 1024;
/// The live part is parsed for every frame, so it settles at this size whatever it holds.
const MAX_LIVE_BYTES: usize = 8 * 1024;

#[derive(Default)]
pub struct Reply {
    streamed: String,
    /// How many bytes of it are settled.
    settled: usize,
    /// The opening line of the code block in which the settled part ends.
    fence: String,
    /// The settled lines of that block.
    code: Option<CodeBlock>,
    has_rows: bool,
}

impl Reply {
    /// Adds text, and returns the rows that have settled.
    pub fn push(&mut self, text: &str, width: usize) -> Vec<Line> {
        self.streamed.push_str(if self.streamed.is_empty() {
            without_blank_start(text)
        } else {
            text
        });
        let is_too_long = |reply: &Self| reply.streamed.len() - reply.settled > MAX_LIVE_BYTES;
        let mut rows = Vec::new();
        if text.contains('\n') {
            let source = self.live_source();
            let (cut, fence) = last_cut(&source[..line_start(&source, source.len())]);
            if cut > self.fence.len() {
                rows = self.settle(&source[..cut], fence, width);
            }
        }
        if is_too_long(self) {
            let source = self.live_source();
            let boundary = |mark| source.rfind(mark).filter(|at| *at > MAX_LIVE_BYTES / 2);
            let cut = boundary('\n').or(boundary(' ')).map_or(source.len(), |at| at + 1);
            let cut = if cut > self.fence.len() { cut } else { source.len() };
            rows.extend(self.settle(&source[..cut], last_cut(&source).1, width));
        }
        rows
    }

    /// Takes the whole text, which may differ from what streamed, and returns the remaining rows.
    pub fn finish(mut self, text: &str, width: usize) -> Vec<Line> {
        let text = without_blank_start(text);
        let settled = &self.streamed[..self.settled];
        if !text.starts_with(settled) {
            if settled.trim() == text.trim() {
                return Vec::new();
            }
            self = Self::default();
        }
        self.streamed = text.into();
        self.live(width)
    }

    /// The rows that may still change.
    pub fn live(&self, width: usize) -> Vec<Line> {
        self.rows(&self.live_source(), width).0
    }

    pub fn has_settled_rows(&self) -> bool {
        self.has_rows
    }

    pub fn is_empty(&self) -> bool {
        self.streamed.is_empty()
    }

    fn live_source(&self) -> String {
        format!("{}{}", self.fence, &self.streamed[self.settled..])
    }

    fn settle(&mut self, source: &str, fence: &str, width: usize) -> Vec<Line> {
        let (rows, code) = self.rows(source, width);
        self.code = if fence.is_empty() { None } else { Some(code) };
        self.settled += source.len() - self.fence.len();
        self.fence = fence.into();
        self.has_rows |= !rows.is_empty();
        rows
    }

    /// The first rows of a reply come with a blank row and a mark.
    fn rows(&self, source: &str, width: usize) -> (Vec<Line>, CodeBlock) {
        let room = width.saturating_sub(INDENT.len());
        let (rest, code) = markdown::render_part(source, room, self.code.clone());
        let mut rest = rest.into_iter();
        let mut rows = Vec::new();
        if !self.has_rows
            && let Some(first) = rest.next()
        {
            rows.extend([Line::default(), Line::new(theme().accent, "● ").join(first)]);
        }
        rows.extend(rest.map(|row| if row.is_empty() { row } else { indented(row) }));
        (rows, code)
    }
}

/// The last place where the source can be parted with no effect on its look, and the line that
/// opens the code block there, if there is one.
fn last_cut(source: &str) -> (usize, &str) {
    let mut cut = 0;
    let mut fence = "";
    let mut depth = 0;
    // Blank lines go with the block after them.
    let before = |offset| {
        let end = source[..line_start(source, offset)].trim_end().len();
        if end == 0 { 0 } else { source[end..].find('\n').map_or(end, |at| end + at + 1) }
    };
    let mut open_fence = "";
    let mut is_in_list = false;
    for (event, range) in markdown::parser(source).into_offset_iter() {
        match &event {
            Event::Start(tag) if depth == 0 => {
                cut = before(range.start);
                fence = "";
                is_in_list = matches!(tag, Tag::List(_));
                let first_line =
                    source[line_start(source, range.start)..].split_inclusive('\n').next();
                let is_fenced = matches!(tag, Tag::CodeBlock(CodeBlockKind::Fenced(_)));
                open_fence = if is_fenced { first_line.unwrap_or_default() } else { "" };
            }
            Event::Start(Tag::Item) if depth == 1 && is_in_list => cut = before(range.start),
            Event::Text(_) if !open_fence.is_empty() && source[..range.end].ends_with('\n') => {
                cut = range.end;
                fence = open_fence;
            }
            Event::SoftBreak
                if depth == 1
                    && range.end > cut + LONG_PARAGRAPH_BYTES
                    && source[range.end..].starts_with(char::is_alphabetic) =>
            {
                cut = range.end;
            }
            _ => {}
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    (cut, fence)
}

fn without_blank_start(text: &str) -> &str {
    text.trim_start_matches(['\r', '\n'])
}
