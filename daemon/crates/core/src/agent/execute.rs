//! Carries out one call, for the model or for a plugin. Every call passes the gate here.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use cxagent_permission::{Access, Grant, RUN_SHELL, contained_grant};
use cxagent_protocol::{Approver, PluginCalled, Refuser, SessionUpdated, ToolCall, ToolStarted};
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::admission::Candidate;
use super::call_host::CallHost;
use super::deltas::DeltaBuffer;
use super::gate::{DENIED, Refusal};
use super::hooks::{CommandTerms, HookHost};
use super::runner::{MAX_OUTPUT_BYTES, ToolRunner};
use crate::session::{Author, Error, Result, new_short_id};
use crate::tool::{
    CallContext, Handover, PreparedCall, ToolCaller, ToolEffect, ToolError, ToolResult, Workspace,
};

/// How deep plugins may call each other's tools.
const MAX_NESTING: usize = 8;
/// An ask for a connection that a hook's command makes names this as its caller.
const HOOK_CALLER: &str = "project's hook";

impl ToolRunner {
    /// Takes a call through the hooks and the gate, and runs it if they allow it. It gives `None`
    /// if a cancel kept the call from starting.
    #[tracing::instrument(name = "call", level = "error", skip_all, fields(id = %call.call_id, tool = %call.name))]
    pub(super) async fn execute(
        self: &Arc<Self>,
        call: &ToolCall,
        prepared: Box<dyn PreparedCall>,
    ) -> Result<Option<ToolResult>> {
        let agent = &self.agent;
        let mut candidate = Candidate::new(self.normalized(call), prepared);
        let admission = Box::pin(self.admit(&mut candidate)).await?;
        if self.cancel.is_cancelled() {
            return Ok(None);
        }
        let Candidate { call, mut prepared, is_rewritten, mut context, .. } = candidate;
        let call = &call;
        let access = prepared.access();
        let summary = prepared.summary();
        if is_rewritten {
            context.insert(0, format!("[A hook changed the call to: {summary:.500}]"));
        }
        // A plugin may parse the result of its call, so only the model gets the additions.
        if !self.is_for_model() {
            context.clear();
        }
        let grant = match admission {
            Ok(grant) => grant,
            Err(refusal) => {
                // The reason stays out of the daemon's log, because it may quote the arguments.
                tracing::info!("call refused");
                return Ok(Some(ToolResult::from(refusal).with_additions(context)));
            }
        };
        // Any other call is a part of work that a restart waits for already.
        let mut hold = None;
        if self.is_for_model() {
            hold = self.cancel.run_until_cancelled(agent.hold()).await;
            if hold.is_none() {
                return Ok(None);
            }
            if self.settle_asks(Some(&call.call_id))? {
                return Ok(Some(Refusal::new(Refuser::Person, DENIED).into()));
            }
        }
        if let Err(error) = self.require_saved(&access) {
            return Ok(Some(ToolResult::error(error)));
        }
        let handover =
            match self.cancel.run_until_cancelled(self.find_client(call, &mut *prepared)).await {
                Some(Ok(handover)) => handover,
                Some(Err(error)) => return Ok(Some(ToolResult::error(error))),
                None => return Ok(None),
            };
        let child_id = match prepared.create_child() {
            Ok(child_id) => child_id,
            Err(error) => return Ok(Some(ToolResult::error(error))),
        };
        let mut _child_hold = None;
        if let Some(child_id) = &child_id {
            agent.core.providers.release(&agent.caller());
            // Only the model's own call can be taken up by the next daemon.
            if !self.is_for_model() {
                _child_hold = Some(agent.session.pause().hold_session(&child_id.as_str().into()));
            }
        }
        let mut started = ToolStarted {
            call_id: call.call_id.clone(),
            name: call.name.clone(),
            summary,
            approved_by: grant.by,
            child_id,
            ..ToolStarted::default()
        };
        // A client begins as soon as it sees the event, so that waits until changes are recorded.
        let mut late_start = None;
        if let Some(Handover { client_id, arguments }) = handover {
            started.client_id = Some(client_id);
            started.arguments = Some(arguments);
            late_start = Some(started);
        } else {
            self.report_start(started)?;
            // After a crash the log must show every call that may have had an effect.
            if !matches!(access, Access::Read { .. }) {
                agent.session.committed().await?;
            }
        }
        if let Some(hold) = hold.filter(|_| !prepared.only_waits()) {
            agent.transaction()?.hold_for_call(&call.call_id, hold);
        }
        let hooked_calls = self.calls_for_hooks(call, &*prepared);
        // The model needs no telling of what its own calls change.
        let may_change_files = self.is_for_model()
            && matches!(access, Access::Write { .. } | Access::Command { .. } | Access::External);
        if may_change_files {
            agent.look_at_files(Author::Other).await?;
        }
        let started = Instant::now();
        let result = Box::pin(self.run(call, prepared, &access, grant, late_start)).await?;
        let duration = started.elapsed();
        if may_change_files {
            agent.look_at_files(Author::Agent).await?;
        }
        let result = Box::pin(self.run_after_hooks(hooked_calls, result, duration)).await?;
        Ok(Some(result.with_additions(context)))
    }

