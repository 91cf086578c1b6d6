//! All other tests rely on these checks, so each is shown to object.

use super::*;
use crate::support::{assert_contains, json};

/// Each word is a message: `system`, `user:TEXT`, `say:TEXT`, `call:ID,ID` or `result:ID`.
fn request(words: &str) -> Request {
    let message = |word: &str| {
        let (kind, text) = word.split_once(':').unwrap_or((word, "text"));
        let calls = |arguments: &str| -> Value {
            let call = |id| json!({"id": id, "function": {"name": "tool", "arguments": arguments}});
            text.split(',').map(call).collect()
        };
        match kind {
            "say" => json!({"role": "assistant", "content": text}),
            "call" => json!({"role": "assistant", "tool_calls": calls("{}")}),
            "cut-call" => json!({"role": "assistant", "tool_calls": calls("{")}),
            "result" => json!({"role": "tool", "tool_call_id": text, "content": "done"}),
            role => json!({"role": role, "content": text}),
        }
    };
    let messages: Value = words.split(' ').map(message).collect();
    Request {
        query: String::new(),
        method: "POST".into(),
        path: "/chat/completions".into(),
        headers: Default::default(),
        body: json!({"messages": messages, "tools": [{"name": "tool"}]}),
        bytes: Default::default(),
        closed: Default::default(),
    }
}

#[test]
fn a_malformed_request_is_a_fault() {
    assert_eq!(check_shape(&request("system user call:a,b result:a result:b say user")), Ok(()));
    for (words, fault) in [
        ("user", "no system message"),
        ("system user say system user", "late system message"),
        ("system user user", "second user message"),
        ("system user say: user", "is empty"),
        ("system user say", "ends with"),
        ("system user result:a", "not the result"),
        ("system user call:a,b result:b result:a", "not the result"),
        ("system user call:a user", "without a result"),
        ("system user call:a,b result:a", "has no result"),
        ("system user call:a result:a call:a result:a", "repeated call id"),
        ("system user cut-call:a result:a", "no JSON object"),
    ] {
        assert_contains(check_shape(&request(words)).unwrap_err(), fault);
    }
}

#[test]
fn a_request_that_changes_the_past_is_a_fault() {
    for (next, extends) in [
        ("system user:a say:b user:c", true),
        ("system user:a say:b user:c say:d user:e", true),
        ("system user:a say:b user:c+more", true),
        ("system user:another", true),
        ("system:changed user:a say:b user:c", false),
        ("system user:a say:changed user:c", false),
        ("system user:a say:b user:replaced", false),
        ("system user:a+more say:b user:c", false),
    ] {
        let mut conversations = Conversations::default();
        conversations.check_growth(&request("system user:a")).unwrap();
        conversations.check_growth(&request("system user:a say:b user:c")).unwrap();
        assert_eq!(conversations.check_growth(&request(next)).is_ok(), extends, "{next}");
        conversations.rebuilds = 1;
        assert_eq!(conversations.check_growth(&request(next)), Ok(()), "{next}");
    }
}
