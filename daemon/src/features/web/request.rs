//! What a web call sends, and what becomes of it at a redirect.

use bytes::Bytes;
use cxagent_core::tool::{Arguments, ToolError};
use cxagent_permission::Access;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode, Url};
use serde::de::IgnoredAny;

use super::address;

const MAX_URL_BYTES: usize = 8192;
const MAX_HEADERS: usize = 100;

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Whether the request only fetches a page.
    read_only: bool,
}

impl Request {
    pub fn new(arguments: &Arguments) -> Result<Self, ToolError> {
        let url = parse_url(arguments.text("url"))?;
        let method = match arguments.text("method").trim().to_uppercase().as_str() {
            "" => Method::GET,
            name @ ("GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE" | "OPTIONS") => {
                name.parse().unwrap_or_default()
            }
            _ => {
                return Err(
                    "`method` must be GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS.".into()
                );
            }
        };
        let mut headers = headers(arguments)?;
        let body = arguments.text("body");
        if serde_json::from_str::<IgnoredAny>(body).is_ok() {
            let json = HeaderValue::from_static("application/json");
            headers.entry(header::CONTENT_TYPE).or_insert(json);
        }
        // Another header, such as `X-HTTP-Method-Override`, could make it more than a fetch.
        let read_only = matches!(method, Method::GET | Method::HEAD)
            && body.is_empty()
            && headers.keys().all(|name| name == header::ACCEPT);
        Ok(Self { method, url, headers, body: body.to_owned().into(), read_only })
    }

    pub fn access(&self) -> Access {
        Access::Web { url: self.url.clone(), read_only: self.read_only }
    }

    /// Builds the request for a page. It asks for Markdown, in which some sites can answer.
    pub fn page(arguments: &Arguments) -> Result<Self, ToolError> {
        let mut request = Self::new(arguments)?;
        let wanted = HeaderValue::from_static("text/markdown, text/html;q=0.9, */*;q=0.8");
        request.headers.insert(header::ACCEPT, wanted);
        Ok(request)
    }

    /// Gives the request that a redirect asks for, by the rules of browsers.
    pub fn redirected(mut self, status: StatusCode, location: &str) -> Result<Self, ToolError> {
        let url = self.url.join(location).map_err(|error| format!("It is not a URL: {error}."))?;
        let url = require_usable(url)?;
        let becomes_get = match status {
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            _ => false,
        };
        if becomes_get {
            self.method = Method::GET;
            self.body = Bytes::new();
            self.headers.remove(header::CONTENT_TYPE);
        }
        if url.origin() != self.url.origin() {
            // Any other header may hold a key that was meant for the first origin.
            let mut kept = HeaderMap::new();
            for name in [header::ACCEPT, header::CONTENT_TYPE] {
                if let Some(value) = self.headers.remove(&name) {
                    kept.insert(name, value);
                }
            }
            self.headers = kept;
        }
        Ok(Self { url, ..self })
    }
}

/// Parses a URL as people type it. Without a scheme,
/// an address means plain HTTP and a name means HTTPS.
fn parse_url(text: &str) -> Result<Url, ToolError> {
    let text = text.trim();
    let parse = |text: &str| {
        let advice = "Write it like https://example.com/page";
        Url::parse(text).map_err(|error| format!("`url` is not a URL: {error}. {advice}"))
    };
    if text.contains("://") || text.starts_with('/') {
        return require_usable(parse(text)?);
    }
    let plain = parse(&format!("http://{text}"))?;
    if address::named_by(&plain).is_some() {
        return require_usable(plain);
    }
    require_usable(parse(&format!("https://{text}"))?)
}

fn require_usable(url: Url) -> Result<Url, ToolError> {
    if !matches!(url.scheme(), "http" | "https") {
        return Err("Only http and https URLs can be used.".into());
    }
    // A person could take the part before `@` for the host.
    if !url.username().is_empty() || url.password().is_some() {
        return Err("A URL can't hold a user name or a password.".into());
    }
    if url.as_str().len() > MAX_URL_BYTES {
        return Err(format!("A URL has at most {MAX_URL_BYTES} bytes.").into());
    }
    Ok(url)
}

fn headers(arguments: &Arguments) -> Result<HeaderMap, ToolError> {
    let mut headers = HeaderMap::new();
    for (name, value) in arguments.table("headers") {
        let (Ok(parsed), Ok(value)) = (name.trim().parse::<HeaderName>(), value.trim().parse())
        else {
            return Err(format!(
                "The header {:?} is not valid. A name is one word, and a value is one line.",
                &name[..name.floor_char_boundary(60)]
            )
            .into());
        };
        if headers.len() == MAX_HEADERS {
            return Err(format!("A request has at most {MAX_HEADERS} headers.").into());
        }
        headers.append(parsed, value);
    }
    // These describe the bytes on the wire, which are ours to count and to read.
    for name in [header::ACCEPT_ENCODING, header::CONTENT_LENGTH, header::TRANSFER_ENCODING] {
        headers.remove(name);
    }
    Ok(headers)
}
