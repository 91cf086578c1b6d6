//! The tool `read_file`, which shows a page of a text, a notebook or a PDF, an image, or the names
//! in a folder.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};

use async_trait::async_trait;
use cxagent_core::tool::{
    Arguments, BuiltIn, CallContext, Kind, NOTE_BYTES, Prepared, PreparedCall, ToolEffect,
    ToolFlags, ToolResult, Workspace, line_cap, optional, required, until_cancelled,
};
use cxagent_permission::Access;
use encoding_rs_io::DecodeReaderBytes;

use super::file::{Cancellable, MAX_LOADED_BYTES};
use super::notebook::Notebook;
use super::target::Target;
use super::{file, image, near_name, pdf};

pub const TOOL: BuiltIn = BuiltIn {
    name: "read_file",
    description: include_str!("../prompts/read_file.md"),
    parameters: &[
        required("path"),
        optional("offset", Kind::Count),
        optional("limit", Kind::Count),
    ],
    flags: ToolFlags::CONCURRENT,
    prepare,
};

const DEFAULT_LINES: usize = 2000;
const MAX_LISTED_NAMES: usize = 200;
/// Reading a text of this size costs less than handing it to another thread.
const MAX_SMALL_BYTES: u64 = 64 * 1024;

fn prepare(arguments: &Arguments, workspace: &Workspace) -> Prepared {
    Ok(Box::new(ReadFile {
        target: Target::new(arguments.text("path"), workspace)?,
        offset: arguments.count("offset").unwrap_or(1),
        limit: arguments.count("limit").unwrap_or(DEFAULT_LINES),
    }))
}

struct ReadFile {
    target: Target,
    offset: usize,
    limit: usize,
}

#[async_trait]
impl PreparedCall for ReadFile {
    fn summary(&self) -> String {
        format!("Read {}", self.target)
    }

    fn access(&self) -> Access {
        Access::Read { path: self.target.real.clone(), shows_content: true }
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let cap = workspace.output_cap;
        if let Some(result) = self.read_small_text(cap, &call) {
            return result;
        }
        until_cancelled(call.cancel.clone(), move || {
            self.target.verify()?;
            let is_folder = self.target.real.is_dir();
            let result = if is_folder { self.list(cap, &call) } else { self.read(cap, &call) };
            result.map_err(|error| near_name::explain(&self.target, "read", &error, &call))
        })
        .await
    }
}

impl ReadFile {
    /// Gives nothing for any other file, and leaves it to [`Self::read`] to explain a failure.
    fn read_small_text(&self, cap: usize, call: &CallContext) -> Option<ToolResult> {
        self.target.verify().ok()?;
        let found = fs::metadata(&self.target.real).ok()?;
        // The files in `/proc` claim to be empty, however long they are.
        if !found.is_file() || !(1..=MAX_SMALL_BYTES).contains(&found.len()) {
            return None;
        }
        let opened = file::open_regular(&self.target.real).ok()?;
        let start = file::load(&opened).ok()?;
        if image::is_image(&start) || start.starts_with(pdf::SIGNATURE) {
            return None;
        }
        self.show(opened, &start, cap, call).ok()
    }

    fn read(&self, cap: usize, call: &CallContext) -> io::Result<ToolResult> {
        let opened = file::open(&self.target.real)?;
        let start = file::load(&opened)?;
        self.show(opened, &start, cap, call)
    }

    /// `start` is what has been loaded of the opened file.
    fn show(
        &self,
        opened: File,
        start: &[u8],
        cap: usize,
        call: &CallContext,
    ) -> io::Result<ToolResult> {
        let target = &self.target;
        let result = if image::is_image(start) {
            match image::prepare(start) {
                Ok(image) => ToolResult {
                    images: vec![image.data],
                    ..ToolResult::text(format!("Image {target}{}", image.remark))
                },
                Err(error) => ToolResult::error(format!("{target} {error}.")),
            }
        } else if let Some(text) = self.converted(start, &opened, call)? {
            let page = self.page(text.as_bytes(), cap)?;
            if page.is_error {
                return Ok(page);
            }
            page
        } else if let Some(kind) = file::binary_kind(start) {
            let size = opened.metadata()?.len();
            ToolResult::error(format!("{target} is {kind}. Its {size} bytes are not shown."))
        } else {
            let content = start.chain(Cancellable { file: opened, cancel: &call.cancel });
            let page = self.page(BufReader::new(DecodeReaderBytes::new(content)), cap)?;
            if page.is_error {
                // The model saw none of the text, so the file doesn't count as read.
                return Ok(page);
            }
            page
        };
        let is_editable = start.len() <= MAX_LOADED_BYTES && target.is_recordable();
        if !is_editable {
            return Ok(result);
        }
        let content_hash = file::content_hash(start);
        Ok(result.with_effect(ToolEffect::FileSeen { path: target.real.clone(), content_hash }))
    }

