//! A session of the daemon under test.

use super::{Daemon, Gate, Json, RpcError, Subscription, Value, json, patched, say};

/// Each call makes its own connection, so a session stays usable after a restart.
pub struct Session<'a> {
    pub daemon: &'a Daemon,
    pub id: String,
}

impl Session<'_> {
    /// Runs one turn, and returns its `turn.ended` event.
    #[track_caller]
    pub fn run(&self, text: &str) -> Value {
        self.run_with(text, json!({}))
    }

    /// The same, with more parameters for `session/prompt`.
    #[track_caller]
    pub fn run_with(&self, text: &str, params: Value) -> Value {
        self.wait(&self.prompt_with(text, params))
    }

    /// Starts or queues a turn, and returns its id.
    #[track_caller]
    pub fn prompt(&self, text: &str) -> String {
        self.prompt_with(text, json!({}))
    }

    #[track_caller]
    pub fn prompt_with(&self, text: &str, params: Value) -> String {
        self.call("session/prompt", patched(params, json!({"text": text})))["turnId"].text().into()
    }

    /// Starts a turn whose reply stops after `So far`, and returns its id once that text is stored.
    #[track_caller]
    pub fn start_hanging(&self, text: &str) -> String {
        self.start_held(text, &Gate::default())
    }

    /// The same, but the reply goes on with `, so good.` when the gate opens.
    #[track_caller]
    pub fn start_held(&self, text: &str, gate: &Gate) -> String {
        self.daemon.model.script([say("So far").hold(gate).say(", so good.")]);
        let turn = self.prompt(text);
        self.watch()
            .until_match(|event| event["type"] == "assistant.delta" && event["turnId"] == turn);
        turn
    }

    #[track_caller]
    pub fn wait(&self, turn_id: &str) -> Value {
        self.call("session/wait", json!({"turnId": turn_id}))
    }

    #[track_caller]
    pub fn cancel(&self) -> Value {
        self.call("session/cancel", json!({}))
    }

    /// Answers an `ask.opened` event with `allow`, `always` or `deny`.
    #[track_caller]
    pub fn answer(&self, ask: &Value, decision: &str) {
        self.call("session/answer", json!({"askId": ask["askId"], "decision": decision}));
    }

    /// Runs a slash command.
    #[track_caller]
    pub fn command(&self, line: &str) -> Value {
        self.call("session/command", json!({"line": line}))
    }

    #[track_caller]
    pub fn get(&self) -> Value {
        self.call("session/get", json!({}))
    }

    /// Subscribes from the first event on.
    #[track_caller]
    pub fn watch(&self) -> Subscription {
        self.daemon.connect().subscribe("session/subscribe", self.params(json!({})))
    }

    /// All stored events.
    #[track_caller]
    pub fn log(&self) -> Vec<Value> {
        let mut events = Vec::new();
        loop {
            let page = self.call("session/events", json!({"after": events.len()}));
            events.extend_from_slice(page["events"].list());
            if page["head"].number() <= events.len() as u64 {
                return events;
            }
        }
    }

    /// The stored events of one type.
    #[track_caller]
    pub fn events(&self, event_type: &str) -> Vec<Value> {
        self.log().into_iter().filter(|event| event["type"] == event_type).collect()
    }

    /// Calls a method on this session, which must succeed.
    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        self.daemon.call(method, self.params(params))
    }

    /// Calls a method on this session, which must fail.
    #[track_caller]
    pub fn refused(&self, method: &str, params: Value) -> RpcError {
        self.daemon.refused(method, self.params(params))
    }

    /// Adds `sessionId`.
    pub fn params(&self, params: Value) -> Value {
        patched(params, json!({"sessionId": self.id}))
    }
}
