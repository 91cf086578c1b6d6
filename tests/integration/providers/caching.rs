//! Claude's prompt cache, which holds only what a request marks.

use super::*;

const KINDS: [&str; 2] = ["anthropic", "openai-compatible"];

fn claude(kind: &str, patch: Value) -> Daemon {
    let config = json!({"kind": kind, "model": "claude-sonnet-5"});
    let daemon = Daemon::start_with(instance(patched(config, patch)));
    daemon.write("a.txt", "alpha\n");
    daemon
}

/// A reply with a text, or else with a call.
fn reply(kind: &str, text: Option<&str>) -> Reply {
    let input = json!({"path": "a.txt"});
    let block = match (kind, text) {
        ("anthropic", Some(text)) => json!({"type": "text", "text": text}),
        ("anthropic", None) => {
            json!({"type": "tool_use", "id": "a", "name": "read_file", "input": input})
        }
        (_, Some(text)) => return say(text),
        (_, None) => return call("read_file", input),
    };
    Reply::sse([
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
        json!({"type": "message_stop"}),
    ])
}

/// Takes all cache marks out of a value, and returns them.
fn take_marks(value: &mut Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(take_marks).collect(),
        Value::Object(fields) => {
            let own = fields.shift_remove("cache_control");
            fields.values_mut().flat_map(take_marks).chain(own).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether Claude would read all of the `earlier` request from its cache.
fn reads_cache(mut later: Request, mut earlier: Request) -> bool {
    take_marks(&mut later.body);
    take_marks(&mut earlier.body);
    let settings = ["tools", "system", "tool_choice", "thinking", "output_config"];
    settings.iter().all(|key| later.body[key] == earlier.body[key])
        && later.messages().starts_with(earlier.messages())
}

#[test]
fn the_prefix_and_the_end_are_marked_and_all_marks_last_as_long() {
    let for_an_hour = json!({"type": "ephemeral", "ttl": "1h"});
    for kind in KINDS {
        for (patch, expected) in [
            (json!({}), json!({"type": "ephemeral"})),
            (json!({"cacheTtl": "1h"}), for_an_hour.clone()),
            (json!({"extraBody": {"cache_control": for_an_hour}}), for_an_hour.clone()),
        ] {
            let daemon = claude(kind, patch);
            daemon.model.script([reply(kind, None), reply(kind, Some("Done."))]);

            daemon.session().run("Read it.");

            let request = daemon.model.last_request();
            let mut system = request.body.get("system").unwrap_or(&request.messages()[0]).clone();
            assert_eq!(take_marks(&mut system).len(), 1);
            assert_eq!(take_marks(&mut request.messages().last().unwrap().clone()).len(), 1);
            let marks = take_marks(&mut request.body.clone());
            assert!(marks.len() <= 4 && marks.iter().all(|mark| *mark == expected), "{marks:?}");
        }
    }
}

#[test]
fn a_summary_reads_the_cache_and_forbids_calls_only_after_one() {
    for kind in KINDS {
        let daemon = claude(kind, json!({"reasoning": "high"}));
        let text = |text| reply(kind, Some(text));
        daemon.model.script([text("One."), reply(kind, None), text("Two.")]);
        let session = daemon.session();
        session.run(&"Many words. ".repeat(500));
        session.run("Read it.");
        daemon.model.script([reply(kind, None), text("A summary.")]);

        compress(&session);

        assert!(reads_cache(daemon.model.request(3), daemon.model.request(2)), "{kind}");
        assert!(!daemon.model.request(4).allows_tools());
        assert_eq!(session.events("context.reset")[0]["summary"], "A summary.");
        assert_eq!(session.events("tool.finished").len(), 1);
    }
}
