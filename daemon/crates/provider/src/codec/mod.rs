//! The wire formats. Nothing here does I/O or reads a clock.
//!
//! In every request the conversation comes last, so that a body extends the one before it.

mod anthropic;
mod chat;
mod dialect;
mod ollama;
mod responses;
mod shared;
mod stream;
#[cfg(test)]
mod tests;

pub use self::dialect::Dialect;
pub use self::shared::RESERVED_KEYS;
pub use self::stream::{PartialReply, read_reply};
use crate::config::{ProviderConfig, ReasoningSetting};
use crate::error::Fault;
use crate::message::{Image, Reasoning, Request};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Chat,
    Responses,
    Messages,
    Ollama,
}

impl Format {
    /// Where requests go, below the base URL.
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Responses => "responses",
            Self::Messages => "messages",
            Self::Ollama => "api/chat",
        }
    }

    pub fn encode(self, outgoing: &EncodeInput) -> serde_json::Result<Vec<u8>> {
        match self {
            Self::Chat => chat::encode(outgoing),
            Self::Responses => responses::encode(outgoing),
            Self::Messages => anthropic::encode(outgoing),
            Self::Ollama => ollama::encode(outgoing),
        }
    }

    fn decoder(self) -> Box<dyn Decoder> {
        match self {
            Self::Chat => Box::<chat::ChatDecoder>::default(),
            Self::Responses => Box::<responses::ResponsesDecoder>::default(),
            Self::Messages => Box::<anthropic::MessagesDecoder>::default(),
            Self::Ollama => Box::new(ollama::OllamaDecoder),
        }
    }
}

/// A request, with everything else that decides its bytes.
#[derive(Clone, Copy)]
pub struct EncodeInput<'a> {
    pub request: &'a Request<'a>,
    pub config: &'a ProviderConfig,
    pub dialect: Dialect,
    pub window: Option<u64>,
    /// Tells the provider's cache which conversation this is.
    pub conversation: &'a str,
    /// Only reasoning from this producer is sent back.
    pub producer: Option<&'a str>,
}

impl<'a> EncodeInput<'a> {
    fn output_cap(&self) -> Option<u64> {
        self.config.max_output_tokens.into_iter().chain(self.request.max_output_tokens).min()
    }

    /// The setting for a format that has a switch, and no effort called `none`.
    fn switched_reasoning(&self) -> Option<&'a ReasoningSetting> {
        match &self.config.reasoning {
            Some(ReasoningSetting::Effort(effort)) if effort == "none" => {
                Some(&ReasoningSetting::Off)
            }
            setting => setting.as_ref(),
        }
    }

    /// A tool choice is an error where there are no tools.
    fn forbids_tools(&self) -> bool {
        self.request.forbid_tools && !self.request.tools.is_empty()
    }

    fn own(&self, reasoning: &'a Option<Reasoning>) -> Option<&'a Reasoning> {
        reasoning.as_ref().filter(|reasoning| Some(reasoning.producer.as_str()) == self.producer)
    }

    /// Those of the images whose data was loaded.
    fn images(&self, images: &'a [Image]) -> impl Iterator<Item = shared::Picture<'a>> + use<'a> {
        let loaded = self.request.images;
        images.iter().filter_map(move |image| {
            Some(shared::Picture { media_type: &image.media_type, data: loaded?.get(&image.key)? })
        })
    }
}

/// Folds the events of one stream into a reply.
trait Decoder: Send {
    fn event(&mut self, data: &str, draft: &mut PartialReply) -> Result<Flow, Fault>;

    /// Adds what can only be put together at the end.
    fn finish(self: Box<Self>, _draft: &mut PartialReply) {}
}

#[derive(PartialEq)]
enum Flow {
    More,
    /// This was the stream's last event.
    Done,
}
