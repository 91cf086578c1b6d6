//! Calls the file tools in a temp folder, as the agent would after the gate.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cxagent_core::session::{self, FileChange};
use cxagent_core::tool::{
    CallContext, ConnectionGate, Prepared, ToolCaller, ToolError, ToolHost, ToolResult, Workspace,
};
use cxagent_permission::{Access, Grant};
use cxagent_protocol::{Approver, Ask, AskClosed, Variables};
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::{edit, read, search};

/// An empty project in a temporary home folder.
pub struct Fixture {
    pub workspace: Workspace,
    _root: TempDir,
}

impl Fixture {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        let real = root.path().canonicalize().unwrap();
        fs::create_dir(real.join("project")).unwrap();
        let workspace = Workspace {
            cwd: real.join("project"),
            env: Variables::from([("HOME".into(), real.display().to_string())]).into(),
            keys: Arc::default(),
            output_cap: 50_000,
            output_dir: real.join("outputs"),
            shell_timeout: Duration::from_secs(120),
            unsaved: Vec::new(),
            jobs: Arc::default(),
            agent: "test".into(),
            has_job_tool: false,
            jobs_end_with_run: false,
            enclosure: Arc::default(),
            temp_dir: real.join("tmp"),
            has_own_tmp: false,
            scratch: cxagent_os::Scratch::new(&real),
            limits: Default::default(),
        };
        Self { workspace, _root: root }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.workspace.cwd.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn prepare(&self, tool: &str, arguments: Value) -> Prepared {
        let tools = [read::TOOL, edit::WRITE, edit::REPLACE, search::GLOB, search::GREP];
        let declaration = tools.into_iter().find(|declaration| declaration.name == tool).unwrap();
        declaration.into_tool().prepare(arguments.as_object().unwrap(), &self.workspace)
    }

    pub async fn run(&self, tool: &str, arguments: Value) -> ToolResult {
        self.run_as(call(), tool, arguments).await
    }

    pub async fn run_as(&self, call: CallContext, tool: &str, arguments: Value) -> ToolResult {
        match self.prepare(tool, arguments) {
            Ok(prepared) => prepared.run(&self.workspace, call).await,
            Err(error) => ToolResult::error(error),
        }
    }
}

/// The context of a call whose grant hides everything named `private`.
pub fn call() -> CallContext {
    let hides = Arc::new(|path: &std::path::Path| path.ends_with("private"));
    CallContext {
        id: "call".into(),
        grant: Grant { hides, ..Grant::plain(Approver::Boundary) },
        is_from_model: false,
        seen_hashes: Default::default(),
        cancel: CancellationToken::new(),
        host: Arc::new(FakeHost::default()),
    }
}

/// A host that has nobody to ask and refuses every further access.
#[derive(Default)]
pub struct FakeHost {
    /// The changes that were stored for undo.
    pub changes: Mutex<Vec<FileChange>>,
    pub contents: Mutex<Vec<Vec<u8>>>,
    /// Whether storing an edit fails, as it does on a full disk.
    pub is_disk_full: bool,
}

#[async_trait]
impl ToolHost for FakeHost {
    fn leave_running(&self, _: Arc<cxagent_os::Job>) {}

    async fn overdue(&self) {}

    fn stream(&self, _: &str) {}

    async fn steered(&self) {}

    async fn authorize(&self, _: Access, _: String) -> Result<Grant, ToolError> {
        Err("Refused.".into())
    }

    fn connection_gate(&self, _: CancellationToken) -> Arc<dyn ConnectionGate> {
        unreachable!("no call is contained here")
    }

    fn checkpoint(&self, changes: Vec<FileChange>, contents: &[&[u8]]) -> Result<(), ToolError> {
        if self.is_disk_full {
            return Err("The disk is full.".into());
        }
        self.changes.lock().extend(changes);
        self.contents.lock().extend(contents.iter().map(|content| content.to_vec()));
        Ok(())
    }

    async fn ask(&self, _: Ask) -> session::Result<Option<AskClosed>> {
        Ok(None)
    }
}

#[async_trait]
impl ToolCaller for FakeHost {
    async fn call_tool(&self, _: &str, _: &str, _: Map<String, Value>) -> ToolResult {
        ToolResult::error("Refused.")
    }
}

/// The seed is fixed, so that a failure repeats.
pub fn property_config() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
