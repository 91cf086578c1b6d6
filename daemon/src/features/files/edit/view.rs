//! A file as a model sees it, and the way back to its bytes.
//!
//! The model sees no BOM, LF for CRLF, and U+FFFD for bytes that aren't UTF-8. Edits are made to
//! that text, and whatever they leave alone is copied from the file.

use std::ops::Range;

use cxagent_core::lines;
use cxagent_core::tool::ToolError;
use similar::DiffTag;

use super::excerpt::shared_bytes;
use super::indentation::Patch;
use crate::features::files::file::{BOM, MAX_LOADED_BYTES, TOO_LARGE};

pub struct View<'a> {
    pub text: String,
    bytes: &'a [u8],
    /// There is an anchor at the start, and after each place where `text` and `bytes` differ.
    anchors: Vec<Anchor>,
    /// The offset of each LF in `text`.
    newlines: Vec<usize>,
    /// Whether the file is in an encoding that nothing names, such as Windows-1252.
    has_unknown_encoding: bool,
}

/// One position, as an offset in the text and as an offset in the file's bytes.
struct Anchor {
    text: usize,
    bytes: usize,
}

/// Gives what the model would see of a text.
pub fn normalize(text: &str) -> String {
    text.strip_prefix(BOM).unwrap_or(text).replace("\r\n", "\n")
}

impl<'a> View<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut offset = if bytes.starts_with(BOM.as_bytes()) { BOM.len() } else { 0 };
        let mut anchors = vec![Anchor { text: 0, bytes: offset }];
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes[offset..].utf8_chunks() {
            for piece in chunk.valid().split_inclusive("\r\n") {
                offset += piece.len();
                match piece.strip_suffix("\r\n") {
                    Some(line) => {
                        text.extend([line, "\n"]);
                        anchors.push(Anchor { text: text.len(), bytes: offset });
                    }
                    None => text += piece,
                }
            }
            if !chunk.invalid().is_empty() {
                offset += chunk.invalid().len();
                text.push(char::REPLACEMENT_CHARACTER);
                anchors.push(Anchor { text: text.len(), bytes: offset });
            }
        }
        let newlines = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let has_unknown_encoding =
            !bytes.starts_with(BOM.as_bytes()) && str::from_utf8(bytes).is_err();
        Self { text, bytes, anchors, newlines, has_unknown_encoding }
    }

    /// The number of the line that has this offset of the text. The first line is 1.
    pub fn line_number(&self, offset: usize) -> usize {
        self.newlines.partition_point(|newline| *newline < offset) + 1
    }

    /// Gives the bytes of the file with `content` as its text. CRLF in `content` is meant, and stays.
    pub fn overwrite(&self, content: &str) -> Result<Vec<u8>, ToolError> {
        let has_bom = self.byte_offset(0) > 0 || content.starts_with(BOM);
        if content.starts_with(BOM) || content.contains("\r\n") {
            self.check_encoding(content)?;
        }
        let content = content.strip_prefix(BOM).unwrap_or(content);
        let mut output = if has_bom { BOM.into() } else { Vec::new() };
        if content.contains("\r\n") {
            output.extend(content.as_bytes());
        } else {
            self.rewrite(0..self.text.len(), content, &mut output)?;
        }
        Ok(output)
    }

    /// Gives the bytes of the file with these patches, which are in order. The first error ends it.
    pub fn splice<'p>(
        &self,
        patches: impl IntoIterator<Item = Result<Patch<'p>, ToolError>>,
    ) -> Result<Vec<u8>, ToolError> {
        let mut output = self.bytes[..self.byte_offset(0)].to_vec();
        let mut copied = 0;
        for patch in patches {
            let Patch { range, text } = patch?;
            output.extend(self.bytes_of(copied..range.start));
            self.rewrite(range.clone(), &text, &mut output)?;
            copied = range.end;
            if output.len() > MAX_LOADED_BYTES {
                return Err(TOO_LARGE.into());
            }
        }
        output.extend(self.bytes_of(copied..self.text.len()));
        Ok(output)
    }

    /// Writes `new` in the place of a range of the text. Lines that stay the same keep their bytes.
    fn rewrite(
        &self,
        range: Range<usize>,
        new: &str,
        output: &mut Vec<u8>,
    ) -> Result<(), ToolError> {
        let old = &self.text[range.clone()];
        if old.as_bytes() == self.bytes_of(range.clone()) {
            return self.rewrite_run(range, new, output);
        }
        let old = lines::split(old);
        let new = lines::split(new);
        let mut start = range.start;
        for (tag, from, to) in lines::compare(&old, &new).iter().map(|run| run.as_tag_tuple()) {
            let end = start + old[from].iter().map(|line| line.len()).sum::<usize>();
            match tag {
                DiffTag::Equal => output.extend(self.bytes_of(start..end)),
                _ => self.rewrite_run(start..end, &new[to].concat(), output)?,
            }
            start = end;
        }
        Ok(())
    }

    /// Rewrites one run of changed lines. What stays the same at either end keeps its bytes, and
    /// new lines end as the line there does.
    fn rewrite_run(
        &self,
        run: Range<usize>,
        new: &str,
        output: &mut Vec<u8>,
    ) -> Result<(), ToolError> {
        let old = &self.text[run.clone()];
        let prefix = shared_bytes(old.chars(), new.chars());
        let suffix = shared_bytes(old[prefix..].chars().rev(), new[prefix..].chars().rev());
        let changed = run.start + prefix..run.end - suffix;
        let new = &new[prefix..new.len() - suffix];
        if new.contains(char::REPLACEMENT_CHARACTER)
            && str::from_utf8(self.bytes_of(changed.clone())).is_err()
        {
            return Err("The file has bytes that are not UTF-8, shown as \u{fffd}, and this edit \
                would destroy them. Change the text on each side of them in separate edits."
                .into());
        }
        self.check_encoding(new)?;
        output.extend(self.bytes_of(run.start..changed.start));
        output.extend(new.replace('\n', self.line_end_at(changed.start)).as_bytes());
        output.extend(self.bytes_of(changed.end..run.end));
        Ok(())
    }

    /// ASCII is all that an unknown encoding is likely to share with UTF-8.
    fn check_encoding(&self, new: &str) -> Result<(), ToolError> {
        match new.chars().find(|character| !character.is_ascii()) {
            Some(character) if self.has_unknown_encoding => Err(format!(
                "The file is not UTF-8, and its encoding is unknown, so {character:?} can't be \
                 written to it. Nothing changed. Add only ASCII, or convert the file with iconv \
                 if the user agrees."
            )
            .into()),
            _ => Ok(()),
        }
    }

    fn line_end_at(&self, offset: usize) -> &'static str {
        let newline = self.newlines.get(self.line_number(offset) - 1).or(self.newlines.last());
        let is_crlf =
            newline.is_some_and(|newline| self.bytes[self.byte_offset(*newline)] == b'\r');
        if is_crlf { "\r\n" } else { "\n" }
    }

    fn bytes_of(&self, range: Range<usize>) -> &[u8] {
        &self.bytes[self.byte_offset(range.start)..self.byte_offset(range.end)]
    }

    fn byte_offset(&self, offset: usize) -> usize {
        let following = self.anchors.partition_point(|anchor| anchor.text <= offset);
        let anchor = &self.anchors[following - 1];
        anchor.bytes + (offset - anchor.text)
    }
}
