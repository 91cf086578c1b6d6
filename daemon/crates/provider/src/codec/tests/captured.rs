//! Streams that real servers sent.

use serde_json::{Value, json};

use super::{check, read};
use crate::captures::body;
use crate::codec::Format;
use crate::error::fault::Fault;
use crate::message::Reply;

fn cases() -> Vec<(Format, &'static str, Value)> {
    use crate::codec::Format::*;
    let plan = |noun: &str| {
        format!(
            "To find the port setting in the config.toml file, I will call the read_file function \
             to retrieve the {noun} of the file and then search for the port number. \n\n"
        )
    };
    let reads = |id: &str, path: &str| json!([id, "read_file", format!(r#"{{"path": "{path}"}}"#)]);
    let cut = |id: &str| json!([[id, "write_file", r#"{"path": "hello.txt", "content": "Hello"#]]);
    vec![
        (
            Chat,
            "llama-chat-stream-text",
            json!({"text": "Hello! How are you?", "tokens": [56, 32, 7]}),
        ),
        (Chat, "llama-chat-stream-return-progress", json!({"text": "Hello!", "stop": "Length"})),
        (
            Chat,
            "llama-chat-stream-reasoning",
            json!({
                "thought": "Okay, the user is asking a simple math question: \"What is 2+2?\"",
                "text": "user\n2+2 equals 4.",
                "tokens": [54, 21, 34],
            }),
        ),
        (
            Chat,
            "llama-chat-stream-tool",
            json!({
                "text": plan("content"),
                "calls": [reads("BZISgfWafmlDOgsBhzxQa2eoMtRJ7Lhf", "config.toml")],
                "tokens": [472, 454, 57],
            }),
        ),
        (
            Chat,
            "llama-chat-stream-parallel-tools",
            json!({
                "calls": [
                    reads("ymBMguIBWmn5oLLs9ldqTpedePCV3ZbW", "a.txt"),
                    reads("QuwsvixoXRvSXkLRQHt1IgLTr2cFoX6I", "b.txt"),
                ],
                "tokens": [481, 454, 42],
            }),
        ),
        (
            Chat,
            "llama-chat-stream-tool-cut-by-max-tokens",
            json!({
                "calls": cut("qdM49ABvZdmUnp6SL37y7QhU2KDMKyNY"), "stop": "Length", "tokens": [480, 454, 24],
            }),
        ),
        (
            Chat,
            "llama-chat-nostream-tool-cut-by-max-tokens",
            json!({
                "calls": cut("qmaACvXJFMK3Dm9k7EG5cd6jxh0tDKfN"), "stop": "Length", "tokens": [480, 479, 24],
            }),
        ),
        (
            Messages,
            "llama-messages-stream-tool",
            json!({
                "text": plan("content"),
                "calls": [reads("2haxPpEmfC3SOuRNrvjt2EV8DaNF8CLB", "config.toml")],
                "tokens": [472, 454, 57],
            }),
        ),
        (
            Messages,
            "llama-messages-stream-thinking",
            json!({
                "thought": "Okay, the user is asking a simple math question: \"What is ",
                "text": " 2+2?\" They want a brief answer. Let me make sure I understand correctly. The question is",
                "stop": "Length",
                "tokens": [54, 53, 40],
            }),
        ),
        (
            Responses,
            "llama-responses-stream-tool",
            json!({
                "text": plan("contents"),
                "calls": [reads("fc_oq6MSlX9R9ylXB1gXN7X8Aj5dJhX9puq", "config.toml")],
                "tokens": [472, 0, 57],
            }),
        ),
        (
            Ollama,
            "ollama-chat-stream-text",
            json!({
                "text": "The capital of France", "stop": "Length", "tokens": [16, 0, 4],
            }),
        ),
        (
            Ollama,
            "ollama-chat-stream-thinking",
            json!({
                "thought": "Okay, the user asked \"", "stop": "Length", "tokens": [54, 0, 8],
            }),
        ),
        (
            Ollama,
            "ollama-chat-stream-parallel-tools",
            json!({
                "calls": [
                    ["call_mfe22xfi", "read_file", r#"{"path":"a.txt"}"#],
                    ["call_4gyfkaz0", "read_file", r#"{"path":"b.txt"}"#],
                ],
                "tokens": [186, 0, 42],
            }),
        ),
        (
            Ollama,
            "ollama-chat-stream-tool-cut-by-num-predict",
            json!({"stop": "Length", "tokens": [186, 0, 14]}),
        ),
    ]
}

#[test]
fn each_capture_gives_its_reply_however_it_is_split() {
    for (format, name, expected) in cases() {
        check(format, &body(name), expected);
    }
}

#[test]
fn a_capture_that_is_cut_short_fails_or_has_lost_nothing_but_usage() {
    for (format, name, _) in cases() {
        let body = body(name);
        let without_usage = |reply| Reply { usage: None, ..reply };
        let whole = without_usage(read(format, [body.as_bytes()]).unwrap());
        let line_ends = body.match_indices('\n').map(|(end, _)| end);
        for end in line_ends.chain((0..body.len()).step_by(211)) {
            if let Ok(reply) = read(format, [&body.as_bytes()[..end]]) {
                assert_eq!(without_usage(reply), whole, "{name} cut at {end}");
            }
        }
    }
}

#[test]
fn an_error_after_some_text_is_an_error() {
    let body = body("llama-chat-unified-kv-full-Owl");
    let Err(Fault::Reported(error_response)) = read(Format::Chat, body.as_bytes().chunks(1)) else {
        panic!("the error was missed")
    };
    assert!(error_response.body.contains("Context size has been exceeded"));
}
