//! Classifies an error that a server reported: by its body first, since statuses mislead.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Failure;
use super::retry::{Retry, header, retry_after};
use super::told_wait::told_wait;
use crate::config::{AuthSetting, ProviderConfig, ProviderKind};
use crate::secrets::names_a_secret;

#[derive(Debug, Default)]
pub struct ErrorResponse {
    /// The status is absent when the error came inside a successful response.
    pub status: Option<u16>,
    pub body: String,
    pub retry_after: Option<Duration>,
    pub should_retry: Option<bool>,
}

pub(super) struct Diagnosis {
    pub kind: Failure,
    pub retry: Retry,
    pub server_message: String,
    pub fix: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Quota,
    /// One request is over the limit for a whole minute, so waiting can't help.
    OverRateLimit,
    Busy,
    Overflow,
    Key,
    ExpiredKey,
    /// The key is known, but may not do this.
    Denied,
    /// The provider's policy or content filter refuses the request.
    Filtered,
    /// llama.cpp's slots share one cache, and together they have filled it.
    SharedWindow,
    StaleReasoning,
    BadCall,
    BadImage,
    TooManyImages,
    NoImages,
    NoTools,
    NoThinking,
    UnknownModel,
    WrongUrl,
    BadRequest,
    ServerError,
}

/// The first row with a phrase in the error decides. Rate limits talk of tokens too, so they
/// come before overflows.
const PHRASES: &[(Cause, &[&str])] = &[
    // This error quotes the model, which may have said anything.
    (Cause::BadCall, &["tool_use_failed", "output_parse_failed"]),
    (Cause::Quota, &["insufficient_quota", "credit_balance", "credit balance", "spend_limit"]),
    (Cause::Quota, &["usage_limit_exceeded", "api usage limits", "billing_error"]),
    (Cause::Quota, &["exceeded_current_quota", "insufficient balance", "usage_limit_reached"]),
    (Cause::Busy, &["too many tokens, please wait", "throttlingexception"]),
    (Cause::Busy, &["rate limit", "rate_limit", "too many requests", "resource_exhausted"]),
    (Cause::Busy, &["overloaded", "loading model"]),
    (Cause::Overflow, &["context_length_exceeded", "exceed_context_size", "request_too_large"]),
    (
        Cause::Overflow,
        &["exceeds the context", "exceeds the available context", "prompt is too long"],
    ),
    (
        Cause::Overflow,
        &["maximum context length", "than the context length", "exceed context limit"],
    ),
    (Cause::Overflow, &["too large for model with", "reduce the length of the messages"]),
    (Cause::Overflow, &["exceeds the maximum number of tokens", "input token count"]),
    (Cause::Overflow, &["maximum prompt length", "exceeded model token limit", "prompt too long"]),
    (Cause::Overflow, &["prompt exceeds max length", "input is too long", "prompt token count of"]),
    (Cause::Overflow, &["context window exceed", "context length exceed", "max context length"]),
    (Cause::Overflow, &["model's context length", "maximum model length"]),
    (Cause::Overflow, &["range of input length", "maximum allowed input length"]),
    (
        Cause::ExpiredKey,
        &["token has expired", "token is expired", "request is expired", "expiredtoken"],
    ),
    (Cause::Key, &["invalid_api_key", "authentication_error", "api key not valid"]),
    (
        Cause::Key,
        &["incorrect api key", "invalid api key", "api key expired", "unregistered callers"],
    ),
    (Cause::Key, &["token included in the request is invalid", "signature we calculated"]),
    (Cause::Denied, &["permission_denied", "permission_error", "not authorized to perform"]),
    (
        Cause::Denied,
        &["don't have access to the model", "location is not supported", "unsupported_country"],
    ),
    (Cause::Filtered, &["content_filter", "content_policy", "content management policy"]),
    (Cause::Filtered, &["violating our usage policy", "cyber_policy", "input was flagged"]),
    (
        Cause::Filtered,
        &["content filtering policy", "data_inspection_failed", "content exists risk"],
    ),
    (Cause::SharedWindow, &["context size has been exceeded"]),
    (Cause::StaleReasoning, &["bound to a different conversation", "invalid_encrypted_content"]),
    (Cause::StaleReasoning, &["invalid `signature` in `thinking`"]),
    (Cause::StaleReasoning, &["corrupted thought signature", "thought signature is not valid"]),
    (
        Cause::TooManyImages,
        &["many-image", "too many images", "too much media", "number of images"],
    ),
    (Cause::TooManyImages, &["image(s) may be provided", "images per request"]),
    (Cause::BadImage, &["process image", "process input image", "load image", "decode image"]),
    (Cause::BadImage, &["unsupported image", "valid image", "invalid_image", "image_parse_error"]),
    (Cause::BadImage, &["image exceeds", "image dimensions", "image does not match"]),
    (Cause::BadImage, &["image is not valid", "identify image", "image: unknown format"]),
    (Cause::NoImages, &["image input", "support image", "not a multimodal", "support multimodal"]),
    (Cause::NoImages, &["image_url is only supported", "unknown variant `image_url`"]),
    // llama.cpp's Responses API takes no image in a result.
    (Cause::NoImages, &["tool call should be 'input text'"]),
    (Cause::NoTools, &["does not support tools", "support tool use", "--enable-auto-tool-choice"]),
    (Cause::NoTools, &["requires --jinja"]),
    (Cause::NoThinking, &["does not support thinking"]),
    (Cause::UnknownModel, &["model_not_found", "not a valid model", "invalid_model"]),
    (Cause::UnknownModel, &["model not found", "unknown model", "supported api model names"]),
    (
        Cause::UnknownModel,
        &["is not found for api version", "deploymentnotfound", "model not exist"],
    ),
    (
        Cause::UnknownModel,
        &["model identifier is invalid", "with on-demand throughput", "end of its life"],
    ),
    (Cause::UnknownModel, &["model is not supported", "model_decommissioned"]),
    // llama.cpp reports these as 500.
    (
        Cause::BadRequest,
        &["json.exception.parse_error", "jinja", "chat template", "raise_exception"],
    ),
    (Cause::BadRequest, &["roles must alternate", "is not supported"]),
];

