//! Types that go both ways stay strict in requests.

use cxagent_protocol::{AddRule, CreateSession, ListScripts, Prompt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

#[test]
fn an_unknown_word_or_field_is_refused_with_the_choices() {
    fn refusal<T: DeserializeOwned>(params: Value) -> String {
        match serde_json::from_value::<T>(params) {
            Ok(_) => "accepted".to_owned(),
            Err(error) => error.to_string(),
        }
    }
    let create = refusal::<CreateSession>;
    let cases = [
        (
            create(json!({"edits": "unknown", "cwd": "/"})),
            "one of `always-ask`, `accept-edits`, `auto`, `contained`",
        ),
        (create(json!({"delegation": "x", "cwd": "/"})), "expected `fan-out` or `single`"),
        (
            create(json!({"sandbox": {"mode": "x"}, "cwd": "/"})),
            "one of `unreviewed`, `always`, `off`",
        ),
        (
            create(json!({"sandbox": {"x": 1}, "cwd": "/"})),
            "one of `mode`, `writable`, `network`, `domains`",
        ),
        (refusal::<Prompt>(json!({"overrides": {"onAsk": "x"}})), "one of `wait`, `deny`, `allow`"),
        (refusal::<AddRule>(json!({"effect": "x"})), "one of `allow`, `deny`, `ask`"),
        (refusal::<ListScripts>(json!({"kind": "x"})), "one of `workflow`, `automation`, `plugin`"),
    ];
    for (message, ending) in cases {
        assert!(message.ends_with(ending), "{message}");
    }
}