    /// The text of a notebook or a PDF. A plugin gets such a file as it is.
    fn converted(
        &self,
        start: &[u8],
        rest: &File,
        call: &CallContext,
    ) -> io::Result<Option<String>> {
        if !call.is_from_model {
            return Ok(None);
        }
        if !start.starts_with(pdf::SIGNATURE) {
            let notebook = Notebook::parse(&self.target.real, start).filter(Notebook::has_cells);
            return Ok(notebook.map(|notebook| notebook.text()));
        }
        let mut content = Vec::new();
        start.chain(rest).take(pdf::MAX_BYTES as u64 + 1).read_to_end(&mut content)?;
        let conversion = call.cancel.run_until_cancelled(pdf::to_text(&content));
        match tokio::runtime::Handle::current().block_on(conversion) {
            Some(Ok(text)) => Ok(Some(text)),
            Some(Err(error)) => {
                Err(io::Error::other(format!("it is a PDF that gives no text, since {error}")))
            }
            None => Err(io::Error::other("cancelled")),
        }
    }

    /// Numbers the lines of one page, which ends at a whole line. No output is saved, since the file
    /// itself holds the rest.
    fn page(&self, mut reader: impl BufRead, cap: usize) -> io::Result<ToolResult> {
        let skipped = skip_lines(&mut reader, self.offset - 1)?;
        let mut text = String::new();
        let mut shown = 0;
        let mut unshown = 0;
        while shown < self.limit
            && let Some(line) = next_line(&mut reader, line_cap(cap))?
        {
            let numbered = format!("{}\t{line}\n", self.offset + shown);
            if shown > 0 && text.len() + numbered.len() + NOTE_BYTES > cap {
                unshown = 1;
                break;
            }
            text += &numbered;
            shown += 1;
        }
        let remaining = unshown + skip_lines(&mut reader, usize::MAX)?;
        let next = self.offset + shown;
        if shown == 0 && skipped == 0 {
            return Ok(ToolResult::text("[The file is empty.]"));
        }
        if shown == 0 {
            return Ok(ToolResult::error(format!(
                "Offset {next} is past the last line, {skipped}."
            )));
        }
        if remaining > 0 {
            let lines = if remaining == 1 { "line" } else { "lines" };
            text += &format!("[{remaining} more {lines}. Continue at offset {next}.]");
        }
        Ok(ToolResult::text(text))
    }

    /// Lists a folder, since whoever reads one wants to know what is in it.
    fn list(&self, cap: usize, call: &CallContext) -> io::Result<ToolResult> {
        let mut names = BTreeSet::new();
        let mut total = 0;
        for entry in fs::read_dir(&self.target.real)? {
            let entry = entry?;
            if !(call.grant.hides)(&entry.path()) {
                let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
                names.insert(format!("{}{slash}\n", entry.file_name().display()));
                total += 1;
            }
            if names.len() > MAX_LISTED_NAMES {
                names.pop_last();
            }
        }
        let mut text = format!("This is a folder. Entries: {total}\n");
        for name in &names {
            if text.len() + name.len() + NOTE_BYTES > cap {
                break;
            }
            text += name;
            total -= 1;
        }
        if total > 0 {
            text += &format!("[{total} more.]");
        }
        Ok(ToolResult::text(text))
    }
}

/// Skips up to `limit` lines, and returns how many there were.
fn skip_lines(reader: &mut impl BufRead, limit: usize) -> io::Result<usize> {
    let mut count = 0;
    while count < limit && reader.skip_until(b'\n')? > 0 {
        count += 1;
    }
    Ok(count)
}

/// Reads a line without its line end. Little more than `cap` bytes of it are ever in memory.
fn next_line(reader: &mut impl BufRead, cap: usize) -> io::Result<Option<String>> {
    // The extra bytes complete a character or a line end that the cap would split.
    let mut bytes = Vec::new();
    let mut length = reader.take(cap as u64 + 4).read_until(b'\n', &mut bytes)?;
    if length == 0 {
        return Ok(None);
    }
    if !bytes.ends_with(b"\n") {
        length += reader.skip_until(b'\n')?;
    }
    let text = String::from_utf8_lossy(&bytes);
    let line = text.lines().next().unwrap_or_default();
    let kept = &line[..line.floor_char_boundary(cap)];
    if kept.len() < line.len() {
        return Ok(Some(format!("{kept} [line cut; it has {length} bytes]")));
    }
    Ok(Some(line.into()))
}
