//! Runs the hook handlers around turns, calls and asks, and acts on what they say.

use std::sync::Arc;

use cxagent_permission::Access;
use cxagent_protocol::{Ask, Hook, ToolCall};

use super::context::AgentContext;
use super::hooks::{CallInfo, CallTarget, HandlerContext, HookEvent, HookHandler, HookOutcome};
use super::runner::ToolRunner;
use super::toolset::Toolset;
use crate::session::{PrivateEntry, Result, TurnOutcome};
use crate::tool::ToolResult;

/// One handler can add this much text at one hook.
const MAX_TEXT_CHARS: usize = 4000;

/// Runs the `turn_start` hooks, and gives the model what they add as notes.
pub(super) async fn run_turn_start_hooks(
    agent: &Arc<AgentContext>,
    toolset: &Arc<Toolset>,
) -> Result<()> {
    let Some(runner) = runner_for_turn_hook(Hook::TurnStart, agent, toolset) else { return Ok(()) };
    let message = agent.request.message();
    let event = || HookEvent::TurnStart {
        prompt: message.map(|message| message.text.clone()),
        origin: message.map(|message| message.origin.clone()),
    };
    for text in runner.run_hooks(Hook::TurnStart, event).await? {
        agent.transaction()?.append_private(PrivateEntry::note(&text))?;
    }
    Ok(())
}

pub(super) async fn run_turn_end_hooks(
    agent: &Arc<AgentContext>,
    toolset: &Arc<Toolset>,
    outcome: &TurnOutcome,
) -> Result<()> {
    let Some(runner) = runner_for_turn_hook(Hook::TurnEnd, agent, toolset) else { return Ok(()) };
    let event = || {
        let ended = outcome.event();
        let state = agent.session.state();
        let turn = state.turns.running.as_ref();
        HookEvent::TurnEnd {
            outcome: ended.outcome,
            text: turn.map(|turn| turn.answer.clone()),
            error: ended.error.map(|error| error.message),
            changed_files: turn.map(|_| state.checkpoints.changed_files().all),
            tokens: turn.map(|turn| turn.usage.tokens()),
        }
    };
    runner.run_hooks(Hook::TurnEnd, event).await?;
    Ok(())
}

/// A sub-agent's turn is a part of its parent's, so it has no hooks of its own.
fn runner_for_turn_hook(
    hook: Hook,
    agent: &Arc<AgentContext>,
    toolset: &Arc<Toolset>,
) -> Option<ToolRunner> {
    let is_handled = toolset.hook_handlers.iter().any(|handler| handler.handles(hook));
    if !is_handled || agent.parent.is_some() {
        return None;
    }
    Some(ToolRunner::new(agent.clone(), toolset.clone(), agent.cancel.clone()))
}

impl ToolRunner {
    /// Returns the refusal, if a handler blocks the call. A handler that fails blocks it too.
    pub(super) async fn run_before_hooks(
        &self,
        call: &ToolCall,
        access: &Access,
    ) -> Result<Option<String>> {
        for handler in self.handlers_of(Hook::ToolBefore) {
            let event = HookEvent::ToolBefore(self.call_info(call, access));
            match self.run_handler(handler, &event).await {
                Ok(HookOutcome::Continue | HookOutcome::AddContext(_)) => {}
                Ok(HookOutcome::Block(reason)) => {
                    let name = handler.name();
                    let refusal =
                        format!("The plugin {name} refused this: {reason:.MAX_TEXT_CHARS$}");
                    return Ok(Some(refusal));
                }
                Err(error) => {
                    let warning = self.warn_of_failure(handler, Hook::ToolBefore, &error)?;
                    return Ok(Some(format!("The call was refused. {warning}")));
                }
            }
        }
        Ok(None)
    }

