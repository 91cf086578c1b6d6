//! Serves one request to the proxy: a `CONNECT` for a tunnel, or a plain HTTP request.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use cxagent_permission::Endpoint;
use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri, Version};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, copy_bidirectional};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::dial::Route;

/// These headers are about one connection, and are not passed on.
const HOP_HEADERS: [&str; 7] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "upgrade",
];

pub type Reply = Response<Either<Incoming, Full<Bytes>>>;

/// One connection of a command to the proxy.
#[derive(Clone)]
pub struct Client {
    /// The connection counts toward the limit for as long as any work goes on for it.
    pub permit: Arc<OwnedSemaphorePermit>,
    pub ended: CancellationToken,
}

impl Client {
    /// Does work for this connection until the command ends. A broken connection is its own report.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) {
        let Self { permit, ended } = self.clone();
        tokio::spawn(async move {
            ended.run_until_cancelled(work).await;
            drop(permit);
        });
    }
}

pub fn endpoint_of<Body>(request: &Request<Body>) -> Result<Endpoint> {
    let uri = request.uri();
    let host = uri.host().unwrap_or_default();
    let has_port = uri.authority().is_some_and(|authority| !authority.as_str().ends_with(host));
    let port = match (request.method(), uri.scheme_str()) {
        // The session's own proxy would answer this with the request, and so with its password.
        (&Method::TRACE, _) => bail!("TRACE is not passed on"),
        (&Method::CONNECT, None) => uri.port_u16().context("CONNECT needs a host and a port")?,
        (_, Some("http")) if has_port => uri.port_u16().context("its port is out of range")?,
        (_, Some("http")) => 80,
        _ => bail!("it takes an http:// URL, and CONNECT for all else"),
    };
    Ok(Endpoint { host: host.parse()?, port })
}

pub fn text_reply(status: StatusCode, text: &str) -> Reply {
    let mut reply = Response::new(Either::Right(format!("{text}\n").into()));
    *reply.status_mut() = status;
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    reply
}

pub async fn tunnel(
    request: Request<Incoming>,
    endpoint: &Endpoint,
    route: Route,
    client: &Client,
) -> Result<Reply> {
    let upgrade = hyper::upgrade::on(request);
    match route.upstream {
        Some(upstream) => {
            let server = upstream.tunnel(route.stream, endpoint).await?;
            client.spawn(relay(upgrade, TokioIo::new(server)));
        }
        None => client.spawn(relay(upgrade, route.stream)),
    }
    Ok(Response::new(Either::Right(Full::default())))
}

async fn relay(client: OnUpgrade, mut server: impl AsyncRead + AsyncWrite + Unpin) -> Result<()> {
    copy_bidirectional(&mut TokioIo::new(client.await?), &mut server).await?;
    Ok(())
}

/// Sends a plain request on. Each has a connection of its own, as the next may be for another host.
pub async fn pass_on(
    mut request: Request<Incoming>,
    endpoint: &Endpoint,
    route: Route,
    client: &Client,
) -> Result<Reply> {
    // Both are written anew, so that the server reads the very host that was judged.
    let host = if endpoint.port == 80 { endpoint.host.to_string() } else { endpoint.to_string() };
    let mut target = request.uri().path().to_owned();
    if let Some(query) = request.uri().query() {
        target = format!("{target}?{query}");
    }
    remove_hop_headers(request.headers_mut());
    request.headers_mut().insert(header::HOST, host.parse()?);
    if let Some(upstream) = &route.upstream {
        target = format!("http://{host}{target}");
        if let Some(login) = &upstream.login {
            request.headers_mut().insert(header::PROXY_AUTHORIZATION, login.clone());
        }
    }
    *request.uri_mut() = target.parse::<Uri>()?;
    *request.version_mut() = Version::HTTP_11;

    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .preserve_header_case(true)
        .handshake(TokioIo::new(route.stream))
        .await?;
    client.spawn(connection);
    let mut response = sender.send_request(request).await?;
    // A proxy's error page may quote the request, and with it the password.
    let status = response.status();
    let is_proxys_page = status == StatusCode::PROXY_AUTHENTICATION_REQUIRED
        || response.headers().contains_key("x-squid-error");
    if route.upstream.is_some() && is_proxys_page {
        bail!("the session's proxy answered {status}");
    }
    remove_hop_headers(response.headers_mut());
    *response.version_mut() = Version::HTTP_11;
    Ok(response.map(Either::Left))
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    let mut listed: Vec<HeaderName> = Vec::new();
    for value in headers.get_all(header::CONNECTION) {
        let names = value.to_str().unwrap_or_default().split(',');
        listed.extend(names.filter_map(|name| name.trim().parse::<HeaderName>().ok()));
    }
    for name in listed.iter().map(HeaderName::as_str).chain(HOP_HEADERS) {
        headers.remove(name);
    }
}
