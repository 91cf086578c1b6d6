//! What a wire format is, and the pieces from which the formats in `codec` are built.
//!
//! Nothing here does I/O or reads a clock.

pub mod cache_mark;
pub mod decoding;
pub mod encoding;
pub mod format;
pub mod input;
pub mod partial_reply;
pub mod stop;
pub mod stream;
pub mod think_tags;
