//! The outcome of an edit that is worked out and not yet written.

pub struct Changed {
    pub content: Vec<u8>,
    /// What the model is told once the content is written.
    pub report: String,
}
