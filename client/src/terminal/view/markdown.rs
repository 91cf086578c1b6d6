//! Markdown as styled rows.
//!
//! Line breaks, blank lines and the numbers of items follow the source. So a reply looks the same
//! whether it is rendered whole or, as it streams, in parts.

use anstyle::Style;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::rows::{INDENT, muted};
use super::table::Table;
use crate::output::{CodeBlock, Line, PLAIN};
use crate::terminal::theme::theme;

/// Deeper margins are not drawn, so that the text keeps some room.
const NARROWEST_TEXT: usize = 8;
const BULLET: &str = "• ";

pub fn parser(source: &str) -> Parser<'_> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    Parser::new_ext(source, options | Options::ENABLE_TASKLISTS)
}

pub fn render(source: &str, width: usize) -> Vec<Line> {
    render_part(source, width, None).0
}

/// Renders a part of a text. If the part starts within a code block, `code` has that block's
/// earlier lines. The part's last block is returned for the next one.
pub fn render_part(source: &str, width: usize, code: Option<CodeBlock>) -> (Vec<Line>, CodeBlock) {
    let mut writer = Writer { source, width, resumed_code: code, ..Writer::default() };
    let mut events = parser(source).into_offset_iter();
    for (event, range) in events.by_ref() {
        writer.write(event, range.start);
    }
    writer.end_line();
    // The link that uses a definition may have been in an earlier part, and lacks its address then.
    let mut definitions: Vec<_> = events.reference_definitions().iter().collect();
    definitions.sort_by_key(|(_, definition)| definition.span.start);
    for (label, definition) in definitions {
        writer.rows.extend(muted(format!("[{label}]: {}", definition.dest)).wrap(width));
    }
    (writer.rows, writer.code)
}

#[derive(Default)]
struct Writer<'a> {
    source: &'a str,
    width: usize,
    rows: Vec<Line>,
    line: Line,
    styles: Vec<Style>,
    /// One for each item, quote and code block around the text.
    margins: Vec<Margin>,
    /// The address of each open link.
    links: Vec<String>,
    table: Option<Table>,
    is_in_code: bool,
    code: CodeBlock,
    resumed_code: Option<CodeBlock>,
    /// The last line of the source in which a block began.
    block_line: Option<usize>,
}

struct Margin {
    first: Option<Line>,
    rest: Line,
}

