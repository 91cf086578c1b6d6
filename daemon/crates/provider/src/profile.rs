//! The ways in which a model, or the service that hosts it, departs from the usual behaviour.

use crate::auth::Auth;
use crate::call_id::CallIdRule;
use crate::catalogue;
use crate::cloud::{Cloud, is_in_domain};
use crate::family::Family;

/// OpenAI, Azure, DeepSeek and Groq take this many tools, and no service is known to take fewer.
const USUAL_MAX_TOOLS: usize = 128;

/// What is particular to one model on one host. It is chosen from the config, without the network.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ModelProfile {
    /// The model often writes a tool call as text, and gets it right once it is told so.
    pub writes_calls_as_text: bool,
    /// The model's cache holds only what a request marks, and misses once `tool_choice` changes.
    pub is_claude: bool,
    /// A request with more tools than this is refused.
    pub max_tools: Option<usize>,
    /// What stands in for the reasoning of a reply that has none, where the model demands some.
    pub(crate) reasoning_placeholder: Option<&'static str>,
    /// The Responses API refuses to be asked for this model's reasoning.
    pub(crate) never_reasons: bool,
    /// The host is a known service. Any other host may be the user's own server.
    pub(crate) is_hosted: bool,
    pub(crate) cloud: Option<Cloud>,
    /// How the key is sent, unless the wire format has a way of its own.
    pub(crate) auth: Auth,

    /// The Responses API can hold the model to a tool's grammar.
    pub(crate) takes_grammars: bool,

    // The remaining fields apply to Chat Completions, the format whose servers differ most.
    pub(crate) output_cap_key: &'static str,
    pub(crate) accepts_stream_options: bool,
    pub(crate) cache_hint: CacheHint,
    pub(crate) reasoning_style: ReasoningStyle,
    pub(crate) call_ids: CallIdRule,
    /// The chat template shows the model its call ids, which must be `functions.NAME:N`.
    pub(crate) numbers_calls: bool,
    /// A user message may not directly follow a tool result.
    pub(crate) needs_reply_after_results: bool,
    /// The host refuses a message that has `reasoning_content`.
    pub(crate) refuses_reasoning_content: bool,
    /// The first call of every assistant message needs a thought signature.
    pub(crate) needs_thought_signature: bool,
}

/// How a request tells the host's prompt cache which conversation it belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CacheHint {
    None,
    /// The field `prompt_cache_key`.
    PromptCacheKey,
    /// The field `session_id`.
    SessionId,
}

/// Which fields of a request turn reasoning on and off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReasoningStyle {
    /// The arguments of the chat template, as on local servers.
    ChatTemplate,
    /// The field `reasoning_effort` alone.
    Effort,
    /// The field `thinking`, which is enabled or disabled.
    ThinkingSwitch,
    /// The object `reasoning`, which takes an effort, a budget or a switch.
    Object,
}

/// The profile of llama.cpp, vLLM, LM Studio, Ollama and any unknown host.
const SELF_HOSTED: ModelProfile = ModelProfile {
    writes_calls_as_text: false,
    is_claude: false,
    max_tools: None,
    reasoning_placeholder: None,
    never_reasons: false,
    is_hosted: false,
    cloud: None,
    auth: Auth::Bearer,
    takes_grammars: false,
    output_cap_key: "max_tokens",
    accepts_stream_options: true,
    cache_hint: CacheHint::None,
    reasoning_style: ReasoningStyle::ChatTemplate,
    call_ids: CallIdRule::Any,
    numbers_calls: false,
    needs_reply_after_results: false,
    refuses_reasoning_content: false,
    needs_thought_signature: false,
};

const HOSTED: ModelProfile =
    ModelProfile { is_hosted: true, reasoning_style: ReasoningStyle::Effort, ..SELF_HOSTED };

const AZURE: ModelProfile = ModelProfile {
    auth: Auth::Header("api-key"),
    output_cap_key: "max_completion_tokens",
    call_ids: CallIdRule::Word { max_length: 40 },
    ..HOSTED
};

const DEEPSEEK: ModelProfile = ModelProfile {
    reasoning_style: ReasoningStyle::ThinkingSwitch,
    reasoning_placeholder: Some(""),
    ..HOSTED
};

const GEMINI: ModelProfile = ModelProfile { needs_thought_signature: true, ..HOSTED };

const GROQ: ModelProfile = ModelProfile {
    output_cap_key: "max_completion_tokens",
    refuses_reasoning_content: true,
    ..HOSTED
};

const MISTRAL: ModelProfile =
    ModelProfile { accepts_stream_options: false, ..with_mistral_template(HOSTED) };

const OPENAI: ModelProfile = ModelProfile {
    output_cap_key: "max_completion_tokens",
    cache_hint: CacheHint::PromptCacheKey,
    call_ids: CallIdRule::Word { max_length: 40 },
    ..HOSTED
};

const OPENROUTER: ModelProfile = ModelProfile {
    output_cap_key: "max_completion_tokens",
    cache_hint: CacheHint::SessionId,
    reasoning_style: ReasoningStyle::Object,
    ..HOSTED
};

/// The known services. A row also covers the subdomains of its domain.
const SERVICES: &[(&str, ModelProfile)] = &[
    ("anthropic.com", HOSTED),
    ("deepseek.com", DEEPSEEK),
    ("generativelanguage.googleapis.com", GEMINI),
    ("groq.com", GROQ),
    ("mistral.ai", MISTRAL),
    ("openai.com", OPENAI),
    ("openrouter.ai", OPENROUTER),
];