impl ErrorResponse {
    pub fn new(status: u16, headers: &HeaderMap, body: String) -> Self {
        Self {
            status: Some(status),
            retry_after: retry_after(headers, Timestamp::now()).or_else(|| told_wait(&body)),
            body,
            should_retry: header(headers, "x-should-retry").and_then(|text| text.parse().ok()),
        }
    }

    pub(super) fn diagnose(&self, config: &ProviderConfig) -> Diagnosis {
        let body = ErrorBody::parse(&self.body);
        let cause = self.cause(&body);
        let (kind, retry) = match cause {
            Cause::Quota | Cause::OverRateLimit => (Failure::Quota, Retry::Never),
            Cause::Overflow => (Failure::Overflow, Retry::Never),
            Cause::Key if self.status == Some(401) => (Failure::Auth, Retry::NewKey),
            Cause::ExpiredKey => (Failure::Auth, Retry::NewKey),
            Cause::Key | Cause::Denied => (Failure::Auth, Retry::Never),
            Cause::Filtered => (Failure::Rejected, Retry::Never),
            Cause::NoTools | Cause::NoThinking | Cause::UnknownModel | Cause::WrongUrl => {
                (Failure::Config, Retry::Never)
            }
            Cause::StaleReasoning => (Failure::Rejected, Retry::WithoutReasoning),
            Cause::BadCall => (Failure::BadCall, Retry::Never),
            Cause::BadImage => (Failure::BadImage, Retry::Never),
            Cause::TooManyImages => (Failure::TooManyImages, Retry::Never),
            Cause::NoImages => (Failure::Rejected, Retry::WithoutImages),
            Cause::BadRequest if self.should_retry == Some(true) => {
                (Failure::Transient, Retry::ServerError)
            }
            Cause::BadRequest => (Failure::Rejected, Retry::Never),
            _ if self.should_retry == Some(false) => (Failure::Rejected, Retry::Never),
            Cause::Busy => (Failure::Transient, Retry::Busy),
            Cause::SharedWindow | Cause::ServerError => (Failure::Transient, Retry::ServerError),
        };
        Diagnosis { kind, retry, server_message: body.message, fix: self.fix(cause, config) }
    }

    fn cause(&self, body: &ErrorBody) -> Cause {
        let mentions = |phrase: &str| body.searchable.contains(phrase);
        let row = PHRASES.iter().find(|(_, phrases)| phrases.iter().any(|phrase| mentions(phrase)));
        let cause_in_body = row.map(|(cause, _)| *cause);
        match (cause_in_body, self.status.or(body.code)) {
            // Google words a day's quota like a minute's, and only the quota's id tells them apart.
            (Some(Cause::Busy), _) if self.body.contains("PerDay") => Cause::Quota,
            (Some(Cause::Busy), Some(413)) => Cause::OverRateLimit,
            (Some(Cause::Busy), _) if mentions("request too large") => Cause::OverRateLimit,
            (Some(Cause::Overflow), Some(429)) => Cause::Busy,
            (Some(cause), _) => cause,
            (None, Some(401 | 403)) => Cause::Key,
            (None, Some(402)) if self.retry_after.is_none() => Cause::Quota,
            (None, Some(404)) if mentions("model") => Cause::UnknownModel,
            (None, Some(404 | 405)) => Cause::WrongUrl,
            (None, Some(413)) => Cause::Overflow,
            (None, Some(402 | 429 | 503 | 529)) => Cause::Busy,
            (None, Some(408 | 409 | 500..)) => Cause::ServerError,
            (None, Some(_)) => Cause::BadRequest,
            (None, None) if body.is_html => Cause::WrongUrl,
            (None, None) if mentions("invalid_request") => Cause::BadRequest,
            (None, None) if self.retry_after.is_some() => Cause::Busy,
            (None, None) => Cause::ServerError,
        }
    }

