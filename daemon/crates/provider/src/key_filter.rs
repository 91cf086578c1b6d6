//! Hides the providers' keys in a text that arrives in pieces.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::keys::Keys;

/// Holds back the end of a piece for as long as it could be the start of a key.
#[derive(Serialize, Deserialize)]
pub struct KeyFilter {
    pub keys: Arc<Keys>,
    held: String,
}

impl KeyFilter {
    pub fn new(keys: Arc<Keys>) -> Self {
        Self { keys, held: String::new() }
    }

    /// Takes the next piece, and gives the text that may be shown so far.
    pub fn push(&mut self, piece: &str) -> String {
        let mut text = std::mem::take(&mut self.held);
        text.push_str(piece);
        self.held = text.split_off(self.keys.settled_length(&text));
        self.keys.hide(&mut text);
        text
    }

    /// Gives the text that was held back, for when no more will come.
    pub fn flush(&mut self) -> String {
        let mut text = std::mem::take(&mut self.held);
        self.keys.hide(&mut text);
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(keys: &[&str]) -> KeyFilter {
        let mut known = Keys::default();
        for key in keys {
            known.add_value(key);
        }
        KeyFilter::new(Arc::new(known))
    }

    #[test]
    fn keys_are_hidden_wherever_the_text_is_split() {
        let text = "é sk-abcdefs sk-abcdefs-longer,sk-abcdefssk-abcdefs sk-abc";
        let expected = "é [hidden] [hidden],[hidden][hidden] sk-abc";
        let places: Vec<usize> = text.char_indices().map(|(place, _)| place).collect();
        for (index, &first) in places.iter().enumerate() {
            for &second in &places[index..] {
                let mut filter = filter(&["sk-abcdefs", "sk-abcdefs-longer"]);
                let mut shown = filter.push(&text[..first]);
                shown += &filter.push(&text[first..second]);
                shown += &filter.push(&text[second..]);
                shown += &filter.flush();
                assert_eq!(shown, expected, "split at {first} and {second}");
            }
        }
    }

    #[test]
    fn only_the_possible_start_of_a_key_is_held_back() {
        let mut filter = filter(&["sk-abcdefs"]);
        assert_eq!(filter.push("working...\n"), "working...\n");
        assert_eq!(filter.push("a task-a"), "a ta");
        assert_eq!(filter.push("nd more"), "sk-and more");
    }
}
