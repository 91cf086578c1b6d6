//! Writes the change of one file as a patch that `git apply` takes.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cxagent_core::lines::Diff;
use flate2::Compression;
use flate2::write::ZlibEncoder;

const CONTEXT_LINES: usize = 3;
const LINK_MODE: &str = "120000";
const NO_OBJECT: &str = "0000000000000000000000000000000000000000";
const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// A line of a binary patch holds this many bytes at most.
const BYTES_PER_LINE: usize = 52;

/// A file or a link, as git sees it. The content of a link is its target.
pub struct Side {
    mode: &'static str,
    pub content: Vec<u8>,
}

impl Side {
    pub fn file(content: Vec<u8>, mode: Option<u32>) -> Self {
        let is_executable = mode.is_some_and(|mode| mode & 0o100 != 0);
        Self { mode: if is_executable { "100755" } else { "100644" }, content }
    }

    pub fn link(target: &Path) -> Self {
        Self { mode: LINK_MODE, content: target.as_os_str().as_bytes().into() }
    }

    /// A diff travels as JSON, so only UTF-8 is text.
    pub fn text(&self) -> Option<&str> {
        str::from_utf8(&self.content).ok().filter(|text| !text.contains('\0'))
    }

    fn object_id(&self) -> String {
        let mut hasher = sha1_smol::Sha1::from(format!("blob {}\0", self.content.len()));
        hasher.update(&self.content);
        hasher.digest().to_string()
    }
}

#[derive(Default)]
pub struct Patch {
    pub text: String,
    pub lines_added: u64,
    pub lines_removed: u64,
    pub is_binary: bool,
}

impl Patch {
    /// A side is `None` where there is no file.
    pub fn new(name: &Path, old: Option<&Side>, new: Option<&Side>) -> io::Result<Self> {
        let mut patch = Self::default();
        match (old, new) {
            // Git turns a file into a link by removing one and adding the other.
            (Some(old), Some(new)) if (old.mode == LINK_MODE) != (new.mode == LINK_MODE) => {
                patch.add(name, Some(old), None)?;
                patch.add(name, None, Some(new))?;
            }
            // Of a mode, git knows only whether it is executable.
            (Some(old), Some(new)) if old.mode == new.mode && old.content == new.content => {}
            _ => patch.add(name, old, new)?,
        }
        Ok(patch)
    }

    fn add(&mut self, name: &Path, old: Option<&Side>, new: Option<&Side>) -> io::Result<()> {
        let [from, to] = ["a", "b"].map(|side| label(side, name));
        self.text += &format!("diff --git {from} {to}\n");
        let mut kept_mode = String::new();
        match (old.map(|old| old.mode), new.map(|new| new.mode)) {
            (None, Some(mode)) => self.text += &format!("new file mode {mode}\n"),
            (Some(mode), None) => self.text += &format!("deleted file mode {mode}\n"),
            (Some(old), Some(new)) if old != new => {
                self.text += &format!("old mode {old}\nnew mode {new}\n");
            }
            (mode, _) => kept_mode = format!(" {}", mode.unwrap_or_default()),
        }
        let [old_bytes, new_bytes] =
            [old, new].map(|side| side.map_or(&[][..], |side| &side.content));
        if old_bytes == new_bytes {
            return Ok(());
        }
        let [old_id, new_id] =
            [old, new].map(|side| side.map_or(NO_OBJECT.into(), Side::object_id));
        if let [Some(old_text), Some(new_text)] =
            [old, new].map(|side| side.map_or(Some(""), Side::text))
        {
            let from = if old.is_some() { &from } else { "/dev/null" };
            let to = if new.is_some() { &to } else { "/dev/null" };
            self.text +=
                &format!("index {old_id:.7}..{new_id:.7}{kept_mode}\n--- {from}\n+++ {to}\n");
            self.add_hunks(old_text, new_text);
            return Ok(());
        }
        self.is_binary = true;
        self.text += &format!("index {old_id}..{new_id}{kept_mode}\nGIT binary patch\n");
        self.add_literal(new_bytes)?;
        // The second block lets the patch be applied in reverse.
        self.add_literal(old_bytes)
    }

    fn add_hunks(&mut self, old: &str, new: &str) {
        let diff = Diff::new(old, new, CONTEXT_LINES);
        self.lines_added += diff.lines_added();
        self.lines_removed += diff.lines_removed();
        self.text += &diff.unified();
    }

    fn add_literal(&mut self, content: &[u8]) -> io::Result<()> {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(content)?;
        self.text += &format!("literal {}\n", content.len());
        for line in encoder.finish()?.chunks(BYTES_PER_LINE) {
            // A letter gives the length: `A` to `Z` for 1 to 26, and `a` to `z` for 27 to 52.
            self.text.push(BASE85[9 + line.len()].into());
            for group in line.chunks(4) {
                let mut padded = [0; 4];
                padded[..group.len()].copy_from_slice(group);
                let number = u32::from_be_bytes(padded);
                for power in (0..5).rev() {
                    self.text.push(BASE85[(number / 85_u32.pow(power) % 85) as usize].into());
                }
            }
            self.text.push('\n');
        }
        self.text.push('\n');
        Ok(())
    }
}

/// An unusual name is quoted as in C, with octal escapes.
fn label(side: &str, name: &Path) -> String {
    let is_plain = |letter: char| !letter.is_control() && !matches!(letter, '"' | '\\');
    let octal =
        |bytes: &[u8]| -> String { bytes.iter().map(|byte| format!("\\{byte:03o}")).collect() };
    let mut label = format!("{side}/");
    for chunk in name.as_os_str().as_bytes().utf8_chunks() {
        for letter in chunk.valid().chars() {
            if is_plain(letter) {
                label.push(letter);
            } else {
                label += &octal(letter.to_string().as_bytes());
            }
        }
        label += &octal(chunk.invalid());
    }
    if label.contains([' ', '\\']) { format!("\"{label}\"") } else { label }
}
