//! What must hold for any input to this crate's parsers. The targets in `.fuzz/` call these.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use reqwest::header::HeaderMap;
use serde_json::json;

use crate::error::fault::Fault;
use crate::error::response::ErrorResponse;
use crate::{Format, KeyFilter, Keys, ProviderConfig, Secrets, read_reply};

/// How the network cuts a body changes nothing.
pub fn stream(body: &[u8]) {
    for format in
        [Format::Chat, Format::Responses, Format::Messages, Format::Gemini, Format::Ollama]
    {
        assert_eq!(reply(format, body, usize::MAX), reply(format, body, 7), "{format:?}");
    }
}

/// How the model's text is cut, which is at each `|`, changes neither the reply nor the hidden keys.
pub fn deltas(text: &str) {
    let text = text.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '|');
    let whole = text.replace('|', "");
    let pieces: Vec<_> = text.split('|').collect();
    let read = |pieces: &[&str]| {
        let mut body = String::new();
        for piece in pieces {
            body += &format!("data: {}\n\n", json!({"choices": [{"delta": {"content": piece}}]}));
        }
        body += r#"data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}"#;
        reply(Format::Chat, body.as_bytes(), usize::MAX).expect("the stream is valid")
    };
    assert_eq!(read(&pieces), read(&[&whole]));

    // These keys overlap with themselves and with each other.
    let mut keys = Keys::default();
    for key in ["sk-absk-ab", "sk-absk-ab-longer", "longer-sk"] {
        keys.add_value(key);
    }
    let keys = Arc::new(keys);
    let mut filter = KeyFilter::new(keys.clone());
    let shown: String = pieces.iter().map(|piece| filter.push(piece)).collect();
    assert!(!keys.occur_in(&(shown + filter.flush().as_str())));
}

/// A server's error becomes one line that is safe to print, and that has no key.
pub fn error(body: &str) {
    const KEY: &str = "sk-secret";
    let mut secrets = Secrets::default();
    secrets.add(KEY);
    for status in [400, 401, 429, 500] {
        let fault = Fault::Reported(ErrorResponse::new(status, &HeaderMap::new(), body.into()));
        let message = fault.explain(&ProviderConfig::default(), "http://h/v1", &secrets).message;
        assert!(!message.contains(KEY) && !message.contains(char::is_control), "{message:?}");
    }
}

fn reply(format: Format, body: &[u8], piece_bytes: usize) -> Option<String> {
    let pieces = body.chunks(piece_bytes).map(Bytes::copy_from_slice).map(Ok);
    let reading =
        read_reply(format.wire(), stream::iter(pieces), |reply| reply.report_progress(drop));
    let partial = reading.now_or_never().expect("nothing is waited for").ok()?;
    Some(format!("{:?}", partial.into_reply("", None)))
}

#[test]
fn the_checks_hold_for_usual_input() {
    stream(b"data: {\"choices\":[{\"delta\":{\"content\":\"a\"},\"finish_reason\":\"stop\"}]}\n\n");
    deltas("<thi|nk>Hm.</|think>\n|It is sk-ab|sk-ab-long|er.");
    error(r#"{"error": {"message": "Bad key sk-secret.\nTry again in 1m2s."}}"#);
}
