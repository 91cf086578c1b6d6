//! A request that the scripted model received.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::Bytes;
use axum::http::HeaderMap;

use super::{Json, Value, eventually};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    /// Null unless the body is JSON.
    pub body: Value,
    /// The body as it was sent.
    pub bytes: Bytes,
    pub(super) closed: Arc<AtomicBool>,
}

impl Request {
    /// Whether it asks for a model's reply, in any of the four formats.
    pub fn is_chat(&self) -> bool {
        let endings = ["/chat/completions", "/responses", "/messages", "/api/chat"];
        self.method == "POST" && endings.iter().any(|ending| self.path.ends_with(ending))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn messages(&self) -> &[Value] {
        self.body.get("input").unwrap_or(&self.body["messages"]).list()
    }

    pub fn roles(&self) -> Vec<&str> {
        self.messages().iter().map(|message| message["role"].text()).collect()
    }

    /// The text of each message with this role.
    pub fn texts(&self, role: &str) -> Vec<String> {
        self.messages().iter().filter(|message| message["role"] == role).map(text_of).collect()
    }

    pub fn system(&self) -> String {
        self.texts("system").concat()
    }

    /// The text of the newest message, whatever its role.
    pub fn last_text(&self) -> String {
        text_of(self.messages().last().unwrap())
    }

    /// The text of all messages.
    pub fn all_text(&self) -> String {
        self.messages().iter().map(text_of).collect::<Vec<_>>().join("\n")
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool.get("function").unwrap_or(tool)["name"].text()).collect()
    }

    /// False for a request for a summary or a verdict.
    pub fn allows_tools(&self) -> bool {
        let choice = &self.body["tool_choice"];
        !self.tools().is_empty() && choice != "none" && choice["type"] != "none"
    }

    /// The size by which the scripted model reports usage: a token for every four bytes.
    pub fn tokens(&self) -> u64 {
        self.bytes.len() as u64 / 4
    }

    /// Whether the reply is over, because it was sent or because the daemon hung up.
    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::SeqCst)
    }

    #[track_caller]
    pub fn until_closed(&self) {
        eventually("the model's stream is closed", || self.is_closed());
    }
}

/// A part that is not text, such as an image, appears as its JSON.
pub(super) fn text_of(message: &Value) -> String {
    let text = |part: &Value| part["text"].as_str().map_or_else(|| part.to_string(), str::to_owned);
    match &message["content"] {
        Value::Array(parts) => parts.iter().map(text).collect(),
        content => content.as_str().unwrap_or_default().into(),
    }
}
