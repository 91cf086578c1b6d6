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
    /// The server wants a login, or one with more scopes. This holds its `WWW-Authenticate` header.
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
        use StreamableHttpError::*;
        if let Some(challenge) = challenge {
            return Self::Unauthorized(challenge.into());
        }
        match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(UnexpectedServerResponse(text)) => Self::of_response(text),
            Some(UnexpectedContentType(kind)) => {
                let kind = kind.as_deref().unwrap_or("content of no type");
                Self::Lost(format!("it answered with {kind}, not with MCP; check its url"))
            }
            Some(ResponseBodyTooLarge { max_size }) => too_large(*max_size),
            Some(HttpStatus(status)) => Self::Refused(format!("it answered {status}")),
            Some(Client(error)) => {
                Self::Lost(format!("it can't be reached: {}", root_cause(error)))
            }
            _ => Self::Lost(format!("the connection to it failed: {}", error.error)),
        }
    }

    /// `rmcp` gives a status only as text: `HTTP 404 Not Found: ` and the body.
    fn of_response(text: &str) -> Self {
        let parts = text.strip_prefix("HTTP ").and_then(|rest| rest.split_once(':'));
        let Some((status, body)) = parts else {
            return Self::Lost(format!("its answer can't be used: {text}"));
        };
        let reason = match status.get(..3).and_then(|code| code.parse().ok()) {
            Some(401) => return Self::Unauthorized(String::new()),
            Some(300..=399) => {
                format!("it answered HTTP {status}; give its new address as its url")
            }
            Some(404 | 405) => format!(
                "it answered HTTP {status}; its url must be for streamable HTTP, as in /mcp, \
                 not for the older /sse"
            ),
            _ => format!("it answered HTTP {status}:{body:.300}"),
        };
        Self::Lost(reason)
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match &error {
            ServiceError::TransportSend(cause) => Self::of_transport(cause, error.auth_challenge()),
            ServiceError::TransportClosed => Self::Lost("it closed the connection".into()),
            // `rmcp` itself says this, when a call's result asks for input.
            ServiceError::McpError(refusal)
                if refusal.message.starts_with("client does not support elicitation") =>
            {
                Self::Refused("it has a question for the user, which cxagent can't pass on".into())
            }
            ServiceError::McpError(refusal) => refused(refusal),
            ServiceError::ResponseTooLarge { max_line_length } => too_large(*max_line_length),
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

fn too_large(limit: usize) -> Failure {
    Failure::Refused(format!("its answer is over {} MiB", limit >> 20))
}

fn refused(refusal: &rmcp::ErrorData) -> Failure {
    let details = refusal.data.as_ref().map(|data| format!(" {data}")).unwrap_or_default();
    let code = refusal.code.0;
    let message = &refusal.message;
    Failure::Refused(format!("it answered with the error {code}: {message}{details}"))
}

/// Describes the innermost cause, since the outer errors say little and quote the URL.
fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