impl Writer<'_> {
    fn write(&mut self, event: Event, offset: usize) {
        match event {
            Event::Start(tag) => self.start(tag, offset),
            Event::End(tag) => self.end(tag),
            Event::InlineHtml(html) if html.starts_with("<br") && self.table.is_some() => {
                self.text(self.style(), " ");
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.text(self.style(), &text);
            }
            Event::Code(code) => self.text(theme().code | self.style().get_effects(), &code),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(is_done) => {
                let mark = muted(if is_done { "☑ " } else { "☐ " });
                match self.margins.last_mut().and_then(|margin| margin.first.as_mut()) {
                    Some(bullet) if *bullet == muted(BULLET) => *bullet = mark,
                    _ => self.line = mark,
                }
            }
            Event::Rule => {
                self.begin_block(offset);
                self.text(theme().border, &"─".repeat(self.room().min(40)));
                self.end_line();
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag, offset: usize) {
        let outer = self.style();
        let style = match &tag {
            Tag::Heading { .. } => theme().accent.bold(),
            Tag::CodeBlock(kind) if language(kind).is_empty() => theme().code,
            Tag::CodeBlock(_) => PLAIN,
            Tag::Strong | Tag::TableHead => outer.bold(),
            Tag::Emphasis | Tag::BlockQuote(_) => outer.italic(),
            Tag::Strikethrough => outer.strikethrough(),
            Tag::Link { .. } | Tag::Image { .. } => outer.underline(),
            _ => outer,
        };
        self.styles.push(style);
        self.is_in_code = matches!(tag, Tag::CodeBlock(_));
        match tag {
            Tag::Paragraph | Tag::Heading { .. } | Tag::HtmlBlock => self.begin_block(offset),
            Tag::CodeBlock(kind) => {
                self.code =
                    self.resumed_code.take().unwrap_or_else(|| CodeBlock::new(language(&kind)));
                self.nest(offset, INDENT.into(), INDENT.into());
            }
            Tag::BlockQuote(_) => {
                let bar = Line::new(theme().border, "▎ ");
                self.nest(offset, bar.clone(), bar);
            }
            Tag::Item => {
                let number = self.source[offset..].trim_start();
                let digits = number.bytes().take_while(u8::is_ascii_digit).count();
                let mark =
                    if digits == 0 { BULLET.into() } else { format!("{}. ", &number[..digits]) };
                let rest = " ".repeat(mark.chars().count());
                self.nest(offset, muted(mark), rest.into());
            }
            Tag::Table(alignments) => {
                self.begin_block(offset);
                self.table = Some(Table::new(alignments));
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string());
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        self.styles.pop();
        self.is_in_code = false;
        match (tag, &mut self.table) {
            (TagEnd::TableCell, Some(table)) => table.add_cell(std::mem::take(&mut self.line)),
            (TagEnd::Table, _) => {
                if let Some(table) = self.table.take() {
                    for row in table.rows(self.room()) {
                        self.push(&row);
                    }
                }
            }
            (TagEnd::Link | TagEnd::Image, _) => {
                let address = self.links.pop().unwrap_or_default();
                if !self.line.paint(false).ends_with(&address) {
                    self.text(theme().muted, &format!(" ({address})"));
                }
            }
            (TagEnd::Item | TagEnd::BlockQuote(_) | TagEnd::CodeBlock, _) => {
                self.end_line();
                let is_bare = self.margins.last().is_some_and(|margin| margin.first.is_some());
                if tag == TagEnd::Item && is_bare {
                    self.push(&Line::default());
                }
                self.margins.pop();
            }
            (TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock, _) => self.end_line(),
            _ => {}
        }
    }

    fn text(&mut self, style: Style, text: &str) {
        for part in text.split_inclusive('\n') {
            let line = std::mem::take(&mut self.line);
            let line = line.then(style, part.trim_end_matches(['\r', '\n']));
            if !part.ends_with('\n') {
                self.line = line;
            } else if self.is_in_code {
                // Only whole lines are coloured, or one that streams would flicker.
                let line = self.code.line(style, &line.shown_text());
                self.push(&line);
            } else {
                self.push(&line);
            }
        }
    }

    fn nest(&mut self, offset: usize, first: Line, rest: Line) {
        self.begin_block(offset);
        let has_room = self.room() >= first.width() + NARROWEST_TEXT;
        let (first, rest) = if has_room { (first, rest) } else { Default::default() };
        self.margins.push(Margin { first: Some(first), rest });
    }

    fn begin_block(&mut self, offset: usize) {
        self.end_line();
        let start = line_start(self.source, offset);
        let previous = self.source[..start].lines().next_back();
        let follows_blank = previous.is_some_and(|line| line.trim_matches([' ', '>']).is_empty());
        if self.block_line.replace(start) != Some(start) && follows_blank {
            self.rows.push(self.margin());
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if !line.is_empty() {
            self.push(&line);
        }
    }

    fn push(&mut self, line: &Line) {
        let mut first = Line::default();
        for margin in &mut self.margins {
            let part = margin.first.take().unwrap_or_else(|| margin.rest.clone());
            first = first.join(part);
        }
        // Wrapped code goes on deeper than it began, or it would read as a line of its own.
        let mut later = self.margin();
        if self.is_in_code {
            let text = line.fit(self.room()).paint(false);
            let depth = text.len() - text.trim_start_matches(' ').len() + INDENT.len();
            later = later.then(PLAIN, " ".repeat(depth.min(self.room() / 2)));
        }
        self.rows.extend(line.hang(&first, &later, self.width));
    }

    fn margin(&self) -> Line {
        self.margins.iter().fold(Line::default(), |all, margin| all.join(margin.rest.clone()))
    }

    fn room(&self) -> usize {
        self.width.saturating_sub(self.margin().width())
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }
}

/// The first word after a fence, as in `rust,no_run`.
fn language<'a>(kind: &'a CodeBlockKind) -> &'a str {
    match kind {
        CodeBlockKind::Fenced(info) => info.split([' ', ',', ':', '{']).next().unwrap_or_default(),
        CodeBlockKind::Indented => "",
    }
}

pub fn line_start(source: &str, offset: usize) -> usize {
    source[..offset].rfind('\n').map_or(0, |end| end + 1)
}
