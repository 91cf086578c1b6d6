//! What can go wrong with a server, in words for the user and the model.

use std::error::Error;
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

/// Each text is a clause about the server, such as "it exited with code 1".
#[derive(Clone, Debug)]
pub enum Failure {
    /// It wants a login, or one with more scopes. This holds its `WWW-Authenticate` header.
    Unauthorized(String),
    /// The connection is of no more use.
    Lost(String),
    /// Only this request failed.
    Refused(String),
}

impl Failure {
    pub fn silent(timeout: Duration) -> Self {
        let seconds = timeout.as_secs_f64();
        Self::Refused(format!("it gave no answer within {seconds} s; timeoutMs sets that limit"))
    }

    fn of_transport(error: &DynamicTransportError, challenge: Option<&str>) -> Self {
        use StreamableHttpError::{Client, HttpStatus, UnexpectedServerResponse};
        if let Some(challenge) = challenge {
            return Self::Unauthorized(challenge.into());
        }
        match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            // This is how a 401 without a challenge arrives.
            Some(UnexpectedServerResponse(text)) if text.starts_with("HTTP 401") => {
                Self::Unauthorized(String::new())
            }
            Some(UnexpectedServerResponse(text)) => Self::Lost(format!("it answered {text}")),
            Some(HttpStatus(status)) => Self::Refused(format!("it answered {status}")),
            Some(Client(error)) => Self::Lost(format!("it can't be reached: {}", root(error))),
            _ => Self::Lost(format!("the connection to it failed: {}", error.error)),
        }
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match &error {
            ServiceError::TransportSend(cause) => Self::of_transport(cause, error.auth_challenge()),
            ServiceError::TransportClosed => Self::Lost("it closed the connection".into()),
            ServiceError::McpError(refusal) => refused(refusal),
            ServiceError::ResponseTooLarge { max_line_length } => {
                Self::Refused(format!("its answer is over {} MiB", max_line_length >> 20))
            }
            _ => Self::Refused(format!("its answer can't be used: {error}")),
        }
    }
}

impl From<ClientInitializeError> for Failure {
    fn from(error: ClientInitializeError) -> Self {
        use ClientInitializeError::*;
        match error {
            LegacyFallbackFailed { fallback, .. } => Self::from(*fallback),
            TransportError { error: ref cause, .. } => {
                Self::of_transport(cause, error.auth_challenge())
            }
            ConnectionClosed(_) => Self::Lost("it closed the connection".into()),
            JsonRpcError(refusal) => refused(&refusal),
            NoCompatibleProtocolVersion { server_supported, .. } => {
                let revisions: Vec<_> = server_supported.iter().map(ToString::to_string).collect();
                let revisions = revisions.join(", ");
                Self::Refused(format!("it speaks no known revision of MCP, only [{revisions}]"))
            }
            _ => Self::Refused(format!("its greeting can't be used: {error}")),
        }
    }
}

fn refused(refusal: &rmcp::ErrorData) -> Failure {
    let details = refusal.data.as_ref().map(|data| format!(" {data}")).unwrap_or_default();
    let (code, message) = (refusal.code.0, &refusal.message);
    Failure::Refused(format!("it answered with the error {code}: {message}{details}"))
}

/// The outer errors say little, and quote the URL.
fn root(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root)
}
