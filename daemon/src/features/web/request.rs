//! What a web call sends, and what becomes of it at a redirect.

use bytes::Bytes;
use cxagent_core::tool::Arguments;
use cxagent_permission::Access;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode, Url};
use serde::de::IgnoredAny;

use super::address;

const MAX_URL: usize = 8192;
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
    pub fn new(arguments: &Arguments) -> Result<Self, String> {
        let url = typed_url(arguments.text("url"))?;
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
        Ok(Self { method, url, headers, body: body.to_owned().into(), read_only: false })
    }

    pub fn access(&self) -> Access {
        Access::Web { url: self.url.clone(), read_only: self.read_only }
    }

    /// Some sites answer in Markdown when asked to.
    pub fn page(arguments: &Arguments) -> Result<Self, String> {
        let mut request = Self::new(arguments)?;
        let wanted = HeaderValue::from_static("text/markdown, text/html;q=0.9, */*;q=0.8");
        request.headers.insert(header::ACCEPT, wanted);
        request.read_only = true;
        Ok(request)
    }

    /// The request that a redirect asks for, by the rules of browsers.
    pub fn redirected(mut self, status: StatusCode, location: &str) -> Result<Self, String> {
        let url = self.url.join(location).map_err(|error| format!("It is not a URL: {error}."))?;
        let url = checked(url)?;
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
            let kept = [header::ACCEPT, header::CONTENT_TYPE].into_iter();
            let kept = kept.filter_map(|name| Some((name.clone(), self.headers.remove(name)?)));
            self.headers = kept.collect();
        }
        Ok(Self { url, ..self })
    }
}

/// Without a scheme, an address means plain HTTP and a name means HTTPS.
fn typed_url(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let parse = |text: &str| {
        let advice = "Write it like https://example.com/page";
        Url::parse(text).map_err(|error| format!("`url` is not a URL: {error}. {advice}"))
    };
    if text.contains("://") || text.starts_with('/') {
        return checked(parse(text)?);
    }
    let plain = parse(&format!("http://{text}"))?;
    let is_address = address::named_by(&plain).is_some();
    checked(if is_address { plain } else { parse(&format!("https://{text}"))? })
}

fn checked(url: Url) -> Result<Url, String> {
    if !matches!(url.scheme(), "http" | "https") {
        return Err("Only http and https URLs can be used.".into());
    }
    // A person could take the part before `@` for the host.
    if !url.username().is_empty() || url.password().is_some() {
        return Err("A URL can't hold a user name or a password.".into());
    }
    if url.as_str().len() > MAX_URL {
        return Err(format!("A URL has at most {MAX_URL} bytes."));
    }
    Ok(url)
}

fn headers(arguments: &Arguments) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for (name, value) in arguments.table("headers") {
        let (Ok(parsed), Ok(value)) = (name.trim().parse::<HeaderName>(), value.trim().parse())
        else {
            return Err(format!(
                "The header {:?} is not valid. A name is one word, and a value is one line.",
                &name[..name.floor_char_boundary(60)]
            ));
        };
        if headers.len() == MAX_HEADERS {
            return Err(format!("A request has at most {MAX_HEADERS} headers."));
        }
        headers.append(parsed, value);
    }
    // These describe the bytes on the wire, which are ours to count and to read.
    for name in [header::ACCEPT_ENCODING, header::CONTENT_LENGTH, header::TRANSFER_ENCODING] {
        headers.remove(name);
    }
    Ok(headers)
}
