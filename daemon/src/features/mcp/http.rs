//! `rmcp`'s HTTP client, with metered streams, and made to cope with errors that name no request.
//!
//! Servers built on the official examples answer so when they no longer know a session, as after a
//! restart. Left alone, every later call would wait in vain for its own answer.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use tokio_util::sync::CancellationToken;

use super::meter::Meter;
use super::unicode;

type Headers = HashMap<HeaderName, HeaderValue>;
type Result<T> = std::result::Result<T, StreamableHttpError<reqwest::Error>>;

#[derive(Clone)]
pub struct Http {
    pub client: reqwest::Client,
    pub meter: Meter,
    /// Without this, `rmcp` would read on for ever in a handshake that has been given up.
    pub closing: CancellationToken,
}

impl Http {
    fn metered(&self, events: BoxedSseResponse) -> BoxedSseResponse {
        let meter = self.meter.clone();
        events
            .inspect_ok(move |event| meter.count(event.data.as_ref().map_or(0, String::len), 1))
            .map_ok(|mut event| {
                if let Some(data) = &mut event.data {
                    unicode::repair_surrogates(data);
                }
                event
            })
            .take_until(self.closing.clone().cancelled_owned())
            .boxed()
    }
}

impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse> {
        let id = match &message {
            JsonRpcMessage::Request(request) => Some(request.id.clone()),
            _ => None,
        };
        let has_session = session.is_some();
        let posting = self.client.post_message(uri, message, session, token, headers);
        let posted = self.closing.run_until_cancelled(posting).await;
        let mut response = posted.ok_or(StreamableHttpError::TransportChannelClosed)??;
        if let StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), _) = &mut response
            && id.is_some()
            && refusal.id != id
        {
            // The server has not read the request, so `rmcp` can send it again in a new session.
            if has_session && refusal.error.message.to_lowercase().contains("session") {
                return Err(StreamableHttpError::SessionExpired);
            }
            refusal.id = id;
        }
        Ok(match response {
            StreamableHttpPostResponse::Sse(events, session) => {
                StreamableHttpPostResponse::Sse(self.metered(events), session)
            }
            whole => whole,
        })
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<()> {
        self.client.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse> {
        Ok(self.metered(self.client.get_stream(uri, session, last_event, token, headers).await?))
    }
}
