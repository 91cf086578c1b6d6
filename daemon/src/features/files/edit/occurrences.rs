//! Finds the first places at which a text occurs.

use memchr::memmem;

/// An error about an ambiguous pattern lists this many places.
pub const MAX_LISTED_PLACES: usize = 10;

/// Gives where `needle` starts, up to one more place than is listed. Overlapping places count.
pub fn occurrences(haystack: &str, needle: &str) -> Vec<usize> {
    let mut starts = Vec::new();
    let mut from = 0;
    while starts.len() <= MAX_LISTED_PLACES
        && let Some(rest) = haystack.as_bytes().get(from..)
        && let Some(offset) = memmem::find(rest, needle.as_bytes())
    {
        starts.push(from + offset);
        from += offset + 1;
    }
    starts
}
