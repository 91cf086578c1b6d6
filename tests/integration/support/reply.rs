//! What the scripted model answers: a Chat Completions stream, or any bytes at all.

use std::sync::atomic::{AtomicU64, Ordering};

use axum::body::Bytes;
use tokio::sync::watch;

use super::{Request, Value, json};

/// A reply that starts with text.
pub fn say(text: &str) -> Reply {
    Reply::chat().say(text)
}

/// A reply that starts with reasoning.
pub fn think(text: &str) -> Reply {
    Reply::chat().think(text)
}

/// A reply that starts with a tool call.
pub fn call(name: &str, arguments: Value) -> Reply {
    Reply::chat().call(name, arguments)
}

/// A reply that starts with a call of `run_shell`.
pub fn shell(command: &str) -> Reply {
    call("run_shell", json!({"command": command}))
}

/// Built in the order in which it is sent: `say("Hel").hold(&gate).say("lo")`.
#[derive(Clone, Default)]
pub struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) after: Option<Gate>,
    steps: Vec<Step>,
    /// Set for a Chat Completions stream, whose last chunks are added when it is sent.
    finish_reason: Option<&'static str>,
    usage: Option<Value>,
    calls: usize,
}

#[derive(Clone)]
pub(super) enum Step {
    Send(Bytes),
    Hold(Gate),
    Repeat(Bytes),
    Cut,
}

/// Chat Completions.
impl Reply {
    /// A stream with nothing in it yet.
    pub fn chat() -> Self {
        let mut reply = Self::sse([]);
        reply.finish_reason = Some("stop");
        reply
    }

    pub fn say(self, text: &str) -> Self {
        self.delta(json!({"content": text}))
    }

    pub fn think(self, text: &str) -> Self {
        self.delta(json!({"reasoning_content": text}))
    }

    /// Adds a tool call with an id of its own.
    pub fn call(self, name: &str, arguments: Value) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = format!("call_{}", NEXT_ID.fetch_add(1, Ordering::Relaxed));
        self.raw_call(Some(&id), name, &arguments.to_string())
    }

    /// Adds a tool call whose id and arguments may be as wrong as a model makes them.
    pub fn raw_call(mut self, id: Option<&str>, name: &str, arguments: &str) -> Self {
        let function = json!({"name": name, "arguments": arguments});
        let call = json!({"index": self.calls, "id": id, "type": "function", "function": function});
        self.calls += 1;
        self.finish("tool_calls").delta(json!({"tool_calls": [call]}))
    }

    pub fn delta(self, delta: Value) -> Self {
        self.event(json!({"choices": [{"index": 0, "delta": delta}]}))
    }

    /// Sets the `finish_reason`, such as `length`.
    pub fn finish(mut self, reason: &'static str) -> Self {
        self.finish_reason = Some(reason);
        self
    }

    /// Reports these tokens, in place of the size of the request and 10.
    pub fn usage(self, input: u64, output: u64) -> Self {
        self.raw_usage(json!({"prompt_tokens": input, "completion_tokens": output}))
    }

    /// Reports this `usage`. With null, nothing is reported.
    pub fn raw_usage(mut self, usage: Value) -> Self {
        self.usage = Some(usage);
        self
    }

    pub(super) fn into_steps(mut self, request: &Request) -> Vec<Step> {
        let Some(reason) = self.finish_reason else { return self.steps };
        let usage = (self.usage.take())
            .unwrap_or_else(|| json!({"prompt_tokens": request.tokens(), "completion_tokens": 10}));
        self.event(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}))
            .event(json!({"choices": [], "usage": usage}))
            .chunk("data: [DONE]\n\n")
            .steps
    }
}

/// Any format.
impl Reply {
    /// A response with no headers and no body yet.
    pub fn http(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::http(status).header("content-type", "application/json").chunk(body.to_string())
    }

    /// An error in OpenAI's form.
    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({"error": {"message": message}}))
    }

    /// Exactly these server-sent events.
    pub fn sse(events: impl IntoIterator<Item = Value>) -> Self {
        let start = Self::http(200).header("content-type", "text/event-stream");
        events.into_iter().fold(start, Self::event)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Adds a server-sent event, which is named after its `type` if it has one.
    pub fn event(self, data: Value) -> Self {
        let name = data["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        self.chunk(format!("{name}data: {data}\n\n"))
    }

    pub fn chunk(self, bytes: impl Into<Bytes>) -> Self {
        self.step(Step::Send(bytes.into()))
    }

    /// Sends nothing, not even the headers, before the gate opens.
    pub fn after(mut self, gate: &Gate) -> Self {
        self.after = Some(gate.clone());
        self
    }

    /// Pauses here until the gate opens.
    pub fn hold(self, gate: &Gate) -> Self {
        self.step(Step::Hold(gate.clone()))
    }

    /// Pauses here until the daemon hangs up.
    pub fn hang(self) -> Self {
        self.hold(&Gate::default())
    }

    /// Sends these bytes twenty times a second, until the daemon hangs up.
    pub fn repeat(self, bytes: impl Into<Bytes>) -> Self {
        self.step(Step::Repeat(bytes.into()))
    }

    /// Breaks the connection here.
    pub fn cut(self) -> Self {
        self.step(Step::Cut)
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}

/// A signal from the test to the model. Once open, it stays open.
#[derive(Clone, Default)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub(super) async fn opened(&self) {
        self.0.subscribe().wait_for(|open| *open).await.unwrap();
    }
}
