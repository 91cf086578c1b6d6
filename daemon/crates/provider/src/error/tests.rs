//! How errors are classified, worded and retried.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::json;

use super::Failure::*;
use super::fault::Fault;
use super::response::ErrorResponse;
use super::retry::Retry::*;
use super::{Outage, ProviderError, retry};
use crate::backoff::{Next, Setback};
use crate::captures;
use crate::config::ProviderConfig;
use crate::message::Patience;
use crate::secrets::Secrets;

const URL: &str = "http://h/v1/chat/completions";

fn header_map(headers: &[(&'static str, &str)]) -> HeaderMap {
    headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

/// The status 200 stands for an error inside a stream.
fn classify(status: u16, headers: &[(&'static str, &str)], body: &str) -> ProviderError {
    let fault = match status {
        200 => Fault::reported(body),
        _ => Fault::Reported(ErrorResponse::new(status, &header_map(headers), body.into())),
    };
    let mut secrets = Secrets::default();
    secrets.add("Bearer sk-secret");
    fault.explain(&ProviderConfig { name: "p".into(), ..ProviderConfig::default() }, URL, &secrets)
}

#[test]
fn captured_errors_are_classified() {
    for (name, kind, retry, advice) in [
        ("llama-503-loading", Transient, Busy, "Loading model"),
        ("llama-chat-error-overflow", Overflow, Never, "/compress"),
        ("llama-chat-error-bad-tool-args-in-history", Rejected, Never, "debug.dumpRequests"),
        (
            "llama-chat-unified-kv-full-Dog",
            Transient,
            ServerError,
            "providers.p.maxConcurrentAgents",
        ),
        ("llama-error-bad-json", Rejected, Never, "parse error"),
        ("llama-error-no-messages", Rejected, Never, "'messages' is required"),
        ("ollama-error-model-not-found", Config, Never, "providers.p.model"),
        ("ollama-error-no-think-support", Config, Never, "providers.p.reasoning"),
        ("ollama-error-string-arguments", Rejected, Never, "Value looks like object"),
        ("ollama-overflow-truncate-false", Overflow, Never, "exceeds the context length"),
        ("ollama-v1-error-model-not-found", Config, Never, "providers.p.model"),
    ] {
        let (status, body) = captures::response(name);
        let error = classify(status, &[], &body);
        assert_eq!((error.kind, error.retry), (kind, retry), "{name}");
        assert!(error.message.contains(advice), "{name}: {error}");
    }
}

#[test]
fn the_body_decides_before_the_status() {
    for (status, error, kind, retry) in [
        (429, json!({"type": "insufficient_quota", "message": "No."}), Quota, Never),
        (429, json!({"code": "project_spend_limit_exceeded"}), Quota, Never),
        (
            429,
            json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}),
            Quota,
            Never,
        ),
        (400, json!("Your credit balance is too low"), Quota, Never),
        (413, json!({"code": "rate_limit_exceeded"}), Quota, Never),
        (
            429,
            json!({"code": "rate_limit_exceeded", "message": "Request too large: TPM"}),
            Quota,
            Never,
        ),
        (429, json!("Rate limit reached: reduce the length of the messages"), Transient, Busy),
        (429, json!("The input token count per minute is over the quota"), Transient, Busy),
        (200, json!({"type": "overloaded_error"}), Transient, Busy),
        (200, json!({"code": 429, "message": "Slow down"}), Transient, Busy),
        (200, json!({"code": 401, "message": "Who?"}), Auth, Never),
        (200, json!({"type": "invalid_request_error"}), Rejected, Never),
        (200, json!({"code": null, "message": "Oops"}), Transient, ServerError),
        (400, json!({"code": "context_length_exceeded"}), Overflow, Never),
        (400, json!("prompt is too long: 9 tokens > 8 maximum"), Overflow, Never),
        (413, json!({"type": "request_too_large"}), Overflow, Never),
        (500, json!({"type": "exceed_context_size_error"}), Overflow, Never),
        (400, json!("This model's maximum context length is 8 tokens"), Overflow, Never),
        (400, json!("The tokens to keep are greater than the context length"), Overflow, Never),
        (400, json!("Too large for model with 8 maximum"), Overflow, Never),
        (400, json!("Please reduce the length of the messages"), Overflow, Never),
        (400, json!("The input token count (9) exceeds the maximum"), Overflow, Never),
        (400, json!("API key not valid"), Auth, Never),
        (401, json!({"code": "invalid_api_key"}), Auth, NewKey),
        (400, json!("thinking is bound to a different conversation"), Rejected, WithoutReasoning),
        (
            500,
            json!("image input is not supported - hint: provide the mmproj"),
            Rejected,
            WithoutImages,
        ),
        (404, json!("No endpoints found that support image input"), Rejected, WithoutImages),
        (400, json!("Output of tool call should be 'Input text'"), Rejected, WithoutImages),
        (400, json!("smol135:latest does not support tools"), Config, Never),
        (500, json!("tools param requires --jinja flag"), Config, Never),
        (500, json!("Jinja Exception: Conversation roles must alternate"), Rejected, Never),
        (
            422,
            json!({"detail": [{"msg": "Extra inputs", "input": "add a rate limit"}]}),
            Rejected,
            Never,
        ),
    ] {
        for body in [json!({"error": error}), json!([{"error": error}])] {
            let error = classify(status, &[], &body.to_string());
            assert_eq!((error.kind, error.retry), (kind, retry), "{status} {body}");
        }
    }
}

#[test]
fn a_wrong_key_a_wrong_model_and_a_refusal_are_named_in_any_words() {
    let (key, model) = ("providers.p.apiKey", "providers.p.model");
    for (status, words, kind, retry, advice) in [
        (400, "Incorrect API key provided", Auth, Never, key),
        (403, "The security token included in the request is invalid", Auth, Never, key),
        (403, "The security token included in the request is expired", Auth, NewKey, key),
        (403, "User: u is not authorized to perform: bedrock:InvokeModel", Auth, Never, "access"),
        (400, "Model not found: m", Config, Never, model),
        (400, "The supported API model names are a or b", Config, Never, model),
        (404, "m is not found for API version v1, or is not supported", Config, Never, model),
        (404, "DeploymentNotFound", Config, Never, model),
        (400, "The provided model identifier is invalid", Config, Never, model),
        (400, "The prompt triggered the content management policy", Rejected, Never, "Reword"),
        (403, "m requires moderation. Your input was flagged", Rejected, Never, "Reword"),
    ] {
        let error = classify(status, &[], &json!({"error": words}).to_string());
        assert_eq!((error.kind, error.retry), (kind, retry), "{words}");
        assert!(error.fix.contains(advice), "{error}");
    }
}

#[test]
fn the_status_decides_where_the_body_says_nothing() {
    for (statuses, kind, retry) in [
        (&[400, 422][..], Rejected, Never),
        (&[401], Auth, NewKey),
        (&[403], Auth, Never),
        (&[402], Quota, Never),
        (&[404, 405], Config, Never),
        (&[413], Overflow, Never),
        (&[429, 503, 529], Transient, Busy),
        (&[408, 409, 500, 502, 504], Transient, ServerError),
    ] {
        for body in ["", "{}", "null", "<html>model rate limit</html>"] {
            for error in statuses.iter().map(|status| classify(*status, &[], body)) {
                assert_eq!((error.kind, error.retry), (kind, retry), "{error}");
            }
        }
    }
}

#[test]
fn headers_can_overrule_the_status() {
    assert_eq!(classify(500, &[("x-should-retry", "false")], "").retry, Never);
    assert_eq!(classify(400, &[("x-should-retry", "true")], "").retry, ServerError);
    assert_eq!(classify(402, &[("retry-after", "1")], "").retry, Busy);
}

#[test]
fn a_message_is_one_short_line_without_secrets_or_markup() {
    let page = classify(502, &[], "<html><title> Bad\ngateway </title><body>…</body></html>");
    let expected = format!(
        "Provider \"p\": {URL} answered 502: an HTML page titled \"Bad gateway\". \
         Try again later, or look in the server's log."
    );
    assert_eq!(page.message, expected);

    let noisy =
        classify(400, &[], &format!("key sk-secret\x1b[2J\r\n{}", "é".repeat(9000))).message;
    assert!(noisy.contains("key [hidden] [2J éé") && noisy.chars().count() < 800, "{noisy}");
}

/// The delays in milliseconds until a request gives up, and what it then says of the outage.
fn retries(setback: Setback, jitter: f64) -> (Vec<u128>, Option<Outage>) {
    let mut setback = setback;
    let mut delays = Vec::new();
    loop {
        match setback.next(jitter) {
            Next::Retry(delay) | Next::Park { delay, .. } => {
                delays.push(delay.as_millis());
                setback.retries_made += 1;
                setback.waited += delay;
            }
            Next::GiveUp(outage) => return (delays, outage),
        }
    }
}

fn first_setback(error: &ProviderError, has_answered: bool, max_seconds: u64) -> Setback<'_> {
    let patience = Patience { max_wait: Duration::from_secs(max_seconds), ..Patience::default() };
    Setback { error, patience, has_answered, retries_made: 0, waited: Duration::ZERO }
}

#[test]
fn a_server_that_never_answered_gets_a_few_retries_with_jitter() {
    let delays =
        |error: ProviderError, jitter| retries(first_setback(&error, false, 900), jitter).0;
    assert_eq!(delays(classify(429, &[], ""), 0.0), [500, 1000, 2000, 4000, 8000, 8000, 8000]);
    assert_eq!(delays(classify(500, &[], ""), 1.0), [250, 500, 1000, 2000]);
    assert_eq!(delays(classify(500, &[("retry-after", "30")], ""), 1.0), [30_000; 4]);
    assert!(delays(classify(429, &[("retry-after", "3600")], ""), 0.0).is_empty());
    assert!(delays(classify(400, &[("retry-after", "1")], ""), 0.0).is_empty());
}

#[test]
fn only_what_may_pass_is_waited_for_and_no_longer_than_allowed() {
    let refused = Fault::Unreachable("refused".into());
    let refused = refused.explain(&ProviderConfig::default(), URL, &Secrets::default());
    for (error, milliseconds, outage) in [
        (refused, 900_000, Some(Outage::Outlasted)),
        (classify(502, &[], ""), 900_000, Some(Outage::Outlasted)),
        (classify(529, &[], ""), 900_000, Some(Outage::Outlasted)),
        (classify(429, &[("retry-after", "0")], ""), 900_000, Some(Outage::Outlasted)),
        (classify(200, &[], "Please try again in 7m12s."), 864_000, Some(Outage::Lasting)),
        (classify(500, &[], ""), 7500, Some(Outage::Lasting)),
        (classify(429, &[], "insufficient_quota"), 0, Some(Outage::Lasting)),
        (classify(404, &[], "no such model"), 0, Some(Outage::Lasting)),
        (classify(401, &[], ""), 0, None),
        (classify(400, &[], ""), 0, None),
    ] {
        let (delays, found) = retries(first_setback(&error, true, 900), 0.0);
        assert_eq!((delays.iter().sum(), found), (milliseconds, outage), "{error}");
        assert!(delays.len() < 70, "{error}");
    }
    assert_eq!(retries(first_setback(&classify(502, &[], ""), true, 0), 0.0).0.len(), 4);
}

#[test]
fn with_a_fallback_only_short_retries_come_first() {
    for (error, expected) in [
        (classify(429, &[], ""), &[500, 1000][..]),
        (classify(429, &[("retry-after", "60")], ""), &[]),
    ] {
        let mut setback = first_setback(&error, true, 900);
        setback.patience.has_fallback = true;
        assert_eq!(retries(setback, 0.0), (expected.to_vec(), Some(Outage::Passing)));
    }
}

#[test]
fn googles_daily_quota_is_told_from_its_rate_limit() {
    let error = |quota_id: &str| {
        let details = json!([{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "36s"}]);
        let message = "You exceeded your current quota";
        let error = json!({"message": message, "status": "RESOURCE_EXHAUSTED", "details": details});
        classify(429, &[], &json!({"error": error}).to_string())
    };
    let minute = error("GenerateRequestsPerMinutePerProjectPerModel");
    assert_eq!((minute.retry, minute.retry_after), (Busy, Some(Duration::from_secs(36))));
    assert_eq!(error("GenerateRequestsPerDayPerProjectPerModel").kind, Quota);
}

#[test]
fn retry_after_is_read_in_all_its_forms() {
    for (headers, expected) in [
        (&[("retry-after", "1.5")][..], Some(1500)),
        (&[("retry-after", "9"), ("retry-after-ms", "250")], Some(250)),
        (&[("retry-after", "Thu, 01 Jan 1970 00:00:07 GMT")], Some(7000)),
        (&[("retry-after", "Wed, 31 Dec 1969 23:59:53 GMT")], None),
        (&[("retry-after", "-1")], None),
        (&[("retry-after", "NaN")], None),
        (&[("retry-after", "1e300")], None),
        (&[("retry-after", "soon")], None),
    ] {
        let wait = retry::retry_after(&header_map(headers), Timestamp::UNIX_EPOCH);
        assert_eq!(wait.map(|wait| wait.as_millis()), expected, "{headers:?}");
    }
}

#[test]
fn an_unknown_certificate_authority_is_not_taken_for_a_stopped_server() {
    let fault = Fault::Unreachable("invalid peer certificate: UnknownIssuer".into());
    let error = fault.explain(&ProviderConfig::default(), URL, &Secrets::default());
    assert!(error.message.contains("SSL_CERT_FILE"), "{}", error.message);
}
