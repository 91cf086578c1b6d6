//! OpenAI Chat Completions, the format of the kind `openai-compatible`.

mod calls;
mod decode;
mod encode;
mod stored;

use crate::wire::format::{Decoder, Framing, WireFormat};
use crate::wire::input::EncodeInput;

pub struct ChatFormat;

impl WireFormat for ChatFormat {
    fn route(&self) -> &'static str {
        "chat/completions"
    }

    fn encode(&self, input: &EncodeInput) -> serde_json::Result<Vec<u8>> {
        encode::encode(input)
    }

    fn framing(&self) -> Framing {
        Framing::ServerSentEvents
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(decode::ChatDecoder::default())
    }
}
