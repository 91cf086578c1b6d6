//! Anthropic's Messages API.
//!
//! Thinking is valid only unchanged and in its place. So the opaque reasoning data lists a reply's
//! blocks in order: thinking whole, text as `{type, length}`, and calls as `{type}`.

mod decode;
mod encode;

pub use self::decode::MessagesDecoder;
pub use self::encode::encode;
