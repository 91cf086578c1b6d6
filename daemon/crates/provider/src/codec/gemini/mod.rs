//! Google's Gemini API, which Vertex serves too.
//!
//! A thought signature is valid only on the part that it came with. So the opaque reasoning data
//! lists a reply's parts in order, each with its signature: text as `{length}`, a call as
//! `{hasId}`, and a signed thought whole.

mod decode;
mod encode;
mod names;

use reqwest::Url;

use crate::auth::Auth;
use crate::wire::format::{Decoder, Framing, WireFormat, api_url};
use crate::wire::input::EncodeInput;

pub struct GeminiFormat;

impl WireFormat for GeminiFormat {
    fn route(&self) -> &'static str {
        "models"
    }

    fn default_base_url(&self) -> Option<&'static str> {
        Some("https://generativelanguage.googleapis.com/v1beta")
    }

    fn base_path(&self, written: &str) -> String {
        // An instance that had the kind `openai-compatible` may still name that API's path.
        let path = written.strip_suffix("/openai").unwrap_or(written);
        if path.is_empty() { "/v1beta".to_owned() } else { path.to_owned() }
    }

    fn url(&self, base: &Url, model: &str) -> Url {
        let model = model.strip_prefix("models/").unwrap_or(model);
        let mut url = api_url(base, &format!("models/{model}:streamGenerateContent"));
        url.query_pairs_mut().append_pair("alt", "sse");
        url
    }

    fn auth(&self) -> Option<Auth> {
        Some(Auth::Header("x-goog-api-key"))
    }

    fn encode(&self, input: &EncodeInput) -> serde_json::Result<Vec<u8>> {
        encode::encode(input)
    }

    fn framing(&self) -> Framing {
        Framing::ServerSentEvents
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(decode::GeminiDecoder::default())
    }
}
