//! Runs the turn loop on a fake model and a fake tool, with a real session in a temporary folder.

mod compaction;
mod gate;
mod outcomes;
mod window;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use cxagent_permission::Access;
use cxagent_protocol::paths::Paths;
use cxagent_protocol::{EventBody, SessionUpdated, TurnEnded};
use cxagent_provider::{
    Failure, Message, Model, OnProgress, ProviderConfig, ProviderError, RawCall, Reply, Request,
    Responder, Stop, ToolSpec,
};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::context::AgentContext;
use super::core::Core;
use super::toolset::Toolset;
use super::turn::run_turn_with_model;
use crate::session::{
    Origin, PendingMessage, Registry, SessionHandle, TurnKind, TurnRequest, new_id, new_short_id,
};
use crate::store::Store;
use crate::tool::{CallContext, Prepared, PreparedCall, Tool, ToolFlags, ToolResult, Workspace};

/// A session whose turns run on the fakes.
struct Fixture {
    provider: ProviderConfig,
    /// The requests that the model got in the last turn.
    requests: Vec<SeenRequest>,
    tool: Arc<EchoTool>,
    session: Arc<SessionHandle>,
    core: Arc<Core>,
    _registry: Registry,
    _folder: TempDir,
}

impl Fixture {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let paths = Paths {
            config_dir: root.join("config"),
            state_dir: root.join("state"),
            socket: root.join("unused.sock"),
            lasting: None,
        };
        let cwd = root.join("work");
        for dir in [&paths.config_dir, &paths.state_dir, &cwd] {
            std::fs::create_dir(dir).unwrap();
        }
        let store = Store::open(&paths.state_dir).unwrap();
        let registry = Registry::new(store, CancellationToken::new());
        let origin = Origin { id: new_id(), cwd, ..Origin::default() };
        Self {
            provider: ProviderConfig { name: "fake".into(), ..ProviderConfig::default() },
            requests: Vec::new(),
            tool: Arc::new(EchoTool::new()),
            session: registry.create(origin, SessionUpdated::default()).unwrap(),
            core: Arc::new(Core::new(paths).unwrap()),
            _registry: registry,
            _folder: folder,
        }
    }

    /// Runs a turn to its end. `script` gets the number of each request, from 0, and the request.
    async fn run(
        &mut self,
        request: TurnRequest,
        script: impl Fn(usize, &SeenRequest) -> Action + Send + Sync + 'static,
    ) -> TurnEnded {
        let (_, started) = self.session.transaction().unwrap().submit(request, None).unwrap();
        let agent = AgentContext::new(self.core.clone(), self.session.clone(), started.unwrap());
        let agent = Arc::new(agent);
        let fake = Arc::new(FakeModel {
            script: Box::new(script),
            requests: Mutex::default(),
            cancel: agent.cancel.clone(),
        });
        let model = Model::in_process(Arc::new(self.provider.clone()), fake.clone());
        let mut toolset = Toolset::default();
        toolset.tools.push(self.tool.clone());

        let outcome = run_turn_with_model(&agent, async { Ok(model) }, async { Ok(toolset) }).await;

        assert!(agent.finish(outcome).is_none());
        self.requests = fake.requests.lock().clone();
        match self.session.ended(&agent.request.turn_id).await.unwrap().body {
            EventBody::TurnEnded(ended) => ended,
            other => panic!("the turn ended with {other:?}"),
        }
    }

    fn tool_runs(&self) -> usize {
        self.tool.runs.load(Ordering::Relaxed)
    }
}

fn prompt(text: &str) -> TurnRequest {
    let message = PendingMessage { text: text.into(), ..PendingMessage::default() };
    TurnRequest {
        turn_id: new_short_id(),
        kind: TurnKind::Answer(message),
        ..TurnRequest::default()
    }
}

/// What the fake model does with a request.
#[expect(clippy::large_enum_variant, reason = "a test makes only a few")]
enum Action {
    Reply(Reply),
    Fail(Failure),
    Hang,
    /// The user cancels the turn while the model hangs.
    CancelTurn,
}