const MISTRAL_FAMILIES: [&str; 6] =
    ["mistral", "mixtral", "ministral", "magistral", "codestral", "devstral"];

impl ModelProfile {
    /// The profile of a model on a host. The host is empty for a model that has no server.
    pub(crate) fn choose(host: &str, model: &str) -> Self {
        let service = SERVICES.iter().find(|(domain, _)| is_in_domain(host, domain));
        let cloud = Cloud::of(host);
        let mut profile = match (service, cloud) {
            (Some((_, profile)), _) => *profile,
            (None, Some(Cloud::Azure)) => ModelProfile { cloud, ..AZURE },
            (None, Some(_)) => ModelProfile { cloud, ..HOSTED },
            (None, None) if catalogue::models_at(host).is_empty() => SELF_HOSTED,
            (None, None) => HOSTED,
        };
        let model = model.to_lowercase();
        if MISTRAL_FAMILIES.iter().any(|family| model.contains(family)) {
            profile = with_mistral_template(profile);
        }
        if model.contains("smollm3") {
            profile.writes_calls_as_text = true;
        }
        // The services that host Kimi put the ids in that form themselves.
        profile.numbers_calls = model.contains("kimi") && !profile.is_hosted;
        profile.takes_grammars = gpt_version(&model).is_some_and(|version| version >= (5, 0));
        profile.never_reasons = gpt_version(&model).is_some_and(|version| version < (5, 0))
            || model.contains("gpt-5-chat");
        profile.with_family(Family::of(&model))
    }

    fn with_family(mut self, family: Family) -> Self {
        match family {
            Family::Claude => self.is_claude = true,
            Family::DeepSeek => self.reasoning_placeholder = Some(""),
            // Kimi takes an empty text for a missing one.
            Family::Kimi => self.reasoning_placeholder = Some(" "),
            Family::Gemini => self.needs_thought_signature = true,
            Family::Gpt | Family::Other => {}
        }
        if self.refuses_reasoning_content {
            self.reasoning_placeholder = None;
        }
        // A model of a known family on an unknown host is most likely behind a gateway.
        if family != Family::Claude && (self.is_hosted || family != Family::Other) {
            self.max_tools = Some(USUAL_MAX_TOOLS);
        }
        self
    }
}

/// Whether the model has learnt to edit files with `apply_patch`, as OpenAI's have since GPT-4.1.
pub fn is_trained_on_patches(model: &str) -> bool {
    let model = model.to_lowercase();
    model.contains("codex")
        || model.contains("gpt-oss")
        || gpt_version(&model).is_some_and(|version| version >= (4, 1))
}

/// The major and the minor number in a name such as `openai/gpt-5.1-mini`.
fn gpt_version(model: &str) -> Option<(u32, u32)> {
    let (_, rest) = model.split_once("gpt-")?;
    let version = rest.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next()?;
    // Azure leaves out the dot of 3.5.
    let (major, minor) = match version {
        "35" => ("3", "5"),
        _ => version.split_once('.').unwrap_or((version, "0")),
    };
    Some((major.parse().ok()?, minor.parse().unwrap_or(0)))
}

/// The chat templates of Mistral's models enforce these rules, so they hold on any server.
const fn with_mistral_template(profile: ModelProfile) -> ModelProfile {
    ModelProfile {
        call_ids: CallIdRule::NineAlphanumerics,
        needs_reply_after_results: true,
        ..profile
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_tells_whether_a_model_knows_patches_and_grammars() {
        for (model, expected) in [
            ("gpt-5", (true, true)),
            ("openai/GPT-5.1-codex", (true, true)),
            ("gpt-4.1-mini", (true, false)),
            ("gpt-oss:20b", (true, false)),
            ("gpt-4o", (false, false)),
            ("gpt-35-turbo", (false, false)),
            ("gpt-neox-20b", (false, false)),
            ("claude-sonnet-5", (false, false)),
        ] {
            let takes_grammars = ModelProfile::choose("", model).takes_grammars;
            assert_eq!((is_trained_on_patches(model), takes_grammars), expected, "{model}");
        }
    }

    #[test]
    fn the_host_and_the_name_of_the_model_choose_the_profile() {
        let capped = |profile| ModelProfile { max_tools: Some(USUAL_MAX_TOOLS), ..profile };
        let smollm3 = ModelProfile { writes_calls_as_text: true, ..SELF_HOSTED };
        for (host, model, expected) in [
            ("localhost", "qwen3.5:4b", SELF_HOSTED),
            ("localhost", "smollm2", SELF_HOSTED),
            ("localhost", "smollm3:latest", smollm3),
            ("localhost", "HuggingFaceTB/SmolLM3-3B", smollm3),
            ("api.deepseek.com", "chat", capped(DEEPSEEK)),
            ("notdeepseek.com", "chat", SELF_HOSTED),
            ("api.groq.com", "moonshotai/kimi-k3", capped(GROQ)),
            ("api.mistral.ai", "pixtral", capped(MISTRAL)),
            ("openrouter.ai", "mistralai/Devstral", capped(with_mistral_template(OPENROUTER))),
        ] {
            assert_eq!(ModelProfile::choose(host, model), expected, "{model} on {host}");
        }
    }
}
