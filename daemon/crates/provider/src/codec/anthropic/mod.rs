//! Anthropic's Messages API.
//!
//! Thinking is valid only unchanged and in its place. So the opaque reasoning data lists a reply's
//! blocks in order: thinking whole, text as `{type, length}`, and calls as `{type}`.

mod decode;
mod encode;
mod thinking;

use crate::auth::Auth;
use crate::wire::format::{Decoder, Framing, WireFormat};
use crate::wire::input::EncodeInput;

pub struct MessagesFormat;

impl WireFormat for MessagesFormat {
    fn route(&self) -> &'static str {
        "messages"
    }

    fn default_base_url(&self) -> Option<&'static str> {
        Some("https://api.anthropic.com/v1")
    }

    fn base_path(&self, written: &str) -> String {
        format!("{}/v1", written.trim_end_matches("/v1"))
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn auth(&self) -> Option<Auth> {
        Some(Auth::Header("x-api-key"))
    }

    fn encode(&self, input: &EncodeInput) -> serde_json::Result<Vec<u8>> {
        encode::encode(input)
    }

    fn framing(&self) -> Framing {
        Framing::ServerSentEvents
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(decode::MessagesDecoder::default())
    }
}
