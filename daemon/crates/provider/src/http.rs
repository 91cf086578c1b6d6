//! HTTP clients, and responses that are read with bounds on silence and size.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url, header, redirect};
use tokio::time::timeout;

use crate::address;
use crate::error::fault::Fault;
use crate::error::response::ErrorResponse;
use crate::network::Network;

/// llama.cpp closes a connection after five idle seconds, and a request must not race with that.
const LOOPBACK_KEEP_ALIVE: Duration = Duration::from_secs(4);
const MAX_REDIRECTS: usize = 3;
const MAX_ERROR_BYTES: usize = 64 << 10;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(3);
/// Each of the daemon's clients can name its own proxy, so only this many HTTP clients are cached.
const MAX_CLIENTS: usize = 16;

/// One client for each route, built on first use.
#[derive(Default)]
pub struct Clients(Mutex<VecDeque<(Route, Client)>>);

/// What decides how an HTTP client is built.
#[derive(PartialEq)]
struct Route {
    is_loopback: bool,
    uses_tls: bool,
    network: Network,
}

impl Clients {
    /// Returns a client that can reach `url`.
    pub fn reaching(&self, url: &Url, network: &Network) -> anyhow::Result<Client> {
        let route = Route {
            is_loopback: address::is_loopback(url),
            uses_tls: url.scheme() == "https",
            network: network.clone().towards(url),
        };
        let mut clients = self.0.lock();
        if let Some((_, client)) = clients.iter().find(|(known, _)| *known == route) {
            return Ok(client.clone());
        }
        let mut builder = route.network.client_builder(route.uses_tls)?;
        builder = builder.redirect(redirect::Policy::custom(follow_on_the_same_server));
        if route.is_loopback {
            builder = builder.pool_idle_timeout(LOOPBACK_KEEP_ALIVE);
        }
        let client = builder.build()?;
        clients.truncate(MAX_CLIENTS - 1);
        clients.push_front((route, client.clone()));
        Ok(client)
    }
}

/// Follows a redirect only on the same server, so that keys and conversations go only where the
/// config says. Redirects other than 307 and 308 would drop the body.
fn follow_on_the_same_server(attempt: redirect::Attempt) -> redirect::Action {
    let keeps_body =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_body && stays && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

/// Sends a request. Any status other than success is a fault.
pub async fn send(request: RequestBuilder, silence: Duration) -> Result<Response, Fault> {
    let sent = timeout(silence, request.send()).await.map_err(|_| Fault::Silent(silence))?;
    let mut response = sent?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    if status.is_redirection()
        && let Some(location) = response.headers().get(header::LOCATION)
        && let Ok(location) = location.to_str()
        && let Ok(target) = response.url().join(location)
    {
        return Err(Fault::Redirected(address::without_credentials(&target)));
    }
    // The status stands even if the body that explains it is cut, slow or endless.
    let mut body = Vec::new();
    timeout(ERROR_BODY_TIMEOUT, read_up_to(MAX_ERROR_BYTES, &mut response, &mut body)).await.ok();
    let body = String::from_utf8_lossy(&body).into_owned();
    Err(Fault::Reported(ErrorResponse::new(status.as_u16(), response.headers(), body)))
}

/// Appends a response to `body` until it ends, or until `body` has at least `limit` bytes.
pub async fn read_up_to(
    limit: usize,
    response: &mut Response,
    body: &mut Vec<u8>,
) -> reqwest::Result<()> {
    while body.len() < limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(())
}
