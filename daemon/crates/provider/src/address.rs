//! Where an instance's requests go, from a `baseUrl` as people write it.

use url::{Host, Url};

use crate::cloud::Cloud;
use crate::codec::Format;
use crate::wire::format::{api_url, root_url};

/// A base URL, below which the routes of a wire format lie.
#[derive(Clone, PartialEq)]
pub struct Address {
    base: Url,
}

impl Address {
    /// Reads a `baseUrl`. The scheme may be left out only for this machine, where plain HTTP gives
    /// no key away.
    pub fn parse(text: &str, format: Format) -> Option<Self> {
        let text = text.trim();
        let has_scheme = text.contains("://");
        let parsed = if has_scheme { text.parse() } else { format!("http://{text}").parse() };
        let mut base: Url = parsed.ok()?;
        if !matches!(base.scheme(), "http" | "https") {
            return None;
        }
        if !has_scheme && !is_loopback(&base) {
            return None;
        }
        // People often paste the whole URL of a chat request.
        let path = base.path().trim_end_matches('/');
        let path = path.strip_suffix(format.wire().route()).unwrap_or(path).trim_end_matches('/');
        let path = cloud_path(&base, path, format).unwrap_or_else(|| format.wire().base_path(path));
        base.set_path(&path);
        Some(Self { base })
    }

    /// The URL of a chat request.
    pub fn chat(&self, format: Format, model: &str) -> Url {
        if format == Format::Messages && Cloud::of(self.host()) == Some(Cloud::Vertex) {
            return self.api(&format!("models/{model}:streamRawPredict"));
        }
        format.wire().url(&self.base, model)
    }

    /// The URL of a route below the base URL.
    pub fn api(&self, route: &str) -> Url {
        api_url(&self.base, route)
    }

    /// The URL of a route beside `/v1`.
    pub fn root(&self, route: &str) -> Url {
        root_url(&self.base, route)
    }

    /// The scheme, host and port. Instances with the same origin share a server.
    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    pub fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    pub fn base(&self) -> &Url {
        &self.base
    }
}

/// The path below which a cloud serves a format, where the one that was `written` stops short of it.
fn cloud_path(base: &Url, written: &str, format: Format) -> Option<String> {
    match (Cloud::of(base.host_str()?)?, format, written) {
        (Cloud::Azure | Cloud::Bedrock, Format::Messages, "") => Some("/anthropic/v1".into()),
        (Cloud::Azure | Cloud::Bedrock, _, "") => Some("/openai/v1".into()),
        // With an `api-version` in the query, this is Azure's older API.
        (Cloud::Azure, _, "/openai") if base.query().is_none() => Some("/openai/v1".into()),
        (Cloud::Azure | Cloud::Bedrock, ..) => None,
        (Cloud::Vertex, ..) => {
            let ends_with_location = written.rsplit('/').nth(1) == Some("locations");
            let rest = match format {
                _ if !ends_with_location => "",
                Format::Gemini => "/publishers/google",
                Format::Messages => "/publishers/anthropic",
                _ => "/endpoints/openapi",
            };
            Some(format!("{written}{rest}"))
        }
    }
}

/// Whether a URL leads to this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => {
            address.to_canonical().is_loopback() || address.is_unspecified()
        }
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        None => false,
    }
}

/// The parts of a URL that may be credentials.
pub fn url_credentials(url: &Url) -> impl Iterator<Item = String> {
    let mut credentials = Vec::new();
    if let Some(password) = url.password() {
        credentials.push(password.to_owned());
    }
    for (_, value) in url.query_pairs() {
        credentials.push(value.into_owned());
    }
    credentials.into_iter()
}

/// A URL without the parts that may be credentials.
pub fn without_credentials(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_loopback() {
        for (host, expected) in [
            ("localhost", true),
            ("app.localhost", true),
            ("127.0.0.2", true),
            ("0.0.0.0", true),
            ("[::1]", true),
            ("[::]", true),
            ("[::ffff:127.0.0.1]", true),
            ("notlocalhost", false),
            ("localhost.example", false),
            ("192.0.2.1", false),
            ("[2001:db8::1]", false),
        ] {
            let url = format!("http://{host}:1/").parse().unwrap();
            assert_eq!(is_loopback(&url), expected, "{host}");
        }
    }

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
            (Gemini, "https://h", Some("https://h/v1beta/models/m:streamGenerateContent?alt=sse")),
            (
                Gemini,
                "https://h/v1beta/openai/",
                Some("https://h/v1beta/models/m:streamGenerateContent?alt=sse"),
            ),
            (
                Chat,
                "https://a.openai.azure.com/",
                Some("https://a.openai.azure.com/openai/v1/chat/completions"),
            ),
            (
                Responses,
                "https://a.openai.azure.com/openai/responses?api-version=1",
                Some("https://a.openai.azure.com/openai/responses?api-version=1"),
            ),
            (Ollama, "http://h:1/v1", Some("http://h:1/api/chat")),
            (Ollama, "0.0.0.0:1/api/", Some("http://0.0.0.0:1/api/chat")),
        ] {
            let url = Address::parse(written, format).map(|address| address.chat(format, "m"));
            assert_eq!(url.as_ref().map(Url::as_str), expected, "{written}");
        }
    }
}
