//! Splits texts into lines and compares them.
//!
//! Every comparison goes through here, since each further use of the diff library's generic
//! functions adds a large copy of them to the program.

use std::time::{Duration, Instant};

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};

/// A comparison gets this long unless its caller has a deadline.
const TIME_LIMIT: Duration = Duration::from_millis(500);

/// The lines keep their ends. The diff library's own split would also end a line at a lone CR.
pub fn split(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

pub fn compare(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    compare_until(Instant::now() + TIME_LIMIT, old, new)
}

fn compare_until(deadline: Instant, old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline))
}

/// The changes between two texts, each with some unchanged lines around it.
pub struct Diff<'a> {
    pub old: Vec<&'a str>,
    pub new: Vec<&'a str>,
    pub hunks: Vec<Vec<DiffOp>>,
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a str, new: &'a str, context_lines: usize) -> Self {
        Self::until(Instant::now() + TIME_LIMIT, old, new, context_lines)
    }

    /// At the deadline it settles for a diff that is right but not the shortest.
    pub fn until(deadline: Instant, old: &'a str, new: &'a str, context_lines: usize) -> Self {
        let (old, new) = (split(old), split(new));
        let hunks = group_diff_ops(compare_until(deadline, &old, &new), context_lines);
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
        self.unified_within(usize::MAX).unwrap_or_default()
    }

    /// Does what [`Self::unified`] does, but gives up as soon as the text would be too long.
    pub fn unified_within(&self, max_bytes: usize) -> Option<String> {
        let mut text = String::new();
        for hunk in &self.hunks {
            text += &format!("{}\n", UnifiedHunkHeader::new(hunk));
            for line in hunk.iter().flat_map(|run| run.iter_changes(&self.old, &self.new)) {
                if text.len() + line.value().len() > max_bytes {
                    return None;
                }
                text += &format!("{}{}", line.tag(), line.value());
                if !text.ends_with('\n') {
                    text += "\n\\ No newline at end of file\n";
                }
            }
        }
        if text.len() > max_bytes { None } else { Some(text) }
    }

    fn changes(&self) -> impl Iterator<Item = &DiffOp> {
        self.hunks.iter().flatten().filter(|run| run.tag() != DiffTag::Equal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_its_deadline_a_diff_is_coarser() {
        let old = "a\nb\nc\n".repeat(100);
        let new = "c\nb\na\n".repeat(100);
        let patient = Diff::until(Instant::now() + Duration::from_hours(1), &old, &new, 0);
        let hurried = Diff::until(Instant::now() - Duration::from_secs(1), &old, &new, 0);

        assert!(patient.lines_added() < hurried.lines_added());
        assert_eq!(hurried.lines_added(), hurried.lines_removed());
    }

    #[test]
    fn a_diff_is_written_whole_or_not_at_all() {
        let diff = Diff::new("a\nb\n", "a\nc", 1);
        let text = "@@ -1,2 +1,2 @@\n a\n-b\n+c\n\\ No newline at end of file\n";

        assert_eq!(diff.unified_within(text.len()).unwrap(), text);
        for max_bytes in 0..text.len() {
            assert_eq!(diff.unified_within(max_bytes), None);
        }
    }
}
