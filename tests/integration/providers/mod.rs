//! Providers: the kinds, clouds, failures, credentials, discovery, local servers and slots.

mod caching;
mod chatgpt;
mod clouds;
mod costs;
mod credentials;
mod discovery;
mod failures;
mod fallback;
mod front;
mod gemini;
mod images;
mod kinds;
mod models;
mod outages;
mod quirks;
mod server;
mod slots;
mod tls;
mod unfinished;

use crate::support::*;

/// Patches the instance `test`.
fn instance(patch: Value) -> Value {
    json!({"providers": {"test": patch}})
}

/// Checks that a turn failed in this way, and that its message has all these parts.
#[track_caller]
fn assert_failed(ended: &Value, kind: &str, parts: &[&str]) {
    assert_has(ended, json!({"outcome": "failed", "error": {"kind": kind}}));
    for part in parts {
        assert_contains(ended["error"]["message"].text(), part);
    }
}

#[track_caller]
fn compress(session: &Session) {
    let turn = session.command("/compress");
    assert_has(&session.wait(turn["turnId"].text()), json!({"outcome": "completed"}));
    assert!(!session.events("context.reset").is_empty());
}

/// Checks that the next turn of a session works.
#[track_caller]
fn assert_usable(session: &Session) {
    session.daemon.model.script([say("Back.")]);
    assert_has(&session.run("Again."), json!({"outcome": "completed", "text": "Back."}));
}