    /// A file may have got unsaved changes since the call was checked, as while an ask waited.
    fn require_saved(&self, access: &Access) -> Result<(), ToolError> {
        let Access::Write { paths, .. } = access else { return Ok(()) };
        match self.agent.root().session.unsaved().iter().find(|path| paths.contains(path)) {
            Some(path) => Err(ToolError::unsaved(path.display())),
            None => Ok(()),
        }
    }

    async fn find_client(
        &self,
        call: &ToolCall,
        prepared: &mut dyn PreparedCall,
    ) -> Result<Option<Handover>, ToolError> {
        let handover = prepared.find_client(&call.call_id).await?;
        // A plugin's call has no `tool.started`, so the client would never learn of it.
        if handover.is_some() && !self.is_for_model() {
            return Err(format!("Only the model can call {}, a client's tool.", call.name).into());
        }
        Ok(handover)
    }

    /// Runs a call that the gate has allowed, and hides API keys in its result.
    pub(super) async fn run(
        self: &Arc<Self>,
        call: &ToolCall,
        prepared: Box<dyn PreparedCall>,
        access: &Access,
        mut grant: Grant,
        late_start: Option<ToolStarted>,
    ) -> Result<ToolResult> {
        if let Some(sandbox) = &mut grant.sandbox {
            // The command's own environment may lack the variables that name credential files.
            sandbox.hide_credentials(&self.agent.env, &self.workspace.cwd);
        }
        // Both may wait for the project's index, and their waits must not add up.
        let terms = grant.clone();
        let (recording, follow_up) = tokio::join!(
            self.begin_recording(access, &terms),
            self.agent.contain(access, &mut grant, &self.cancel)
        );
        let (recording, follow_up) = match (recording?, follow_up) {
            (Ok(recording), Ok(follow_up)) => (recording, follow_up),
            (Err(refusal), _) => return Ok(ToolResult::error(refusal)),
            (_, Err(error)) => {
                return Ok(ToolResult::error(format!("Nothing was run: {error:#}.")));
            }
        };
        if let Some(started) = late_start {
            self.report_start(started)?;
        }
        let workspace = self.workspace_for(access, &grant);
        let host = Arc::new(CallHost {
            runner: self.clone(),
            call: call.clone(),
            output: DeltaBuffer::default(),
            job: Mutex::default(),
        });
        // The shell that runs git's hooks can't be passed to another daemon.
        let has_git_hooks = grant.git_access.as_ref().is_some_and(|git| !git.hooks.is_empty());
        let watch = follow_up.watch();
        let context = CallContext {
            id: call.call_id.clone(),
            grant,
            is_from_model: self.is_for_model(),
            seen_hashes: self.seen_hashes(access),
            cancel: self.cancel.clone(),
            host: host.clone(),
        };
        let mut result = host.output.during(&self.agent, prepared.run(&workspace, context)).await?;
        for report in self.agent.follow_up(follow_up).await? {
            result.text += &format!("\n[{report}]");
        }
        let job = host.job.lock().take();
        if let Some(job) = job.as_ref().filter(|_| !has_git_hooks) {
            self.note_job(job, call, recording.is_open(), watch);
        }
        recording.finish(&self.agent, job.as_deref()).await?;
        self.workspace.keys.hide(&mut result.text);
        for effect in &mut result.effects {
            if let ToolEffect::FileChanged { diff, .. } = effect {
                self.workspace.keys.hide(diff);
            }
        }
        Ok(result)
    }

