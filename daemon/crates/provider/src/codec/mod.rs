//! The wire formats that the daemon speaks. Nothing here does I/O or reads a clock.

mod anthropic;
mod chat;
mod gemini;
mod ollama;
mod responses;
#[cfg(test)]
mod tests;

use cxagent_protocol::Effort;

use crate::config::ProviderKind;
use crate::facts::ModelFacts;
use crate::thinking::Efforts;
use crate::wire::format::WireFormat;

/// Names a wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Chat,
    Responses,
    Messages,
    Gemini,
    Ollama,
}

impl Format {
    /// The format that a kind of provider speaks. The mock speaks none.
    pub(crate) fn of_kind(kind: ProviderKind) -> Option<Self> {
        match kind {
            ProviderKind::OpenAiCompatible => Some(Self::Chat),
            ProviderKind::OpenAi => Some(Self::Responses),
            ProviderKind::Anthropic => Some(Self::Messages),
            ProviderKind::Gemini => Some(Self::Gemini),
            ProviderKind::Ollama => Some(Self::Ollama),
            ProviderKind::Mock => None,
        }
    }

    /// Takes out of a model's facts the forms of reasoning that this format can't ask for.
    pub(crate) fn narrow(self, mut facts: ModelFacts) -> ModelFacts {
        if self != Self::Messages {
            facts.thinking.stops_between_tools = false;
            facts.thinking.is_on_by_default = false;
        }
        if self == Self::Ollama && facts.thinking.efforts != Efforts::NONE {
            facts.thinking.efforts = Efforts::USUAL;
        }
        if self == Self::Gemini {
            let efforts = facts.thinking.efforts;
            facts.thinking.efforts = efforts.with(Effort::Xhigh, false).with(Effort::Max, false);
        }
        facts
    }

    pub fn wire(self) -> &'static dyn WireFormat {
        match self {
            Self::Chat => &chat::ChatFormat,
            Self::Responses => &responses::ResponsesFormat,
            Self::Messages => &anthropic::MessagesFormat,
            Self::Gemini => &gemini::GeminiFormat,
            Self::Ollama => &ollama::OllamaFormat,
        }
    }
}