fn say(text: &str) -> Action {
    Action::Reply(Reply { text: text.into(), ..Reply::default() })
}

/// A reply that the output limit cuts.
fn cut(text: &str) -> Action {
    Action::Reply(Reply { text: text.into(), stop: Stop::Length, ..Reply::default() })
}

fn call_echo(text: &str) -> Action {
    Action::Reply(echo_reply(text))
}

fn echo_reply(text: &str) -> Reply {
    let arguments = json!({"text": text}).to_string();
    let call = RawCall { id: String::new(), name: "echo".into(), arguments };
    Reply { calls: vec![call], ..Reply::default() }
}

#[derive(Clone)]
struct SeenRequest {
    /// Only a request for a summary forbids calls.
    wants_summary: bool,
    has_tools: bool,
    /// The texts of the messages.
    texts: Vec<String>,
}

impl SeenRequest {
    fn mentions(&self, part: &str) -> bool {
        self.texts.iter().any(|text| text.contains(part))
    }
}

type Script = dyn Fn(usize, &SeenRequest) -> Action + Send + Sync;

struct FakeModel {
    script: Box<Script>,
    requests: Mutex<Vec<SeenRequest>>,
    cancel: CancellationToken,
}

impl Responder for FakeModel {
    fn respond<'a>(
        &'a self,
        request: &'a Request<'_>,
        _on_progress: OnProgress<'a>,
    ) -> BoxFuture<'a, Result<Reply, ProviderError>> {
        let texts = request.messages.iter().map(|message| text_of(message).to_owned());
        let seen = SeenRequest {
            wants_summary: request.forbid_tools,
            has_tools: !request.tools.is_empty(),
            texts: texts.collect(),
        };
        let mut requests = self.requests.lock();
        let action = (self.script)(requests.len(), &seen);
        requests.push(seen);
        Box::pin(async move {
            match action {
                Action::Reply(reply) => Ok(reply),
                Action::Fail(kind) => {
                    Err(ProviderError::new(kind, &ProviderConfig::default(), "it failed", ""))
                }
                Action::Hang => std::future::pending().await,
                Action::CancelTurn => {
                    self.cancel.cancel();
                    std::future::pending().await
                }
            }
        })
    }
}

fn text_of(message: &Message) -> &str {
    match message {
        Message::User { text, .. } | Message::Assistant { text, .. } => text,
        Message::Tool { output, .. } => output,
    }
}

/// A tool that returns its argument `text`, and panics if that is `panic`.
struct EchoTool {
    spec: ToolSpec,
    runs: Arc<AtomicUsize>,
}

impl EchoTool {
    fn new() -> Self {
        let parameters = json!({"type": "object"});
        let spec = ToolSpec {
            name: "echo".into(),
            description: "Echoes.".into(),
            parameters: parameters.into(),
            grammar: None,
        };
        Self { spec, runs: Arc::default() }
    }
}

impl Tool for EchoTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn flags(&self) -> ToolFlags {
        ToolFlags::NONE
    }

    fn prepare(&self, arguments: &Map<String, Value>, _workspace: &Workspace) -> Prepared {
        let text = arguments["text"].as_str().unwrap().to_owned();
        Ok(Box::new(EchoCall { text, runs: self.runs.clone() }))
    }
}

struct EchoCall {
    text: String,
    runs: Arc<AtomicUsize>,
}

#[async_trait]
impl PreparedCall for EchoCall {
    fn summary(&self) -> String {
        "Echo".into()
    }

    fn access(&self) -> Access {
        Access::Free
    }

    async fn run(self: Box<Self>, _workspace: &Workspace, _call: CallContext) -> ToolResult {
        self.runs.fetch_add(1, Ordering::Relaxed);
        assert_ne!(self.text, "panic", "the tool was told to panic");
        ToolResult::text(self.text)
    }
}
