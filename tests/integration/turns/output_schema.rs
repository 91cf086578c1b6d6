//! Answers that must satisfy a JSON Schema.

use crate::support::*;

fn with_schema() -> Value {
    let properties = json!({"bugs": {"type": "integer", "minimum": 0}});
    json!({"outputSchema": {"type": "object", "properties": properties, "required": ["bugs"]}})
}

#[test]
fn a_valid_answer_arrives_as_output() {
    let daemon = Daemon::start();
    for answer in [r#"{"bugs": 2}"#, "```json\n{\"bugs\": 2}\n```\n"] {
        daemon.model.script([call("glob", json!({"pattern": "*"})), say(answer)]);

        let ended = daemon.session().run_with("Count them.", with_schema());

        assert_has(&ended, json!({"outcome": "completed", "output": {"bugs": 2}}));
    }
    assert_contains(daemon.model.request(0).all_text(), "\"bugs\"");
}

#[test]
fn the_model_gets_two_chances_to_correct_its_answer() {
    let daemon = Daemon::start();
    daemon.model.script([say("Two, I think."), say(r#"{"bugs": "two"}"#), say(r#"{"bugs": 2}"#)]);

    let ended = daemon.session().run_with("Count them.", with_schema());

    assert_has(&ended, json!({"outcome": "completed", "output": {"bugs": 2}}));
    assert_contains(daemon.model.request(1).last_text(), "JSON");
    assert_contains(daemon.model.request(2).last_text(), "integer");
}

#[test]
fn a_third_wrong_answer_fails_the_turn_and_the_next_turn_is_free() {
    let daemon = Daemon::start();
    daemon.model.script([say("{}"), say("{}"), say(r#"{"bugs": -1}"#), say("Plain words.")]);
    let session = daemon.session();

    let ended = session.run_with("Count them.", with_schema());

    assert_has(&ended, json!({"outcome": "failed", "error": {"kind": "schema"}, "output": null}));
    assert_contains(ended["error"]["message"].text(), "minimum");
    assert_has(&session.run("Just talk."), json!({"outcome": "completed", "output": null}));
}

#[test]
fn a_schema_that_cannot_be_used_is_refused_before_any_turn() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let remote = json!({"$ref": format!("{}/schema.json", daemon.model.url)});
    for schema in [json!({"type": "number-ish"}), json!("object"), remote] {
        let error =
            session.refused("session/prompt", json!({"text": "Go.", "outputSchema": schema}));

        assert_eq!(error.code, -32602);
        assert_contains(error.message, "outputSchema");
    }
    assert!(session.events("turn.started").is_empty());
    assert!(daemon.model.all_requests().is_empty());
}

/// Each level of a wrong answer is tried in four ways.
fn expression_schema() -> Value {
    let operation = |name: &str| {
        let properties = json!({"of": {"$ref": "#"}, "op": {"const": name}});
        json!({"type": "object", "properties": properties, "required": ["of", "op"]})
    };
    let mut choices = Vec::from(["abs", "neg", "not", "sqrt"].map(operation));
    choices.push(json!({"type": "number"}));
    json!({"anyOf": choices})
}

fn nested(depth: usize, innermost: Value) -> Value {
    (0..depth).fold(innermost, |inner, _| json!({"op": "sqrt", "of": inner}))
}

#[test]
fn a_deep_wrong_answer_to_a_recursive_schema_gets_a_correction() {
    let daemon = Daemon::start();
    let (wrong, right) = (nested(12, json!("two")), nested(12, json!(2)));
    daemon.model.script([say(&wrong.to_string()), say(&right.to_string())]);

    let ended = daemon.session().run_with("Go.", json!({"outputSchema": expression_schema()}));

    assert_has(&ended, json!({"outcome": "completed", "output": right}));
    assert_contains(daemon.model.request(1).last_text(), "can't be used");
}