    /// A command that nobody approved gets no credentials, unless the config lists them.
    fn workspace_for(&self, access: &Access, grant: &Grant) -> Workspace {
        let mut workspace = self.workspace.clone();
        // What a hook in the sandbox exports must not reach a command that has more rights.
        if grant.is_contained && grant.git_access.is_none() {
            let memory = self.agent.root().session.hook_memory().lock();
            workspace.env = workspace.env.with_all(&memory.confined_exports);
        }
        let is_unapproved = grant.is_unreviewed();
        if is_unapproved && matches!(access, Access::Command { .. }) {
            workspace.env = workspace.env.without_credentials(&self.agent.config().sandbox.env);
        }
        workspace
    }

    fn seen_hashes(&self, access: &Access) -> HashMap<PathBuf, String> {
        let mut hashes = HashMap::new();
        if let Access::Write { paths, .. } = access
            && self.is_for_model()
        {
            let state = self.agent.session.state();
            for path in paths {
                if let Some(hash) = state.file_hashes.get(path) {
                    hashes.insert(path.clone(), hash.clone());
                }
            }
        }
        hashes
    }

    fn report_start(&self, started: ToolStarted) -> Result<()> {
        let mut transaction = self.agent.transaction()?;
        if let Some(check) = &self.check {
            transaction.emit(check.clone())?;
            return Ok(());
        }
        let Some(plugin) = self.callers.last().cloned() else {
            transaction.emit(started)?;
            return Ok(());
        };
        let ToolStarted { call_id, name, summary, approved_by, child_id, .. } = started;
        transaction.emit(PluginCalled { plugin, call_id, name, summary, approved_by, child_id })?;
        Ok(())
    }

    async fn execute_for_plugin(self: Arc<Self>, call: ToolCall) -> Result<ToolResult, ToolError> {
        if self.callers.len() > MAX_NESTING {
            return Err(format!("Plugins' calls are nested over {MAX_NESTING} deep.").into());
        }
        let prepared = self.tool(&call.name)?.prepare(&call.arguments, &self.workspace)?;
        let Some(result) = self.execute(&call, prepared).await? else {
            return Err("Cancelled.".into());
        };
        for effect in &result.effects {
            match effect {
                ToolEffect::Todos(todos) => {
                    let update =
                        SessionUpdated { todos: Some(todos.clone()), ..Default::default() };
                    self.agent.transaction()?.emit(update)?;
                }
                // The model doesn't see the result, so no file counts as read, nor a skill as loaded.
                ToolEffect::FileSeen { .. } | ToolEffect::SkillLoaded(_) => {}
                // The record of changes has this already.
                ToolEffect::FileChanged { .. } => {}
            }
        }
        Ok(result)
    }
}

#[async_trait]
impl HookHost for ToolRunner {
    async fn run_command(
        &self,
        command: Box<dyn PreparedCall>,
        terms: CommandTerms,
        cancel: CancellationToken,
    ) -> Result<ToolResult> {
        let plain = Grant::plain(Approver::Person);
        let (access, grant) = match terms {
            CommandTerms::Plain => (Access::Free, plain),
            CommandTerms::Recorded => (Access::External, plain),
            CommandTerms::Contained => {
                (command.access(), contained_grant(self.agent.policy()?).map_err(Error::internal)?)
            }
        };
        let mut runner = Self { cancel, ..self.clone() };
        runner.callers.push(HOOK_CALLER.to_owned());
        let arguments = Map::from_iter([("command".to_owned(), command.summary().into())]);
        let call = ToolCall { call_id: new_short_id(), name: RUN_SHELL.into(), arguments };
        Box::pin(Arc::new(runner).run(&call, command, &access, grant, None)).await
    }
}

#[async_trait]
impl ToolCaller for ToolRunner {
    async fn call_tool(
        &self,
        plugin: &str,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> ToolResult {
        let mut runner = self.clone();
        runner.callers.push(plugin.to_owned());
        runner.workspace.output_cap = MAX_OUTPUT_BYTES;
        let call = ToolCall { call_id: new_short_id(), name: tool.to_owned(), arguments };
        // The call gets a task of its own, so that nested calls don't pile up on one stack.
        let execution = Arc::new(runner).execute_for_plugin(call).in_current_span();
        match AbortOnDropHandle::new(tokio::spawn(execution)).await {
            Ok(result) => result.unwrap_or_else(ToolResult::error),
            Err(error) => ToolResult::error(format!("The tool failed: {error}")),
        }
    }
}
