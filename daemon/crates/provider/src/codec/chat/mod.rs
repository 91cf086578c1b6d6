//! OpenAI Chat Completions, the format of the kind `openai-compatible`.

mod calls;
mod decode;
mod encode;

pub use self::decode::ChatDecoder;
pub use self::encode::encode;

/// The keys of the opaque reasoning data, which is stored.
mod stored {
    /// Which field the text came in, and goes back in. Absent for `reasoning_content`.
    pub const FIELD: &str = "field";
    /// OpenRouter's `reasoning_details`.
    pub const DETAILS: &str = "details";
    /// The `extra_content` of each call, by position. Gemini puts its signatures there.
    pub const EXTRAS: &str = "extras";
}
