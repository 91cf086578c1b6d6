//! The ways of sending a key with a request.

use reqwest::RequestBuilder;
use reqwest::header::HeaderValue;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Auth {
    /// The header `Authorization: Bearer KEY`.
    Bearer,
    /// A header of this name, which holds the bare key.
    Header(&'static str),
}

impl Auth {
    /// Adds the key to a request whose URL and body are final.
    pub fn apply(self, request: RequestBuilder, key: HeaderValue) -> RequestBuilder {
        match self {
            Self::Bearer => request.bearer_auth(String::from_utf8_lossy(key.as_bytes())),
            Self::Header(name) => request.header(name, key),
        }
    }
}
