//! Sends a request and follows its redirects, within bounds on time and size.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use cxagent_core::tool::ToolError;
use cxagent_os::Env;
use cxagent_permission::{Access, Endpoint, Grant};
use cxagent_provider::Network;
use reqwest::header::{self, HeaderMap};
use reqwest::{Client, Response, StatusCode, Url, redirect};
use tokio::time::{Instant, timeout_at};

use super::address;
use super::request::Request;
use crate::features::network::{Dialer, Passage};

/// This limit is for a call with all its redirects. A wait for approval doesn't count.
const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 5 * 1024 * 1024;
const MAX_REDIRECTS: usize = 10;

pub struct Reply {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// A note that says why the body is not whole, if it is not.
    pub shortfall: Option<String>,
}

/// `authorize` decides on each redirect to another origin, which it is given with a summary.
/// With a `dialer`, a URL for the loopback means the session's own.
pub async fn send<Decision>(
    mut request: Request,
    env: &Env,
    dialer: Option<&Dialer>,
    authorize: impl Fn(Access, String) -> Decision,
) -> Result<Reply, ToolError>
where
    Decision: Future<Output = Result<Grant, ToolError>>,
{
    let mut approved = vec![request.url.origin()];
    let mut deadline = Instant::now() + TIME_LIMIT;
    for _ in 0..=MAX_REDIRECTS {
        let passage = passage_to(&request.url, dialer).await?;
        let sending = send_once(&request, env, passage.as_ref(), resolve);
        let Ok(response) = timeout_at(deadline, sending).await else {
            let origin = origin(&request.url);
            return Err(format!("{origin} did not answer within {TIME_LIMIT:?}.").into());
        };
        let response = response?;
        let Some(location) = redirect_location(&response) else {
            return Ok(read(request.url, response, deadline).await);
        };
        let unfollowed = |reason: ToolError| {
            format!("The redirect to {location:.300} was not followed. {reason}")
        };
        request = request.redirected(response.status(), &location).map_err(unfollowed)?;
        drop(response);
        if !approved.contains(&request.url.origin()) {
            let asked = Instant::now();
            let summary = format!("Follow a redirect: {} {}", request.method, request.url);
            let grant = authorize(request.access(), summary).await.map_err(unfollowed)?;
            // The gate and this call must mean the same loopback.
            if grant.is_contained != dialer.is_some() {
                return Err(unfollowed("The edit mode has changed. Try again.".into()).into());
            }
            deadline += asked.elapsed();
            approved.push(request.url.origin());
        }
    }
    Err(format!("Gave up after {MAX_REDIRECTS} redirects, at {:.300}", request.url.as_str()).into())
}

async fn passage_to(url: &Url, dialer: Option<&Dialer>) -> Result<Option<Passage>, ToolError> {
    let (Some(dialer), Some(endpoint)) = (dialer, Endpoint::of_url(url)) else { return Ok(None) };
    let Some(addresses) = endpoint.host.loopback() else { return Ok(None) };
    let stream =
        dialer.dial_loopback(&endpoint, &addresses).await.map_err(|error| error.to_string())?;
    let passage = Passage::to(stream)
        .map_err(|error| format!("The request to {} failed: {error}.", origin(url)))?;
    Ok(Some(passage))
}

/// A name is resolved once, so the connection goes to the very addresses that were judged.
pub async fn send_once(
    request: &Request,
    env: &Env,
    passage: Option<&Passage>,
    resolve: impl AsyncFnOnce(&str) -> io::Result<Vec<IpAddr>>,
) -> Result<Response, ToolError> {
    let Request { method, url, headers, body, .. } = request.clone();
    let host = url.host_str().unwrap_or_default();
    let (addresses, lookup_error) = match address::named_by(&url) {
        Some(addresses) => (addresses, None),
        None => match resolve(host).await {
            Ok(addresses) => {
                address::check_resolved(host, &addresses)?;
                (addresses, None)
            }
            // A proxy may know a name that this machine doesn't.
            Err(error) => (Vec::new(), Some(error)),
        },
    };
    let network = Network::of(env);
    let has_proxy = network.has_proxy_for(&url);
    let client = client(&url, &addresses, network, passage)
        .map_err(|error| format!("The request to {} failed: {error:#}.", origin(&url)))?;
    let sending = client.request(method, url.clone()).headers(headers).body(body).send();
    sending.await.map_err(|error| match lookup_error {
        Some(cause) if error.is_connect() && !has_proxy => {
            format!("Cannot find the host {host}: {cause}.").into()
        }
        _ => format!("The request to {} failed: {}.", origin(&url), causes(error)).into(),
    })
}

async fn resolve(name: &str) -> io::Result<Vec<IpAddr>> {
    Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
}

fn client(
    url: &Url,
    addresses: &[IpAddr],
    mut network: Network,
    passage: Option<&Passage>,
) -> anyhow::Result<Client> {
    if addresses.iter().any(|address| address::is_private(*address)) {
        network = network.without_proxy();
    }
    let pinned: Vec<_> = addresses.iter().map(|address| SocketAddr::new(*address, 0)).collect();
    let mut builder = network
        .client_builder(url.scheme() == "https")?
        .redirect(redirect::Policy::none())
        .resolve_to_addrs(url.host_str().unwrap_or_default(), &pinned);
    if let Some(passage) = passage {
        builder = builder.unix_socket(passage.socket.clone());
    }
    Ok(builder.build()?)
}

fn redirect_location(response: &Response) -> Option<String> {
    if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
        return None;
    }
    let location = response.headers().get(header::LOCATION)?;
    Some(String::from_utf8_lossy(location.as_bytes()).into())
}

/// Reads the body, and keeps what arrives even if the rest doesn't.
async fn read(url: Url, mut response: Response, deadline: Instant) -> Reply {
    let mut body = Vec::new();
    let reading = cxagent_provider::read_up_to(MAX_BODY_BYTES + 1, &mut response, &mut body);
    let shortfall = match timeout_at(deadline, reading).await {
        Err(_) => Some(format!("[The body had not ended after {TIME_LIMIT:?}.]")),
        Ok(Err(error)) => Some(format!("[The body broke off: {}.]", causes(error))),
        Ok(Ok(())) if body.len() > MAX_BODY_BYTES => {
            Some("[Only the first 5 MiB were read.]".into())
        }
        Ok(Ok(())) => None,
    };
    body.truncate(MAX_BODY_BYTES);
    let headers = std::mem::take(response.headers_mut());
    Reply { url, status: response.status(), headers, body, shortfall }
}

fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// Gives the error with its causes, since the library's own message names none.
fn causes(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::from(error.without_url()))
}
