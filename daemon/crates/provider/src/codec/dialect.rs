//! Hosted services that differ from the common form of a wire format.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// llama.cpp, vLLM, LM Studio, Ollama, and any host that is not known.
    Common,
    Anthropic,
    Azure,
    DeepSeek,
    Gemini,
    Groq,
    Mistral,
    OpenAi,
    OpenRouter,
}

const DOMAINS: [(&str, Dialect); 10] = [
    ("anthropic.com", Dialect::Anthropic),
    ("openai.azure.com", Dialect::Azure),
    ("cognitiveservices.azure.com", Dialect::Azure),
    ("services.ai.azure.com", Dialect::Azure),
    ("deepseek.com", Dialect::DeepSeek),
    ("generativelanguage.googleapis.com", Dialect::Gemini),
    ("groq.com", Dialect::Groq),
    ("mistral.ai", Dialect::Mistral),
    ("openai.com", Dialect::OpenAi),
    ("openrouter.ai", Dialect::OpenRouter),
];

impl Dialect {
    pub fn of_host(host: &str) -> Self {
        let is_within = |domain: &str| {
            host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        let known = DOMAINS.into_iter().find(|(domain, _)| is_within(domain));
        known.map_or(Self::Common, |(_, dialect)| dialect)
    }
}
