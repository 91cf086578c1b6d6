//! Keeps keys out of errors and dumps, even when a server repeats them.

use serde::{Deserialize, Serialize};

/// Shorter values are placeholders such as `none`, and hiding them would garble ordinary words.
const MIN_SECRET_BYTES: usize = 6;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Of a value such as `Bearer abc`, the last word is the secret.
    pub fn add(&mut self, value: &str) {
        let secret = value.split_whitespace().next_back();
        if let Some(secret) = secret
            && secret.len() >= MIN_SECRET_BYTES
            && !self.0.iter().any(|known| known == secret)
        {
            self.0.push(secret.into());
            // Hiding one that is part of another first would leave the rest of that other.
            self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn occur_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    pub fn hide(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in &self.0 {
            text = text.replace(secret, "[hidden]");
        }
        text
    }
}

/// Whether a header of this name holds a credential. Others hold words such as the app's title.
pub fn names_a_secret(header: &str) -> bool {
    let header = header.to_lowercase();
    ["auth", "cookie", "key", "pass", "secret", "token"].iter().any(|word| header.contains(word))
}
