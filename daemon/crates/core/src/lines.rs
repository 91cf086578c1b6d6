//! Splits texts into lines and compares them.
//!
//! Every comparison goes through here, since each further use of the diff library's generic
//! functions adds a large copy of them to the program.

use std::time::{Duration, Instant};

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};

/// After this long a comparison settles for a diff that is right but not the shortest.
const TIME_LIMIT: Duration = Duration::from_millis(500);

/// The lines keep their ends. The diff library's own split would also end a line at a lone CR.
pub fn split(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

pub fn compare(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + TIME_LIMIT))
}

/// The changes between two texts, each with some unchanged lines around it.
pub struct Diff<'a> {
    pub old: Vec<&'a str>,
    pub new: Vec<&'a str>,
    pub hunks: Vec<Vec<DiffOp>>,
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a str, new: &'a str, context_lines: usize) -> Self {
        let (old, new) = (split(old), split(new));
        let hunks = group_diff_ops(compare(&old, &new), context_lines);
        Self { old, new, hunks }
    }

    pub fn lines_added(&self) -> u64 {
        self.changes().map(|change| change.new_range().len() as u64).sum()
    }

    pub fn lines_removed(&self) -> u64 {
        self.changes().map(|change| change.old_range().len() as u64).sum()
    }

    /// Writes the hunks of a unified diff, without the header that names the file.
    pub fn unified(&self) -> String {
        let mut text = String::new();
        for hunk in &self.hunks {
            text += &format!("{}\n", UnifiedHunkHeader::new(hunk));
            for line in hunk.iter().flat_map(|run| run.iter_changes(&self.old, &self.new)) {
                text += &format!("{}{}", line.tag(), line.value());
                if !text.ends_with('\n') {
                    text += "\n\\ No newline at end of file\n";
                }
            }
        }
        text
    }

    fn changes(&self) -> impl Iterator<Item = &DiffOp> {
        self.hunks.iter().flatten().filter(|run| run.tag() != DiffTag::Equal)
    }
}
