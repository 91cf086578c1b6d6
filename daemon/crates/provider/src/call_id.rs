//! Makes the ids of tool calls acceptable to a provider, whichever provider made them.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

/// The length of the digest that replaces an id under [`CallIdRule::Word`].
const DIGEST_CHARS: usize = 24;

/// Which call ids a provider accepts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallIdRule {
    Any,
    /// Letters, digits, `_` and `-`.
    Word {
        max_length: usize,
    },
    NineAlphanumerics,
}

impl CallIdRule {
    /// Returns the id if it is accepted, or else its digest, which is the same in every request.
    pub fn fit(self, id: &str) -> Cow<'_, str> {
        let digest_chars = match self {
            Self::Any => return id.into(),
            Self::Word { max_length } => {
                if id.len() <= max_length && id.bytes().all(is_word_byte) {
                    return id.into();
                }
                DIGEST_CHARS
            }
            Self::NineAlphanumerics => {
                if id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                    return id.into();
                }
                9
            }
        };
        let mut digest = format!("{:x}", Sha256::digest(id));
        digest.truncate(digest_chars);
        digest.into()
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}
