//! Where an instance's requests go, from a `baseUrl` as people write it.

use std::net::IpAddr;

use reqwest::Url;

use crate::codec::{Dialect, Format};

#[derive(Clone, PartialEq)]
pub struct Address {
    /// Its path is the one that [`Format::path`] goes below.
    base: Url,
}

impl Address {
    pub fn usual(format: Format) -> Option<&'static str> {
        match format {
            Format::Chat => None,
            Format::Responses => Some("https://api.openai.com/v1"),
            Format::Messages => Some("https://api.anthropic.com/v1"),
            Format::Ollama => Some("http://127.0.0.1:11434"),
        }
    }

    /// A scheme may be left out only for this machine, where plain HTTP gives no key away.
    pub fn parse(text: &str, format: Format) -> Option<Self> {
        let text = text.trim();
        let has_scheme = text.contains("://");
        let base = if has_scheme { text.parse() } else { format!("http://{text}").parse() };
        let mut address = Self { base: base.ok()? };
        let path = address.base.path().trim_end_matches('/');
        let path = path.strip_suffix(format.path()).unwrap_or(path).trim_end_matches('/');
        let path = match format {
            Format::Ollama => path.trim_end_matches("/v1").trim_end_matches("/api").to_owned(),
            Format::Messages => format!("{}/v1", path.trim_end_matches("/v1")),
            _ if path.is_empty() => "/v1".to_owned(),
            _ => path.to_owned(),
        };
        address.base.set_path(&path);
        let is_http = matches!(address.base.scheme(), "http" | "https");
        (is_http && (has_scheme || address.is_loopback())).then_some(address)
    }

    pub fn api(&self, path: &str) -> Url {
        self.with_path(self.base.path().trim_end_matches('/'), path)
    }

    /// A path beside `/v1`, where local servers have their own routes.
    pub fn root(&self, path: &str) -> Url {
        self.with_path(self.base.path().trim_end_matches('/').trim_end_matches("/v1"), path)
    }

    fn with_path(&self, parent: &str, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{parent}/{path}"));
        url
    }

    /// Scheme, host and port: what makes two instances share a server.
    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    pub fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    pub fn dialect(&self) -> Dialect {
        Dialect::of_host(self.host())
    }

    /// Whether it is one of the known services. Any other host may be the user's own server.
    pub fn is_hosted(&self) -> bool {
        self.dialect() != Dialect::Common
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.base)
    }

    pub fn base(&self) -> &Url {
        &self.base
    }
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host.rsplit('.').next() == Some("localhost"),
    }
}

/// The parts of a URL that may be credentials.
pub fn url_credentials(url: &Url) -> impl Iterator<Item = String> {
    let password = url.password().map(String::from);
    password.into_iter().chain(url.query_pairs().map(|(_, value)| value.into_owned()))
}

/// A URL without the parts that may be credentials.
pub fn shown(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base_urls_as_people_write_them_lead_to_the_right_route() {
        use crate::codec::Format::*;
        for (format, written, expected) in [
            (Chat, "http://h:1", Some("http://h:1/v1/chat/completions")),
            (Chat, " http://h:1/v1/ ", Some("http://h:1/v1/chat/completions")),
            (Chat, "http://h:1/v1/chat/completions", Some("http://h:1/v1/chat/completions")),
            (Chat, "https://h/v1beta/openai/", Some("https://h/v1beta/openai/chat/completions")),
            (Chat, "https://h/d?version=1", Some("https://h/d/chat/completions?version=1")),
            (Chat, "localhost:1", Some("http://localhost:1/v1/chat/completions")),
            (Chat, "[::1]:1", Some("http://[::1]:1/v1/chat/completions")),
            (Chat, "example.com/v1", None),
            (Chat, "ftp://h", None),
            (Chat, "", None),
            (Responses, "https://h/", Some("https://h/v1/responses")),
            (Messages, "https://h/anthropic", Some("https://h/anthropic/v1/messages")),
            (Messages, "https://h/v1/messages", Some("https://h/v1/messages")),
            (Ollama, "http://h:1/v1", Some("http://h:1/api/chat")),
            (Ollama, "0.0.0.0:1/api/", Some("http://0.0.0.0:1/api/chat")),
        ] {
            let url = Address::parse(written, format).map(|address| address.api(format.path()));
            assert_eq!(url.as_ref().map(Url::as_str), expected, "{written}");
        }
    }
}
