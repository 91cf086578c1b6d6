//! What an encoder is given.

use serde::{Serialize, Serializer};

use crate::config::{ProviderConfig, ReasoningSetting};
use crate::message::{Image, Reasoning, Request};
use crate::profile::ModelProfile;

/// A request, with everything else that decides its bytes.
#[derive(Clone, Copy)]
pub struct EncodeInput<'a> {
    pub request: &'a Request<'a>,
    pub config: &'a ProviderConfig,
    pub profile: &'a ModelProfile,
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
        caps.into_iter().flatten().min()
    }

    /// The reasoning setting for a format that has a switch, and no effort called `none`.
    pub fn reasoning_with_switch(&self) -> Option<&'a ReasoningSetting> {
        match &self.config.reasoning {
            Some(ReasoningSetting::Effort(effort)) if effort == "none" => {
                Some(&ReasoningSetting::Off)
            }
            setting => setting.as_ref(),
        }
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
