//! Line diffs.

use std::fmt::Display;
use std::time::{Duration, Instant};

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, capture_diff_slices_deadline, group_diff_ops};

use super::wide;
use crate::tools::file::binary_kind;

/// After this long the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(500);

/// A unified diff that `git apply` takes, provided that the file is UTF-8.
pub fn unified(path: &impl Display, old: Option<&[u8]>, new: &[u8]) -> String {
    let path = path.to_string();
    let path = path.trim_start_matches('/');
    let from = if old.is_some() { label("a", path) } else { "/dev/null".into() };
    let (to, old) = (label("b", path), old.unwrap_or_default());
    if binary_kind(old).is_some() {
        // Whoever approves must still see what will be written.
        return unified(&path, Some(b"[binary content]\n"), new);
    }
    let [old, new] = [old, new].map(|content| wide::narrow(content).unwrap_or(content.into()));
    let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(&new));
    let (old, new) = (lines(&old), lines(&new));
    let mut diff = format!("--- {from}\n+++ {to}\n");
    for hunk in group_diff_ops(compare(&old, &new), 3) {
        diff += &format!("{}\n", UnifiedHunkHeader::new(&hunk));
        for change in hunk.iter().flat_map(|operation| operation.iter_changes(&old, &new)) {
            diff += &format!("{}{}", change.tag(), change.value());
            if !diff.ends_with('\n') {
                diff += "\n\\ No newline at end of file\n";
            }
        }
    }
    diff
}

/// A name can't pass for a line of the diff.
fn label(side: &str, path: &str) -> String {
    let label = format!("{side}/{path}");
    if label.contains(char::is_control) { format!("{label:?}") } else { label }
}

/// With their ends. The diff library's own split would also end a line at a lone CR.
pub fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

pub fn compare(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE))
}
