//! `Session::apply`, as a table of events and the fields that they lead to.

use cxagent_protocol::{Event, Session};
use serde_json::{Value, json};

const TIME: &str = "2026-01-01T00:00:00.000Z";

#[test]
fn events_lead_to_the_description() {
    let usage = json!({"inputTokens": 3, "cachedTokens": 1, "outputTokens": 2});
    let twice = json!({"inputTokens": 6, "cachedTokens": 2, "outputTokens": 4});
    let queued = json!({"type": "turn.queued", "turnId": "b", "text": "Next"});
    let started =
        |id| json!({"type": "turn.started", "turnId": id, "overrides": {"onAsk": "deny"}});
    let ended = |id| {
        json!({"type": "turn.ended", "turnId": id, "outcome": "cancelled", "text": "",
        "usage": usage, "denials": [], "changedFiles": []})
    };
    let waiting = json!({"type": "step.waiting", "position": 1, "holders": []});
    let resumed = json!({"type": "step.resumed"});
    let ask = json!({"type": "ask.opened", "askId": "q", "kind": "question", "summary": "Why?"});
    let answer = json!({"type": "ask.closed", "askId": "q", "decision": "answered", "by": "me"});
    let spent = json!({"type": "usage.added", "provider": "local", "usage": usage});
    let run = |status| {
        json!({"id": "r", "name": "review", "status": status, "agentsStarted": 0,
        "agentsEnded": 0, "tokens": 0, "denialCount": 0, "startedAt": TIME})
    };
    let workflow = |status| json!({"type": "workflow.updated", "run": run(status)});
    let phase = json!({"type": "workflow.progress", "runId": "r", "phase": "Read"});
    let logged = json!({"type": "workflow.progress", "runId": "r", "text": "Half done"});
    let agent = json!({"type": "workflow.agent", "runId": "r", "number": 1, "label": "", "childId": "c",
        "digest": "", "outcome": "completed", "tokens": 7, "denials": ["Run make"]});

    let cases = [
        (json!([queued]), json!({"/queue/0/text": "Next", "/status": "idle"})),
        (
            json!([queued, started("b")]),
            json!({"/queue": [], "/turnId": "b", "/status": "running"}),
        ),
        (json!([started("a")]), json!({"/overrides/onAsk": "deny", "/updatedAt": TIME})),
        (json!([started("a"), ended("a")]), json!({"/turnId": null, "/overrides": null})),
        (
            json!([started("a"), ended("a")]),
            json!({"/status": "idle", "/lastOutcome": "cancelled"}),
        ),
        (
            json!([started("a"), queued, ended("b")]),
            json!({"/queue": [], "/turnId": "a", "/lastOutcome": null}),
        ),
        (json!([started("a"), waiting]), json!({"/status": "waiting"})),
        (json!([started("a"), waiting, resumed]), json!({"/status": "running"})),
        (json!([started("a"), ask]), json!({"/status": "asking", "/asks/0/askId": "q"})),
        (json!([started("a"), ask, answer]), json!({"/status": "running", "/asks": []})),
        (json!([spent, spent]), json!({"/usage": twice, "/usageByProvider/local": twice})),
        (json!([workflow("running"), phase, logged]), json!({"/workflows/0/phase": "Read"})),
        (
            json!([workflow("running"), agent]),
            json!({"/workflows/0/agentsEnded": 1, "/workflows/0/tokens": 7}),
        ),
        (json!([workflow("running"), workflow("failed")]), json!({"/workflows": null})),
        (json!([{"name": "old"}, {"title": "Hello"}]), json!({"/name": "old", "/title": "Hello"})),
        (json!([{"name": "old"}, {"name": ""}]), json!({"/name": null})),
        (json!([{"kind": "script"}, {"kind": "interactive"}]), json!({"/kind": null})),
        (json!([{"status": "closed"}, answer]), json!({"/status": "closed"})),
        (json!([{"status": "closed"}, {"status": "idle"}]), json!({"/status": "idle"})),
        (json!([{"edits": "auto"}, {"maxTurns": 3}]), json!({"/edits": "auto", "/maxTurns": 3})),
        (
            json!([{"sandbox": {"mode": "off"}}, {"sandbox": {"network": true}}]),
            json!({"/sandbox": {"mode": "off", "network": true}}),
        ),
        (json!([{"edits": "auto"}, {"edits": "from-later"}]), json!({"/edits": "unknown"})),
        (
            json!([{"trusted": true}]),
            json!({"/trusted": true, "/updatedAt": "1970-01-01T00:00:00.000Z"}),
        ),
        (json!([{"type": "from.later"}]), json!({"/head": 1})),
    ];
    for (bodies, expected) in cases {
        let mut session = Session::default();
        for body in bodies.as_array().unwrap() {
            let event = event(session.head + 1, body);
            assert!(session.apply(&event));
            let once = session.clone();
            assert!(!session.apply(&event));
            assert_eq!(session, once, "{body} counted twice");
        }
        let described = json!(session);
        for (pointer, value) in expected.as_object().unwrap() {
            let found = described.pointer(pointer).unwrap_or(&Value::Null);
            assert_eq!(found, value, "{pointer} after {bodies}");
        }
    }
}

/// A body without a type is a `session.updated`.
#[cfg(test)]
fn event(seq: u64, body: &Value) -> Event {
    let mut event = json!({"seq": seq, "time": TIME, "type": "session.updated"});
    event.as_object_mut().unwrap().extend(body.as_object().unwrap().clone());
    serde_json::from_value(event).unwrap()
}
