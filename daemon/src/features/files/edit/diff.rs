//! Writes the unified diff of an edit.

use std::fmt::Display;

use cxagent_core::lines::Diff;
use similar::DiffTag;
use similar::udiff::UnifiedHunkHeader;

use super::{excerpt, utf16};
use crate::features::files::file::binary_kind;

/// The most bytes in a whole diff. A longer one is abridged, with this much room for the new
/// lines and as much again for the others.
const MAX_WHOLE_BYTES: usize = 512 * 1024;
const CONTEXT_LINES: usize = 3;

/// Gives a diff that `git apply` takes, provided that the file is UTF-8 and the diff is whole.
pub fn unified(path: &impl Display, old: Option<&[u8]>, new: &[u8]) -> String {
    let path = path.to_string();
    let path = path.trim_start_matches('/');
    let from = if old.is_some() { label("a", path) } else { "/dev/null".into() };
    let to = label("b", path);
    let old = old.unwrap_or_default();
    if binary_kind(old).is_some() {
        // Whoever approves must still see what will be written.
        return unified(&path, Some(b"[binary content]\n"), new);
    }
    let [old, new] = [old, new].map(|content| utf16::to_utf8(content).unwrap_or(content.into()));
    let old = String::from_utf8_lossy(&old);
    let new = String::from_utf8_lossy(&new);
    let diff = Diff::new(&old, &new, CONTEXT_LINES);
    let body = diff.unified_within(MAX_WHOLE_BYTES).unwrap_or_else(|| abridged(&diff));
    format!("--- {from}\n+++ {to}\n{body}")
}

/// Like [`unified`], for a change that may also delete the file.
pub fn of_change(path: &impl Display, old: Option<&[u8]>, new: Option<&[u8]>) -> String {
    let diff = unified(path, old, new.unwrap_or_default());
    if new.is_some() {
        return diff;
    }
    let to = label("b", path.to_string().trim_start_matches('/'));
    diff.replacen(&format!("\n+++ {to}\n"), "\n+++ /dev/null\n", 1)
}

/// The new lines have room of their own, so that no long deletion can push them out of sight.
fn abridged(Diff { old, new, hunks }: &Diff) -> String {
    let mut diff = String::new();
    let mut old_room = MAX_WHOLE_BYTES;
    let mut new_room = MAX_WHOLE_BYTES;
    let mut unshown = 0;
    for hunk in hunks {
        let mut body = String::new();
        for run in hunk {
            let before = &old[run.old_range()];
            let after = &new[run.new_range()];
            if run.tag() == DiffTag::Equal {
                unshown += push_lines(&mut body, ' ', before, after, &mut old_room);
            } else {
                unshown += push_lines(&mut body, '-', before, after, &mut old_room);
                unshown += push_lines(&mut body, '+', after, before, &mut new_room);
            }
        }
        if !body.is_empty() {
            diff += &format!("{}\n{body}", UnifiedHunkHeader::new(hunk));
        }
    }
    diff += "\\ This diff is abridged";
    if unshown > 0 {
        diff += &format!(", and leaves out {unshown} lines");
    }
    diff + "\n"
}

/// Returns how many lines found no room.
fn push_lines(
    diff: &mut String,
    sign: char,
    lines: &[&str],
    others: &[&str],
    room: &mut usize,
) -> usize {
    for index in 0..lines.len() {
        if *room == 0 {
            return lines.len() - index;
        }
        let line = excerpt::around_change(lines, index, others);
        let line = format!("{sign}{}\n", excerpt::cut(&line, *room));
        *room = room.saturating_sub(line.len());
        *diff += &line;
    }
    0
}

/// A name with control characters is quoted, so that it can't pass for a line of the diff.
fn label(side: &str, path: &str) -> String {
    let label = format!("{side}/{path}");
    if label.contains(char::is_control) { format!("{label:?}") } else { label }
}
