//! Reading a session's log.

use std::collections::{BTreeMap, BTreeSet};

use super::{Json, Value};

pub fn of_type<'a>(events: &'a [Value], event_type: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["type"] == event_type).collect()
}

/// One field of each value, as a list that compares with `json!([…])`.
pub fn each<'a>(values: impl IntoIterator<Item = &'a Value>, field: &str) -> Value {
    values.into_iter().map(|value| value[field].clone()).collect()
}

/// Checks that each turn, call and ask in a whole log has ended exactly once, and that no call was
/// started twice.
#[track_caller]
pub fn assert_settled(log: &[Value]) {
    let mut is_open = BTreeMap::new();
    let mut started = BTreeSet::new();
    for (index, event) in log.iter().enumerate() {
        assert_eq!(event["seq"], index + 1, "the log has a gap");
        if let Some(turn) = event["turnId"].as_str() {
            is_open.entry(("turn", turn)).or_insert(true);
        }
        for call in event["toolCalls"].as_array().into_iter().flatten() {
            let known = is_open.insert(("call", call["callId"].text()), true);
            assert_eq!(known, None, "a call id is used twice: {event}");
        }
        let mut close = |kind, field: &str| {
            let was_open = is_open.insert((kind, event[field].text()), false);
            assert_eq!(was_open, Some(true), "this ends a {kind} that is not open: {event}");
        };
        match event["type"].text() {
            "turn.ended" => close("turn", "turnId"),
            "tool.finished" => close("call", "callId"),
            "ask.closed" => close("ask", "askId"),
            "ask.opened" => drop(is_open.insert(("ask", event["askId"].text()), true)),
            "tool.started" => assert!(started.insert(event["callId"].text()), "run twice: {event}"),
            _ => {}
        }
    }
    is_open.retain(|_, is_open| *is_open);
    assert!(is_open.is_empty(), "these never ended: {:?}", is_open.keys());
}
