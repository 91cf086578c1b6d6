//! Gives an event to the hook handlers, and gathers what they say. `admission.rs` and `aftermath.rs`
//! act on that for a call, and `turn_hooks.rs` for a turn.

use std::sync::Arc;

use cxagent_permission::{Access, RUN_SHELL};
use cxagent_protocol::{Ask, Hook, ToolCall};
use serde_json::{Map, Value};

use super::hooks::{CallInfo, HookAnswer, HookContext, HookEvent, HookHandler};
use super::runner::ToolRunner;
use crate::session::{Result, new_short_id};
use crate::tool::{PreparedCall, SingleEdit, Workspace, cap};

/// A longer text for the model is cut, and saved whole in a file.
const MAX_TEXT_BYTES: usize = 10_000;

impl ToolRunner {
    /// Gives the event to each handler of its hook in turn, until one blocks it.
    pub async fn fire(&self, event: &HookEvent) -> Result<HookAnswer> {
        let mut all = HookAnswer::default();
        for handler in self.handlers_of(event.hook()) {
            all.merge(self.run_handler(handler, event).await?);
            if all.block.is_some() {
                break;
            }
        }
        Ok(all)
    }

    pub(super) async fn run_ask_hooks(&self, ask: &Ask) -> Result<()> {
        let event = HookEvent::Ask {
            id: ask.ask_id.clone(),
            kind: ask.kind,
            summary: ask.summary.clone(),
            tool: ask.tool.clone(),
            reason: ask.reason.clone(),
        };
        self.fire(&event).await?;
        Ok(())
    }

    pub(super) fn handlers_of(&self, hook: Hook) -> Vec<&dyn HookHandler> {
        let is_about_check = self.check.is_some() && hook != Hook::Ask;
        let mut handlers = Vec::new();
        for handler in &self.toolset.hook_handlers {
            if handler.handles(hook)
                && !is_about_check
                && !self.suppressed_hooks.contains(&handler.title())
            {
                handlers.push(handler.as_ref());
            }
        }
        handlers
    }

    /// A handler that fails gives the user a warning. Before a call, it also blocks that call.
    pub(super) async fn run_handler(
        &self,
        handler: &dyn HookHandler,
        event: &HookEvent,
    ) -> Result<HookAnswer> {
        let _hold = self.agent.session.pause().hold_now();
        let mut runner = self.clone();
        runner.suppressed_hooks.push(handler.title());
        // A handler's own calls are never the user's, and what a hook said of one call is not for them.
        runner.check = None;
        runner.ruling = Default::default();
        let context =
            HookContext { agent: &self.agent, cancel: &self.cancel, host: Arc::new(runner) };
        let hook = event.hook();
        let mut answer = match handler.run(event, context).await {
            Ok(answer) => answer,
            Err(error) => {
                let warning = format!("The {hook} hook of {} failed: {error:#}", handler.title());
                if !self.cancel.is_cancelled() {
                    self.agent.root().transaction()?.warn_once(&warning)?;
                }
                let mut answer = HookAnswer::default();
                if hook == Hook::ToolBefore {
                    answer.block = Some(format!("The call was refused. {warning}"));
                }
                answer
            }
        };
        for text in answer.context.iter_mut().chain(&mut answer.block) {
            self.fit(text, MAX_TEXT_BYTES.min(self.workspace.output_cap));
        }
        if let Some(output) = &mut answer.output {
            self.fit(output, self.workspace.output_cap);
        }
        if let Some(reason) = &answer.halt {
            self.toolset.halt.get_or_init(|| reason.clone());
        }
        Ok(answer)
    }

    fn fit(&self, text: &mut String, output_cap: usize) {
        self.workspace.keys.hide(text);
        if text.len() > output_cap {
            let workspace = Workspace { output_cap, ..self.workspace.clone() };
            *text = cap(std::mem::take(text), &workspace, &new_short_id());
        }
    }

    /// A hook's event names one path, so hooks are told of a write of several files once for each.
    /// What is typed into a job comes as a command, so that a guard on commands holds as a rule does.
    pub(super) fn calls_for_hooks(
        &self,
        call: &ToolCall,
        prepared: &dyn PreparedCall,
    ) -> Vec<CallInfo> {
        if self.toolset.hook_handlers.is_empty() {
            return Vec::new();
        }
        let info = |tool: &str, args: Map<String, Value>, access: Access| CallInfo {
            tool: tool.to_owned(),
            args,
            plugin: self.callers.last().cloned(),
            target: (&access).into(),
            call_id: call.call_id.clone(),
            server_and_tool: self.tool(tool).ok().and_then(|tool| tool.server_and_tool()),
            access,
        };
        let access = prepared.access();
        if let Access::Input { lines, .. } = &access {
            let arguments = Map::from_iter([("command".to_owned(), Value::from(lines.as_str()))]);
            return vec![info(RUN_SHELL, arguments, access)];
        }
        let Access::Write { paths, shows_content } = access else {
            return vec![info(&call.name, call.arguments.clone(), access)];
        };
        let single = |path| Access::Write { paths: vec![path], shows_content };
        let mut calls = Vec::new();
        for SingleEdit { tool, arguments, path } in prepared.single_edits() {
            calls.push(info(tool, arguments, single(path)));
        }
        if calls.is_empty() {
            for path in paths {
                calls.push(info(&call.name, call.arguments.clone(), single(path)));
            }
        }
        calls
    }
}
