//! Receives the browser's OAuth redirect on a loopback port, which is open for one login.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Result, anyhow};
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
struct BrowserRequest {
    url: Url,
    stream: TcpStream,
}

impl Callback {
    /// Listens on `port`, or on a free one if that is 0.
    pub async fn listen(port: u16, path: &str) -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        Ok(Self { url: format!("http://{}{path}", listener.local_addr()?), listener })
    }

    /// Waits for the browser, hands its code and its address to `exchange`, and shows it the outcome.
    pub async fn receive<Exchange: Future<Output = Result<()>>>(
        &self,
        state: &str,
        exchange: impl FnOnce(String, Url) -> Exchange,
    ) -> Result<()> {
        let request = self.request_with(state).await?;
        let outcome = match parameter(&request.url, "code") {
            Some(code) => exchange(code, request.url.clone()).await,
            None => Err(refusal_in(&request.url)),
        };
        let page = match outcome {
            Ok(()) => "cxagent is logged in. You can close this page.",
            Err(_) => "The login failed. cxagent shows why.",
        };
        request.answer("200 OK", page).await;
        outcome
    }

    /// Waits for the request that has this `state`. No other request can end the login.
    async fn request_with(&self, state: &str) -> Result<BrowserRequest> {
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

    async fn answer(mut self, status: &str, text: &str) {
        let length = text.len() + 1;
        let response = format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\n\
             Connection: close\r\n\r\n{text}\n"
        );
        // The login stands even if the page was closed.
        _ = self.stream.write_all(response.as_bytes()).await;
    }
}

fn refusal_in(redirect: &Url) -> anyhow::Error {
    let said = ["error", "error_description"].map(|name| parameter(redirect, name));
    let said: Vec<_> = said.into_iter().flatten().collect();
    anyhow!("the server answered {}", said.join(": "))
}

pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