    fn fix(&self, cause: Cause, config: &ProviderConfig) -> String {
        let key = |name| config.key_path(name);
        let model = &config.model;
        match cause {
            Cause::Quota => {
                "Add credit or raise the account's limit, or switch with /model.".into()
            }
            Cause::OverRateLimit => {
                format!("Raise the account's limit, or lower {}.", key("contextWindow"))
            }
            Cause::Busy => {
                let when = match self.retry_after {
                    Some(wait) => format!("in {wait:.0?}"),
                    None => "later".to_owned(),
                };
                format!("Try again {when}. {} limits the load.", key("maxConcurrentAgents"))
            }
            Cause::Overflow => "Send less, use /compress or /clear, or use a larger window.".into(),
            Cause::Key | Cause::ExpiredKey => key_advice(config),
            Cause::Denied => format!(
                "The account may not use \"{model}\" here. Give it access, or change {}.",
                key("model")
            ),
            Cause::Filtered => {
                "The provider's content filter refused it. Reword the request, or use /rewind or /clear.".into()
            }
            Cause::SharedWindow => format!(
                "The server's slots share one window: start it with -np, or lower {}.",
                key("maxConcurrentAgents")
            ),
            Cause::BadCall => "Try again, or switch with /model.".into(),
            Cause::BadImage | Cause::TooManyImages => "Use /compress or /clear.".into(),
            Cause::NoTools => format!(
                "An agent needs tool calls: turn them on in the server, or change {}.",
                key("model")
            ),
            Cause::NoThinking => format!("Remove {}.", key("reasoning")),
            Cause::UnknownModel if config.kind == ProviderKind::Ollama => {
                format!("Run `ollama pull {model}`, or correct {}.", key("model"))
            }
            Cause::UnknownModel => format!("Check {}, which is \"{model}\".", key("model")),
            Cause::WrongUrl => format!("Check {} and {}.", key("baseUrl"), key("kind")),
            Cause::StaleReasoning | Cause::NoImages | Cause::BadRequest => {
                "Set debug.dumpRequests to see the request that was refused.".into()
            }
            Cause::ServerError => "Try again later, or look in the server's log.".into(),
        }
    }
}

fn key_advice(config: &ProviderConfig) -> String {
    let key = |name| config.key_path(name);
    match config.auth {
        Some(AuthSetting::ChatGpt) => "Run `cxagent login chatgpt`.".into(),
        _ if config.api_key_command.is_some() => {
            format!("Check the key that {} prints.", key("apiKeyCommand"))
        }
        Some(AuthSetting::Aws) => {
            "Check the AWS credentials with `aws sts get-caller-identity`.".into()
        }
        None if config.api_key.is_some() => format!("Check {}.", key("apiKey")),
        None if config.headers.iter().any(|(name, _)| names_a_secret(name)) => {
            format!("Check the key in {}.", key("headers"))
        }
        None => format!("No key is configured: set {}.", key("apiKey")),
    }
}

/// The parts of an error body, whichever of the many shapes it has.
#[derive(Default)]
struct ErrorBody {
    message: String,
    /// The message and the codes in lower case, without any echo of the request.
    searchable: String,
    /// An HTTP status given inside the body.
    code: Option<u16>,
    is_html: bool,
}

impl ErrorBody {
    fn parse(body: &str) -> Self {
        let body = body.trim();
        if body.starts_with('<') {
            let message = match html_title(body) {
                Some(title) => format!("an HTML page titled \"{title}\""),
                None => "an HTML page".to_owned(),
            };
            return Self { message, is_html: true, ..Self::default() };
        }
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini wraps its error in an array.
        let outer = json.get(0).unwrap_or(&json);
        let error = if outer["error"].is_null() { outer } else { &outer["error"] };
        let text_at = |path: &str| error.pointer(path)?.as_str();

        let own_message = ["", "/message", "/Message", "/detail"].into_iter().find_map(text_at);
        let fallback = if body.is_empty() { "no details" } else { body };
        let mut parts = vec![own_message.unwrap_or(fallback)];
        // OpenRouter puts the words of the provider behind it here.
        if let Some(upstream_message) = text_at("/metadata/raw") {
            parts.push(upstream_message);
        }
        if let Some(outer_message) = outer["message"].as_str()
            && own_message != Some(outer_message)
        {
            parts.push(outer_message);
        }
        let message = parts.join(": ");

        let code_paths = ["/type", "/code", "/status", "/details/error_code"];
        let mut searchable: Vec<&str> = code_paths.into_iter().filter_map(text_at).collect();
        // JSON without a message is a validation report, which quotes the conversation.
        if own_message.is_some() || json.is_null() {
            searchable.push(&message);
        }
        let searchable = searchable.join(" ").to_lowercase();
        let code = match error["code"].as_u64() {
            Some(code @ 400..600) => Some(code as u16),
            _ => None,
        };
        Self { message, searchable, code, is_html: false }
    }
}

fn html_title(page: &str) -> Option<&str> {
    let (_, rest) = page.split_once("<title>")?;
    let (title, _) = rest.split_once("</title>")?;
    Some(title.trim())
}