    /// Returns the result with the text that the handlers add.
    pub(super) async fn run_after_hooks(
        &self,
        call: &ToolCall,
        access: &Access,
        mut result: ToolResult,
    ) -> Result<ToolResult> {
        let event = || HookEvent::ToolAfter {
            call: self.call_info(call, access),
            ok: !result.is_error,
            output: result.text.clone(),
        };
        let additions = self.run_hooks(Hook::ToolAfter, event).await?;
        // A plugin may parse the result of its call, so only the model gets the additions.
        if self.callers.is_empty() {
            for text in additions {
                result.text.push_str("\n\n");
                result.text.push_str(&text);
            }
        }
        Ok(result)
    }

    pub(super) async fn run_ask_hooks(&self, ask: &Ask) -> Result<()> {
        let event = || HookEvent::Ask {
            id: ask.ask_id.clone(),
            kind: ask.kind,
            summary: ask.summary.clone(),
            tool: ask.tool.clone(),
            reason: ask.reason.clone(),
        };
        self.run_hooks(Hook::Ask, event).await?;
        Ok(())
    }

    /// Returns the texts that the handlers add, each under its plugin's name. The event is built
    /// only if there is a handler.
    async fn run_hooks(&self, hook: Hook, event: impl Fn() -> HookEvent) -> Result<Vec<String>> {
        let mut additions = Vec::new();
        for handler in self.handlers_of(hook) {
            match self.run_handler(handler, &event()).await {
                Ok(HookOutcome::Continue | HookOutcome::Block(_)) => {}
                Ok(HookOutcome::AddContext(text)) => {
                    let name = handler.name();
                    additions.push(format!("From the plugin {name}: {text:.MAX_TEXT_CHARS$}"));
                }
                Err(error) => {
                    self.warn_of_failure(handler, hook, &error)?;
                }
            }
        }
        Ok(additions)
    }

    fn handlers_of(&self, hook: Hook) -> Vec<&dyn HookHandler> {
        let is_about_check =
            self.check.is_some() && matches!(hook, Hook::ToolBefore | Hook::ToolAfter);
        let mut handlers = Vec::new();
        for handler in &self.toolset.hook_handlers {
            let is_suppressed = self.suppressed_hooks.iter().any(|name| name == handler.name());
            if handler.handles(hook) && !is_suppressed && !is_about_check {
                handlers.push(handler.as_ref());
            }
        }
        handlers
    }

    async fn run_handler(
        &self,
        handler: &dyn HookHandler,
        event: &HookEvent,
    ) -> anyhow::Result<HookOutcome> {
        let mut runner = self.clone();
        runner.suppressed_hooks.push(handler.name().to_owned());
        // A handler's own calls are never the user's.
        runner.check = None;
        let context = HandlerContext { agent: &self.agent, cancel: &self.cancel, tools: &runner };
        handler.run(event, context).await
    }

    /// Warns the user, unless their own cancel caused the failure. Returns the warning.
    fn warn_of_failure(
        &self,
        handler: &dyn HookHandler,
        hook: Hook,
        error: &anyhow::Error,
    ) -> Result<String> {
        let warning = format!("The {hook} hook of the plugin {} failed: {error:#}", handler.name());
        if !self.cancel.is_cancelled() {
            self.agent.root().transaction()?.warn_once(&warning)?;
        }
        Ok(warning)
    }

    fn call_info(&self, call: &ToolCall, access: &Access) -> CallInfo {
        let target = match access {
            Access::Read { path, .. } => CallTarget::Read { path: path.to_string_lossy().into() },
            // A write of several files comes here once for each file.
            Access::Write { paths, .. } => match paths.first() {
                Some(path) => CallTarget::Write { path: path.to_string_lossy().into() },
                None => CallTarget::Other,
            },
            Access::Command { line, .. } => CallTarget::Command { command: line.clone() },
            Access::Input { lines, .. } => CallTarget::Command { command: lines.clone() },
            Access::Web { url, .. } => CallTarget::Web { url: url.to_string() },
            Access::Connect(_) | Access::External | Access::Free => CallTarget::Other,
        };
        CallInfo {
            tool: call.name.clone(),
            args: call.arguments.clone(),
            plugin: self.callers.last().cloned(),
            target,
        }
    }
}
