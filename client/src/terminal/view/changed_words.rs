//! Finds the words in which a removed line and the line that replaces it differ.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

/// Longer lines get no marks, since comparing them would hold up a frame.
const MAX_LINE_BYTES: usize = 500;

/// Gives the parts of `text` that `other` lacks. If the two have little in common, marks would
/// only be noise, and there are none.
pub fn changed_words(text: &str, other: &str) -> Vec<Range<usize>> {
    if text.len().max(other.len()) > MAX_LINE_BYTES {
        return Vec::new();
    }
    let own = words(text);
    let start_of = |index: usize| own[..index].iter().map(|word| word.len()).sum::<usize>();
    let mut parts: Vec<Range<usize>> = Vec::new();
    let mut shared = 0;
    for operation in capture_diff_slices(Algorithm::Myers, &own, &words(other)) {
        let (tag, range, _) = operation.as_tag_tuple();
        let part = start_of(range.start)..start_of(range.end);
        if tag == DiffTag::Equal {
            shared += visible_bytes(&text[part]);
        } else if !part.is_empty() {
            // Words with only a space between them are one mark.
            let joined = parts.pop_if(|last| text[last.end..part.start].trim().is_empty());
            parts.push(joined.map_or(part.start, |last| last.start)..part.end);
        }
    }
    let is_alike = shared * 4 >= visible_bytes(text) + visible_bytes(other);
    if is_alike { parts } else { Vec::new() }
}

/// Each run of letters and digits is a word, and so is every other character.
fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut start = 0;
    let mut was_letter = false;
    for (offset, grapheme) in text.grapheme_indices(true) {
        let is_letter = grapheme.starts_with(char::is_alphanumeric);
        if offset > 0 && !(is_letter && was_letter) {
            words.push(&text[start..offset]);
            start = offset;
        }
        was_letter = is_letter;
    }
    words.push(&text[start..]);
    words
}

fn visible_bytes(text: &str) -> usize {
    text.split_whitespace().map(str::len).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lines_that_are_alike_get_marks() {
        for (text, other, marked) in [
            ("let n = a.len() + 1;", "let n = a.len() - 1;", &["+"][..]),
            ("greet(\"good día\", name)", "greet(\"hi\", name)", &["good día"]),
            ("return total;", "return total + tax;", &[]),
            ("one thing", "quite another matter", &[]),
            ("", "x", &[]),
        ] {
            let parts = changed_words(text, other);
            assert_eq!(parts.into_iter().map(|part| &text[part]).collect::<Vec<_>>(), marked);
        }
    }
}
