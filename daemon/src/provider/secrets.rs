//! Keeps keys out of errors and dumps, even when a server repeats them.

/// Shorter values are placeholders such as `none`, and hiding them would garble ordinary words.
const SHORTEST_SECRET: usize = 6;

#[derive(Clone, Default, PartialEq)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Of a value such as `Bearer abc`, the last word is the secret.
    pub fn add(&mut self, value: &str) {
        let secret = value.split_whitespace().next_back();
        self.0.extend(secret.filter(|secret| secret.len() >= SHORTEST_SECRET).map(String::from));
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, secret| text.replace(secret, "[hidden]"))
    }
}

/// Whether a header of this name holds a credential. Others hold words such as the app's title.
pub fn names_a_secret(header: &str) -> bool {
    let header = header.to_lowercase();
    ["auth", "cookie", "key", "pass", "secret", "token"].iter().any(|word| header.contains(word))
}
