//! OpenAI's Responses API, used without state on the server.
//!
//! The opaque reasoning data is the list of a reply's output items, which go back whole. Only the
//! id and arguments of a call are taken from the conversation, where they may have been mended.

mod decode;
mod encode;

pub use self::decode::ResponsesDecoder;
pub use self::encode::encode;
