//! Runs a program that reads one input, such as a hook, and keeps its two outputs apart.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use cxagent_core::tool::{CallContext, PreparedCall, ToolResult, Workspace};
use cxagent_os::{Capture, Captured, capture};
use cxagent_permission::Access;
use tokio::sync::oneshot;

use super::confinement::{add_proxy, confine, equip};
use super::launch::{UNDER_AGENT, shell};

const MAX_OUTPUT_BYTES: usize = 8 * 1024 * 1024;

pub enum CommandLine {
    Shell(String),
    Words(Vec<String>),
}

pub struct Program {
    pub command: CommandLine,
    pub folder: PathBuf,
    pub variables: Vec<(&'static str, String)>,
    /// No program is looked up in these folders.
    pub distrusted_folders: Vec<PathBuf>,
    /// Whether the daemon serves it as little as it does an agent's command.
    pub acts_for_agent: bool,
    pub stdin: Vec<u8>,
    pub timeout: Duration,
}

struct ProgramCall {
    program: Program,
    outcome: oneshot::Sender<Result<Captured>>,
}

impl Program {
    /// Gives the call, and where its outcome arrives. If the call doesn't run, its result says why.
    pub fn into_call(self) -> (Box<dyn PreparedCall>, oneshot::Receiver<Result<Captured>>) {
        let (outcome, receiver) = oneshot::channel();
        (Box::new(ProgramCall { program: self, outcome }), receiver)
    }

    fn line(&self) -> String {
        match &self.command {
            CommandLine::Shell(line) => line.clone(),
            CommandLine::Words(words) => words.join(" "),
        }
    }

    async fn run(self, workspace: &Workspace, call: &CallContext) -> Result<Captured> {
        let mut env = workspace.env.clone().with(UNDER_AGENT, "1");
        if !self.distrusted_folders.is_empty() {
            env = env.without_programs_in(&self.distrusted_folders);
        }
        for (name, value) in &self.variables {
            env = env.with(name, value);
        }
        let mut sandbox = call.grant.sandbox.clone();
        if let Some(sandbox) = &mut sandbox {
            env = equip(sandbox, env, &self.line(), &self.folder, workspace)?;
            env = confine(sandbox, env, workspace).await?;
        }
        let (env, proxy) = add_proxy(sandbox.as_ref(), env, workspace, call).await?;
        let argv = match self.command {
            CommandLine::Shell(line) => [shell(&env), vec!["-c".into(), line]].concat(),
            CommandLine::Words(words) => words,
        };
        let options = Capture {
            cwd: Some(self.folder),
            env,
            stdin: self.stdin,
            timeout: self.timeout,
            limit: MAX_OUTPUT_BYTES,
            sandbox,
            acts_for_agent: self.acts_for_agent,
            cancel: call.cancel.clone(),
        };
        let captured = capture(&argv, options).await;
        let refusals = match proxy {
            Some(proxy) => proxy.finish().await,
            None => Vec::new(),
        };
        let mut captured = captured?;
        for refusal in refusals {
            captured.stderr.extend(format!("\n[{refusal}]").bytes());
        }
        Ok(captured)
    }
}

#[async_trait]
impl PreparedCall for ProgramCall {
    fn summary(&self) -> String {
        self.program.line()
    }

    fn access(&self) -> Access {
        let dir = self.program.folder.clone();
        Access::Command { line: self.program.line(), dir, outside_sandbox: false }
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let Self { program, outcome } = *self;
        // Nobody listens if the turn has been dropped.
        _ = outcome.send(program.run(workspace, &call).await);
        ToolResult::default()
    }
}
