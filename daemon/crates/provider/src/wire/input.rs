//! What an encoder is given.

use serde::{Serialize, Serializer};

use crate::config::{ProviderConfig, ReasoningSetting};
use crate::facts::ModelFacts;
use crate::message::{Image, Reasoning, Request};
use crate::profile::ModelProfile;

/// A request, with everything else that decides its bytes.
#[derive(Clone, Copy)]
pub struct EncodeInput<'a> {
    pub request: &'a Request<'a>,
    pub config: &'a ProviderConfig,
    pub profile: &'a ModelProfile,
    pub facts: &'a ModelFacts,
    pub window: Option<u64>,
    /// Tells the provider's cache which conversation this is.
    pub conversation_id: &'a str,
    /// Only reasoning from this producer is sent back.
    pub producer: Option<&'a str>,
}

impl<'a> EncodeInput<'a> {
    /// The lower of the instance's and the request's limit on output tokens.
    pub fn output_cap(&self) -> Option<u64> {
        let caps = [self.config.max_output_tokens, self.request.max_output_tokens];
        let cap = caps.into_iter().flatten().min()?;
        Some(cap.min(self.facts.highest_cap.unwrap_or(cap)))
    }

    /// The reasoning to ask for, in a form that the model takes. The effort `none` comes as `Off`.
    pub fn reasoning(&self) -> Option<ReasoningSetting> {
        self.facts.thinking.fit(self.config.reasoning_at(self.request.effort).as_ref())
    }

    /// Whether the request must forbid calls. A tool choice is an error where there are no tools.
    pub fn forbids_tools(&self) -> bool {
        self.request.forbid_tools && !self.request.tools.is_empty()
    }

    /// The reasoning of a message, if this model produced it.
    pub fn own_reasoning(&self, reasoning: &'a Option<Reasoning>) -> Option<&'a Reasoning> {
        let reasoning = reasoning.as_ref()?;
        if reasoning.producer == self.producer? { Some(reasoning) } else { None }
    }

    /// Those of the images whose data was loaded.
    pub fn images(&self, images: &'a [Image]) -> impl Iterator<Item = LoadedImage<'a>> + use<'a> {
        let loaded = self.request.images;
        images.iter().filter_map(move |image| {
            let data = loaded?.get(&image.key)?;
            Some(LoadedImage { media_type: &image.media_type, data })
        })
    }
}

/// An image with its base64 data. It serialises as a `data:` URL.
pub struct LoadedImage<'a> {
    pub media_type: &'a str,
    pub data: &'a str,
}

impl Serialize for LoadedImage<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("data:{};base64,{}", self.media_type, self.data))
    }
}
