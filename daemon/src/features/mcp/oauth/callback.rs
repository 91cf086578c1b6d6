//! Receives the browser's OAuth redirect on a loopback port, which is open for one login.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

const MAX_REQUEST_BYTES: u64 = 64 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Callback {
    pub url: String,
    listener: TcpListener,
}

/// A browser's request, yet to be answered.
pub struct BrowserRequest {
    pub url: Url,
    stream: TcpStream,
}

impl Callback {
    /// Listens on `port`, or else on a free one.
    pub async fn listen(port: Option<u16>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).await;
        let listener = listener.context("can't listen for the browser; see oauth.callbackPort")?;
        Ok(Self { url: format!("http://{}/callback", listener.local_addr()?), listener })
    }

    /// Waits for the request that has this `state`. No other request can end the login.
    pub async fn request_with(&self, state: &str) -> Result<BrowserRequest> {
        // Browsers open connections that they never use, so these are read side by side.
        let mut reading = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    reading.spawn(timeout(REQUEST_TIMEOUT, BrowserRequest::read(accepted?.0)));
                }
                Some(read) = reading.join_next() => match read {
                    Ok(Ok(Some(request))) if parameter(&request.url, "state").as_deref() == Some(state) => {
                        return Ok(request);
                    }
                    Ok(Ok(Some(stray))) => stray.answer("404 Not Found", "No such login.").await,
                    _ => {}
                },
            }
        }
    }
}

impl BrowserRequest {
    async fn read(mut stream: TcpStream) -> Option<Self> {
        let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
        let request_line = lines.next_line().await.ok()??;
        // Closing with the headers unread would reset the connection, and lose the answer.
        while !lines.next_line().await.ok()??.is_empty() {}
        let target = request_line.split(' ').nth(1)?;
        let base = Url::parse("http://localhost").ok()?;
        let url = base.join(target).ok()?;
        Some(Self { url, stream })
    }

    pub async fn answer(mut self, status: &str, text: &str) {
        let length = text.len() + 1;
        let response = format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\n\
             Connection: close\r\n\r\n{text}\n"
        );
        // The login stands even if the page was closed.
        _ = self.stream.write_all(response.as_bytes()).await;
    }
}

pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
