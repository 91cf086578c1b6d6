//! The marks that tell Claude which parts of a request to cache.

use serde::Serialize;

use crate::config::ProviderConfig;

/// The value of `cache_control`. All marks of a request are alike, since one that lasts longer than
/// an earlier one is an error.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub struct CacheMark<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<&'a str>,
}

impl<'a> CacheMark<'a> {
    pub fn new(config: &'a ProviderConfig) -> Self {
        let of_extra_body =
            config.extra_body.get("cache_control").and_then(|mark| mark["ttl"].as_str());
        match (of_extra_body, config.cache_ttl) {
            (None, Some(ttl)) => Self { ttl: Some(ttl.name()) },
            (ttl, _) => Self { ttl },
        }
    }
}
