//! An editor that drives `cxagent acp` in plain JSON, and keeps every message in order.

use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Child;

use crate::support::*;

pub struct Editor<'a> {
    daemon: &'a Daemon,
    bridge: Child,
    pub wire: Client,
    /// All that the bridge has sent, as far as it was read.
    pub seen: Vec<Value>,
    /// The session that calls are for.
    pub session_id: String,
    /// The MCP servers that it gives to each session.
    pub servers: Vec<Value>,
}

impl<'a> Editor<'a> {
    pub fn start(daemon: &'a Daemon) -> Self {
        Self::with(daemon, json!({}))
    }

    pub fn with(daemon: &'a Daemon, capabilities: Value) -> Self {
        Self::spawn(daemon, &[], capabilities)
    }

    pub fn through(daemon: &'a Daemon, relay: &Relay) -> Self {
        Self::spawn(daemon, &["--socket", relay.socket.to_str().unwrap()], json!({}))
    }

    fn spawn(daemon: &'a Daemon, flags: &[&str], capabilities: Value) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let end = || OwnedFd::from(theirs.try_clone().unwrap());
        let mut command = daemon.command(env!("CARGO_BIN_EXE_cxagent"));
        let bridge = command.args(flags).arg("acp").stdin(end()).stdout(end()).spawn().unwrap();
        let wire = Client::over(ours).unwrap();
        let mut editor = Self {
            daemon,
            bridge,
            wire,
            seen: Vec::new(),
            session_id: String::new(),
            servers: Vec::new(),
        };
        editor
            .call("initialize", json!({"protocolVersion": 1, "clientCapabilities": capabilities}));
        editor
    }

    /// Starts a session in the workspace, and gives it as other clients see it.
    pub fn new_session(&mut self) -> Session<'a> {
        self.session_id = self.open("session/new")["sessionId"].text().into();
        Session { daemon: self.daemon, id: self.session_id.clone() }
    }

    /// Calls `session/load` or `session/resume`.
    pub fn join(&mut self, method: &str, session: &Session) -> Value {
        self.session_id.clone_from(&session.id);
        self.open(method)
    }

    fn open(&mut self, method: &str) -> Value {
        self.call(method, json!({"cwd": self.daemon.workspace, "mcpServers": self.servers}))
    }

    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        params["sessionId"] = json!(self.session_id);
        self.wire.send(method, params)
    }

    pub fn prompt(&mut self, text: &str) -> u64 {
        self.send("session/prompt", json!({"prompt": [{"type": "text", "text": text}]}))
    }

    /// Sends a prompt, and gives its stop reason.
    #[track_caller]
    pub fn run(&mut self, text: &str) -> Value {
        let id = self.prompt(text);
        self.result(id)["stopReason"].take()
    }

    pub fn cancel(&mut self) {
        let params = json!({"sessionId": self.session_id});
        let cancel = json!({"jsonrpc": "2.0", "method": "session/cancel", "params": params});
        self.wire.send_line(cancel.to_string());
    }

    pub fn answer(&mut self, request: &Value, result: Value) {
        let answer = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
        self.wire.send_line(answer.to_string());
    }

    pub fn choose(&mut self, request: &Value, option: &str) {
        self.answer(request, json!({"outcome": {"outcome": "selected", "optionId": option}}));
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.result(id)
    }

    #[track_caller]
    pub fn refused(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.error(id)
    }

    #[track_caller]
    pub fn result(&mut self, id: u64) -> Value {
        let reply = self.reply(id);
        assert!(reply.get("result").is_some(), "expected a result: {reply}");
        reply["result"].clone()
    }

    #[track_caller]
    pub fn error(&mut self, id: u64) -> Value {
        let reply = self.reply(id);
        assert!(reply.get("error").is_some(), "expected an error: {reply}");
        reply["error"].clone()
    }

    fn reply(&mut self, id: u64) -> Value {
        self.until(|message| message["id"] == id && message["method"].is_null())
    }

    pub fn until_method(&mut self, method: &str) -> Value {
        self.until(|message| message["method"] == method)
    }

    pub fn until_update(&mut self, kind: &str) -> Value {
        let mut message =
            self.until(|message| message["params"]["update"]["sessionUpdate"] == kind);
        message["params"]["update"].take()
    }

    /// Reads up to the next message that has this text anywhere.
    pub fn until_text(&mut self, text: &str) -> Value {
        self.until(|message| message.to_string().contains(text))
    }

    pub fn until(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let message = self.wire.receive();
            self.seen.push(message.clone());
            if wanted(&message) {
                return message;
            }
        }
    }

    /// The updates of one kind that were read so far.
    pub fn updates(&self, kind: &str) -> Vec<&Value> {
        let updates = self.seen.iter().map(|message| &message["params"]["update"]);
        updates.filter(|update| update["sessionUpdate"] == kind).collect()
    }

    /// Closes stdin, after which the bridge must exit with 0.
    pub fn quit(mut self) {
        self.wire.socket().shutdown(Shutdown::Write).unwrap();
        eventually("the bridge exits", || self.bridge.try_wait().unwrap().is_some());
        assert!(self.bridge.wait().unwrap().success());
    }
}

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        self.bridge.kill().and_then(|()| self.bridge.wait()).unwrap();
        if std::thread::panicking() {
            self.seen.iter().for_each(|message| eprintln!("{:.600}", message.to_string()));
        }
    }
}

/// The text of message chunks.
pub fn text_of(chunks: Vec<&Value>) -> String {
    chunks.iter().map(|chunk| chunk["content"]["text"].text()).collect()
}
