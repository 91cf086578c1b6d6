//! The keys of this format's opaque reasoning data, which is stored.

/// Which field the reasoning came in, and goes back in. It is absent for `reasoning_content`.
pub const FIELD: &str = "field";
/// The value of [`FIELD`] for reasoning that came in the content, between `<think>` tags.
pub const IN_TAGS: &str = "tags";
/// OpenRouter's `reasoning_details`.
pub const DETAILS: &str = "details";
/// The `extra_content` of each call, by position. Gemini puts its signatures there.
pub const EXTRAS: &str = "extras";
