//! A tool that no other code knows by name, run by the real runner through the real gate.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use cxagent_permission::Access;
use cxagent_protocol::paths::Paths;
use cxagent_protocol::{AssistantMessage, EditMode, OnAsk, SessionUpdated, Settings, ToolCall};
use serde_json::json;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::agent::calls::ParsedCall;
use crate::agent::context::AgentContext;
use crate::agent::core::Core;
use crate::agent::runner::ToolRunner;
use crate::agent::toolset::Toolset;
use crate::session::{
    FileChange, Origin, PendingMessage, Registry, TurnKind, TurnRequest, Version, new_id,
};
use crate::store::Store;
use crate::tool::{
    BuiltIn, CallContext, PreparedCall, ToolEffect, ToolFlags, ToolResult, Workspace, off_thread,
    required,
};

const TOUCH: BuiltIn = BuiltIn {
    name: "touch",
    description: "Creates empty files.",
    parameters: &[required("names")],
    flags: ToolFlags::WRITES_FILES,
    prepare: |arguments, workspace| {
        let names = arguments.text("names").split(' ');
        Ok(Box::new(Touch { paths: names.map(|name| workspace.cwd.join(name)).collect() }))
    },
};

struct Touch {
    paths: Vec<PathBuf>,
}

#[async_trait]
impl PreparedCall for Touch {
    fn summary(&self) -> String {
        "Touch files".into()
    }

    fn access(&self) -> Access {
        Access::Write { paths: self.paths.clone(), shows_content: false }
    }

    async fn run(self: Box<Self>, _: &Workspace, call: CallContext) -> ToolResult {
        off_thread(move || {
            let mut result = ToolResult::text("Touched.");
            for path in self.paths {
                let after = Version::file(b"", None);
                let change = FileChange { path: path.clone(), before: Version::Absent, after };
                call.host.checkpoint(vec![change], &[b""])?;
                fs::write(&path, "").unwrap();
                result.effects.push(ToolEffect::FileChanged { path, diff: String::new() });
            }
            Ok(result)
        })
        .await
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn its_writes_are_reported_and_can_be_undone() {
    let turn = Turn::start(Settings::default(), false);

    assert_eq!(turn.call(TOUCH, "a b").await, "Touched.");

    assert_eq!(turn.files(), ["a", "b"]);
    let paths = ["a", "b"].map(|name| turn.project.join(name));
    let state = turn.agent.session.state();
    assert_eq!(state.checkpoints.changed_files().all, paths);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rule_against_any_of_its_files_stops_the_whole_call() {
    for rule in ["write_file", "write_file(*)", "write_file(a)", "write_file(b)", "touch"] {
        let settings = Settings { deny: Some(vec![rule.into()]), ..Settings::default() };
        let turn = Turn::start(settings, false);

        let result = turn.call(TOUCH, "a b").await;

        assert!(result.starts_with(&format!("The deny rule {rule} refuses")), "{rule}: {result}");
        assert!(turn.files().is_empty(), "{rule}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rules_against_other_files_and_other_tools_leave_it_alone() {
    let rules = ["write_file(c)", "replace_in_file(a)", "read_file(a)"].map(String::from);
    let turn = Turn::start(Settings { deny: Some(rules.into()), ..Settings::default() }, false);

    assert_eq!(turn.call(TOUCH, "a b").await, "Touched.");
}

#[tokio::test(flavor = "multi_thread")]
async fn where_edits_ask_every_one_of_its_files_needs_an_allow_rule() {
    for (rule, files) in [("write_file(a)", &[][..]), ("write_file(*)", &["a", "b"][..])] {
        let allow = Some(vec![rule.into()]);
        let settings = Settings { allow, edits: Some(EditMode::AlwaysAsk), ..Settings::default() };
        let turn = Turn::start(settings, false);

        let result = turn.call(TOUCH, "a b").await;

        assert_eq!(turn.files(), files, "{rule}: {result}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_read_only_agent_is_not_offered_it_and_is_refused_it_even_without_the_flag() {
    let unflagged = BuiltIn { flags: ToolFlags::NONE, ..TOUCH };
    for (tool, refusal) in
        [(TOUCH, "The tool touch is not available here."), (unflagged, "You may only read")]
    {
        let turn = Turn::start(Settings::default(), true);

        let result = turn.call(tool, "a").await;

        assert!(result.starts_with(refusal), "{result}");
        assert!(turn.files().is_empty());
    }
}

/// A running turn in an empty, trusted folder, where nobody can be asked.
struct Turn {
    agent: Arc<AgentContext>,
    project: PathBuf,
    _sessions: Registry,
    _root: TempDir,
}

impl Turn {
    fn start(mut settings: Settings, is_read_only: bool) -> Self {
        let root = TempDir::new().unwrap();
        let [project, config_dir, state_dir] = ["project", "config", "state"].map(|name| {
            let folder = root.path().canonicalize().unwrap().join(name);
            fs::create_dir(&folder).unwrap();
            folder
        });
        let sessions = Registry::new(Store::open(&state_dir).unwrap(), CancellationToken::new());
        let socket = state_dir.join("socket");
        let core = Core::new(Paths { config_dir, state_dir, socket, lasting: None }).unwrap();

        settings.trust = Some(true);
        settings.on_ask = Some(OnAsk::Deny);
        settings.edits.get_or_insert(EditMode::AcceptEdits);
        let origin = Origin { id: new_id(), cwd: project.clone(), ..Origin::default() };
        let start = SessionUpdated { settings, ..SessionUpdated::default() };
        let session = sessions.create(origin, start).unwrap();
        let kind = TurnKind::Answer(PendingMessage { text: "Go.".into(), ..Default::default() });
        let request = TurnRequest { turn_id: "turn".into(), kind, ..TurnRequest::default() };
        let (_, started) = session.transaction().unwrap().submit(request, None).unwrap();

        let mut agent = AgentContext::new(Arc::new(core), session, started.unwrap());
        agent.role.is_read_only = is_read_only;
        agent.transaction().unwrap().deliver().unwrap();
        Self { agent: Arc::new(agent), project, _sessions: sessions, _root: root }
    }

    /// Offers the tool, lets the model call it, and gives the text of the result.
    async fn call(&self, tool: BuiltIn, names: &str) -> String {
        let arguments = json!({"names": names}).as_object().unwrap().clone();
        let call = ToolCall { call_id: "call".into(), name: tool.name.into(), arguments };
        let reply = AssistantMessage { tool_calls: vec![call.clone()], ..Default::default() };
        self.agent.transaction().unwrap().emit(reply).unwrap();

        let mut toolset = Toolset::default();
        toolset.offer(&self.agent, tool.into_tool());
        let runner =
            ToolRunner::new(self.agent.clone(), Arc::new(toolset), CancellationToken::new());
        Arc::new(runner).answer(&ParsedCall { call, problem: None }).await.unwrap().unwrap()
    }

    fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.project).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}
