//! What a wire format is, and the pieces from which the formats in `codec` are built.
//!
//! Nothing here does I/O or reads a clock.

pub mod decoding;
pub mod encoding;
pub mod format;
pub mod input;
pub mod partial_reply;
pub mod stream;
