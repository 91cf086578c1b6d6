//! Model providers: wire formats, transport, retries and slots.

mod message;

pub use message::*;
