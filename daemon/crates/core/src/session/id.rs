//! Ids: random, in one letter case, and without the letters that are easily misread.

const ALPHABET: &[u8] = b"0123456789abcdefghjkmnpqrstvwxyz";
const LENGTH: usize = 20;

/// For a session.
pub fn new_id() -> String {
    random(LENGTH)
}

/// For a turn, an ask or a call. Some providers take only call ids of nine characters.
pub fn new_short_id() -> String {
    random(9)
}

pub fn is_id(text: &str) -> bool {
    text.len() == LENGTH && text.bytes().all(|byte| ALPHABET.contains(&byte))
}

fn random(length: usize) -> String {
    (0..length).map(|_| char::from(ALPHABET[fastrand::usize(..ALPHABET.len())])).collect()
}
