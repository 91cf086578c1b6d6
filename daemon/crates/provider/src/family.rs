//! Tells from a model's name whose rules it follows. The name holds behind a gateway, where the
//! host says nothing.

/// The models whose services make demands of their own on a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Claude,
    /// This includes Xiaomi's MiMo, which makes the same demands.
    DeepSeek,
    Gemini,
    /// This includes Grok, which has OpenAI's limits.
    Gpt,
    Kimi,
    Other,
}

/// The first row with a word in the name decides.
const NAMES: &[(Family, &[&str])] = &[
    // These are named after a teacher, or never think, so the family's demands don't hold.
    (Family::Other, &["distill", "kimi-k2-instruct"]),
    (Family::Claude, &["claude", "sonnet", "opus", "haiku"]),
    (Family::DeepSeek, &["deepseek", "mimo"]),
    (Family::Gemini, &["gemini"]),
    (Family::Gpt, &["gpt-", "grok"]),
    (Family::Kimi, &["kimi"]),
];

impl Family {
    pub fn of(model: &str) -> Self {
        let model = model.to_lowercase();
        let row = NAMES.iter().find(|(_, words)| words.iter().any(|word| model.contains(word)));
        row.map_or(Self::Other, |(family, _)| *family)
    }
}
