//! A Jupyter notebook as the text of its cells, and the way back from an edit of that text.

use std::ops::Range;
use std::path::Path;

use cxagent_core::tool::ToolError;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::file::BOM;

const MAX_OUTPUT_LINES: usize = 40;

pub struct Notebook<'a> {
    json: &'a str,
    cells: Vec<Cell>,
}

struct Cell {
    /// The line above the source.
    heading: String,
    source: String,
    /// Where the value of `source` is in the file.
    span: Range<usize>,
    output: Vec<String>,
}

#[derive(Deserialize)]
struct StoredNotebook<'a> {
    #[serde(borrow)]
    cells: Vec<StoredCell<'a>>,
}

#[derive(Deserialize)]
struct StoredCell<'a> {
    cell_type: String,
    #[serde(borrow)]
    source: &'a RawValue,
    #[serde(default)]
    outputs: Vec<Value>,
}

impl<'a> Notebook<'a> {
    /// Gives `None` for any other file, and for a damaged notebook, which is mended as plain text.
    pub fn parse(path: &Path, content: &'a [u8]) -> Option<Self> {
        if path.extension()? != "ipynb" {
            return None;
        }
        let json = str::from_utf8(content).ok()?;
        // The mark stays in `json`, so that an edit keeps it.
        let stored: StoredNotebook = serde_json::from_str(json.trim_start_matches(BOM)).ok()?;
        let mut cells = Vec::new();
        for (index, cell) in stored.cells.iter().enumerate() {
            let source = cell.source.get();
            // A raw value is a slice of the text that it was parsed from.
            let start = source.as_ptr().addr() - json.as_ptr().addr();
            cells.push(Cell {
                heading: format!("[cell {}: {}]\n", index + 1, cell.cell_type),
                source: joined(&serde_json::from_str(source).ok()?).replace("\r\n", "\n"),
                span: start..start + source.len(),
                output: cell.outputs.iter().flat_map(output_lines).collect(),
            });
        }
        Some(Self { json, cells })
    }

    pub fn has_cells(&self) -> bool {
        !self.cells.is_empty()
    }

    /// What a model reads.
    pub fn text(&self) -> String {
        self.render(true)
    }

    /// What an edit is made to. The outputs' lines are blank, so that no pattern matches there and
    /// the lines keep their numbers.
    pub fn editable_text(&self) -> String {
        self.render(false)
    }

    fn render(&self, shows_output: bool) -> String {
        let mut text = String::new();
        for cell in &self.cells {
            text += &format!("{}{}\n{}", cell.heading, cell.source, cell.ending(shows_output));
        }
        text
    }

    /// Gives the file for an edited copy of [`Self::editable_text`]. Only the bytes of the changed
    /// sources differ.
    pub fn with_text(&self, edited: &str) -> Result<Vec<u8>, ToolError> {
        // A source that quotes a heading would be split at the wrong place.
        let is_unambiguous = self.sources_in(&self.editable_text()).is_some_and(|sources| {
            sources.into_iter().eq(self.cells.iter().map(|cell| cell.source.as_str()))
        });
        let (true, Some(sources)) = (is_unambiguous, self.sources_in(edited)) else {
            return Err("In a notebook, an edit changes only the text within cells. Nothing \
                changed. To add, remove or move cells, run a script that edits the JSON."
                .into());
        };
        let mut json = String::new();
        let mut copied = 0;
        for (cell, source) in self.cells.iter().zip(sources) {
            if source != cell.source {
                json += &self.json[copied..cell.span.start];
                json += &self.encode(source, cell.span.clone());
                copied = cell.span.end;
            }
        }
        json += &self.json[copied..];
        Ok(json.into())
    }

    /// Gives `None` if anything but the sources has changed.
    fn sources_in<'t>(&self, text: &'t str) -> Option<Vec<&'t str>> {
        let mut sources = Vec::new();
        let mut rest = text;
        for (index, cell) in self.cells.iter().enumerate() {
            rest = rest.strip_prefix(&cell.heading)?;
            let end = match self.cells.get(index + 1) {
                Some(next) if rest.starts_with(&next.heading) => 0,
                Some(next) => rest.find(&format!("\n{}", next.heading))? + 1,
                None => rest.len(),
            };
            let source = rest[..end].strip_suffix(&cell.ending(false))?;
            let source = source.strip_suffix('\n').unwrap_or(source);
            let headings = |text: &str| text.lines().filter(|line| is_heading(line)).count();
            if headings(source) > headings(&cell.source) {
                return None;
            }
            sources.push(source);
            rest = &rest[end..];
        }
        Some(sources)
    }

    /// Writes a source in the style of the one that it replaces.
    fn encode(&self, source: &str, span: Range<usize>) -> String {
        let old = &self.json[span.clone()];
        if old.starts_with('"') {
            return Value::from(source).to_string();
        }
        let lines: Vec<_> =
            source.split_inclusive('\n').map(|line| Value::from(line).to_string()).collect();
        let Some((_, key_line)) = self.json[..span.start].rsplit_once('\n') else {
            return format!("[{}]", lines.join(", "));
        };
        if lines.is_empty() {
            return "[]".into();
        }
        let line_end = if self.json.contains("\r\n") { "\r\n" } else { "\n" };
        let indent = |line: &str| line[..line.len() - line.trim_start().len()].to_owned();
        let outer = indent(key_line);
        // Jupyter indents by one space.
        let inner = old.lines().nth(1).map_or(format!("{outer} "), indent);
        let items = lines.join(&format!(",{line_end}{inner}"));
        format!("[{line_end}{inner}{items}{line_end}{outer}]")
    }
}

impl Cell {
    /// The lines below the source.
    fn ending(&self, shows_output: bool) -> String {
        let mut text = if self.output.is_empty() { String::new() } else { "[output]\n".into() };
        for line in &self.output {
            text.extend([if shows_output { line } else { "" }, "\n"]);
        }
        text
    }
}

fn is_heading(line: &str) -> bool {
    line.starts_with("[cell ") && line.contains(": ") && line.ends_with(']')
}

/// A notebook stores a text as a string, or as a list of its lines.
fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().unwrap_or_default().into(),
    }
}

/// Pictures and other rich data are only named, since they would be pages of base64.
fn output_lines(output: &Value) -> Vec<String> {
    let text = match output["output_type"].as_str() {
        Some("stream") => joined(&output["text"]),
        Some("error") => format!("{}: {}", joined(&output["ename"]), joined(&output["evalue"])),
        _ => joined(&output["data"]["text/plain"]),
    };
    let mut lines: Vec<_> = text.lines().take(MAX_OUTPUT_LINES).map(String::from).collect();
    let more = text.lines().count() - lines.len();
    if more > 0 {
        lines.push(format!("[{more} more lines of output]"));
    }
    for kind in output["data"].as_object().into_iter().flat_map(|data| data.keys()) {
        if kind != "text/plain" {
            lines.push(format!("[{} is not shown]", kind.escape_debug()));
        }
    }
    lines
}
