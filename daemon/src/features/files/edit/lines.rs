//! Splits texts into lines and compares them.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};

/// After this long a comparison settles for a diff that is right but not the shortest.
const TIME_LIMIT: Duration = Duration::from_millis(500);

/// The lines keep their ends. The diff library's own split would also end a line at a lone CR.
pub fn split(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

pub fn compare(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + TIME_LIMIT))
}
