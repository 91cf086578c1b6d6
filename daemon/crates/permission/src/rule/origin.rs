//! The pattern of a rule for the web tools.

use std::str::FromStr;

use anyhow::{bail, ensure};
use reqwest::Url;

use crate::network::Endpoint;

/// A scheme, a host and a port.
#[derive(Clone, Debug)]
pub struct OriginPattern(Url);

impl OriginPattern {
    pub fn matches(&self, url: &Url) -> bool {
        self.0.scheme() == url.scheme() && self.matches_site(url)
    }

    /// Matches whatever the scheme, so that a deny rule for `https` also stops `http`.
    pub fn matches_site(&self, url: &Url) -> bool {
        host(&self.0) == host(url) && self.0.port() == url.port()
    }

    /// Does for a connection what [`Self::matches_site`] does for a request.
    pub fn matches_endpoint(&self, endpoint: &Endpoint) -> bool {
        let Some(own) = Endpoint::of_url(&self.0) else { return false };
        own == *endpoint
            || (own.host == endpoint.host && own.has_web_port() && endpoint.has_web_port())
    }
}

/// A dot at the end leads to the same host.
fn host(url: &Url) -> Option<&str> {
    url.host_str().map(|host| host.trim_end_matches('.'))
}

impl FromStr for OriginPattern {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let url = match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ => bail!("its pattern is not an origin such as https://docs.rs"),
        };
        let origin = url.origin().ascii_serialization();
        ensure!(!origin.contains('*'), "an origin has no wildcard");
        ensure!(url.as_str() == format!("{origin}/"), "it can only name a whole origin, {origin}");
        Ok(Self(url))
    }
}
