//! Ids: random, in one letter case, and without the letters that are easily misread.

const ALPHABET: &[u8] = b"0123456789abcdefghjkmnpqrstvwxyz";
const ID_CHARS: usize = 20;
/// Some providers take only call ids of nine characters.
const SHORT_ID_CHARS: usize = 9;

/// Makes an id for a session.
pub fn new_id() -> String {
    random(ID_CHARS)
}

/// Makes an id for a turn, an ask or a call.
pub fn new_short_id() -> String {
    random(SHORT_ID_CHARS)
}

pub fn is_id(text: &str) -> bool {
    text.len() == ID_CHARS && text.bytes().all(|byte| ALPHABET.contains(&byte))
}

fn random(length: usize) -> String {
    (0..length).map(|_| char::from(ALPHABET[fastrand::usize(..ALPHABET.len())])).collect()
}
