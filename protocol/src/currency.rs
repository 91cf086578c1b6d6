//! The currency of a cost.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A code of three capital letters, as in ISO 4217.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Currency([u8; 3]);

impl Currency {
    pub const USD: Self = Self(*b"USD");
    /// The code for "no currency", which marks a sum of several.
    pub const MIXED: Self = Self(*b"XXX");

    pub fn from_code(code: &str) -> Option<Self> {
        let letters: [u8; 3] = code.as_bytes().try_into().ok()?;
        if letters.iter().all(u8::is_ascii_uppercase) { Some(Self(letters)) } else { None }
    }

    pub(crate) fn is_usd(&self) -> bool {
        *self == Self::USD
    }
}

impl Default for Currency {
    fn default() -> Self {
        Self::USD
    }
}

impl From<String> for Currency {
    fn from(code: String) -> Self {
        Self::from_code(&code).unwrap_or(Self::MIXED)
    }
}

impl From<Currency> for String {
    fn from(currency: Currency) -> Self {
        currency.0.into_iter().map(char::from).collect()
    }
}

/// Writes what follows an amount in a text for people.
impl fmt::Display for Currency {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::MIXED => formatter.write_str("(mixed currencies)"),
            currency => formatter.write_str(&String::from(currency)),
        }
    }
}
