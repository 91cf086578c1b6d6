//! OpenAI's Responses API, used without state on the server.
//!
//! The opaque reasoning data is the list of a reply's output items, which go back whole. Only the
//! id and arguments of a call are taken from the conversation, where they may have been repaired.

mod decode;
mod encode;

use crate::wire::format::{Decoder, Framing, WireFormat};
use crate::wire::input::EncodeInput;

pub struct ResponsesFormat;

impl WireFormat for ResponsesFormat {
    fn route(&self) -> &'static str {
        "responses"
    }

    fn default_base_url(&self) -> Option<&'static str> {
        Some("https://api.openai.com/v1")
    }

    fn encode(&self, input: &EncodeInput) -> serde_json::Result<Vec<u8>> {
        encode::encode(input)
    }

    fn framing(&self) -> Framing {
        Framing::ServerSentEvents
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(decode::ResponsesDecoder::default())
    }
}
