//! The moments at which plugins hear of an agent's work. They can add text and refuse a call, and
//! nothing that they say reaches the gate.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_permission::Access;
use cxagent_protocol::{Ask, Hook, ToolCall};
use serde_json::{Value, json};

use super::runner::ToolRunner;
use super::turn::TurnLoop;
use crate::session::{PrivateEntry, Result, TurnOutcome};
use crate::tool::ToolResult;

/// In characters, for what one plugin adds at one moment.
const MAX_REMARK: usize = 4000;

/// A plugin, as the agent knows it.
#[async_trait]
pub trait HookHandler: Send + Sync {
    fn name(&self) -> &str;

    fn has(&self, hook: Hook) -> bool;

    /// Gives what it has to say, or why it failed.
    async fn hear(
        &self,
        hook: Hook,
        event: &Value,
        runner: Arc<ToolRunner>,
    ) -> Result<Option<String>, String>;
}

impl TurnLoop {
    pub(super) async fn announce_start(&self) -> Result<()> {
        let Some(runner) = self.runner_for(Hook::TurnStart) else { return Ok(()) };
        let draft = self.agent.request.message();
        let (prompt, origin) = draft.map(|draft| (&draft.text, &draft.origin)).unzip();
        let event = || json!({"prompt": prompt, "origin": origin});
        let remarks = runner.announce(Hook::TurnStart, event).await?;
        remarks.iter().try_for_each(|remark| {
            self.agent.transaction()?.append_private(PrivateEntry::note(remark))
        })
    }

    pub(super) async fn announce_end(&self, ending: &TurnOutcome) -> Result<()> {
        let Some(runner) = self.runner_for(Hook::TurnEnd) else { return Ok(()) };
        let event = || {
            let ended = ending.event();
            let state = self.agent.session.state();
            let turn = state.turns.running.as_ref();
            json!({
                "outcome": ended.outcome,
                "text": turn.map(|turn| &turn.answer),
                "error": ended.error.map(|error| error.message),
                "changed_files": turn.map(|turn| &turn.changed_files),
                "tokens": turn.map(|turn| turn.usage.tokens()),
            })
        };
        runner.announce(Hook::TurnEnd, event).await?;
        Ok(())
    }

    /// A sub-agent's turn is a part of its parent's, so it is not announced.
    fn runner_for(&self, hook: Hook) -> Option<ToolRunner> {
        let Self { agent, toolset, .. } = self;
        let is_heard = toolset.hook_handlers.iter().any(|listener| listener.has(hook));
        (is_heard && agent.parent.is_none())
            .then(|| ToolRunner::new(agent.clone(), toolset.clone(), agent.cancel.clone()))
    }
}

impl ToolRunner {
    /// Why a plugin refuses this call. One that fails to decide refuses it too.
    pub(super) async fn objection(
        &self,
        call: &ToolCall,
        access: &Access,
    ) -> Result<Option<String>> {
        for listener in self.hook_handlers(Hook::ToolBefore) {
            let name = listener.name();
            match self.tell(listener, Hook::ToolBefore, &self.describe(call, access)).await? {
                Ok(None) => {}
                Ok(Some(reason)) => {
                    return Ok(Some(format!("The plugin {name} refused this: {reason}")));
                }
                Err(failure) => return Ok(Some(format!("The call was refused. {failure}"))),
            }
        }
        Ok(None)
    }

    pub(super) async fn with_remarks(
        &self,
        call: &ToolCall,
        access: &Access,
        mut output: ToolResult,
    ) -> Result<ToolResult> {
        let event = || {
            let mut event = self.describe(call, access);
            event["ok"] = json!(!output.is_error);
            event["output"] = json!(output.text);
            event
        };
        let remarks = self.announce(Hook::ToolAfter, event).await?;
        // A plugin may parse the result of its call, so only the model gets remarks.
        let remarks = remarks.iter().filter(|_| self.callers.is_empty());
        output.text.extend(remarks.map(|remark| format!("\n\n{remark}")));
        Ok(output)
    }

    pub(super) async fn announce_ask(&self, ask: &Ask) -> Result<()> {
        let Ask { ask_id, kind, summary, tool, reason, .. } = ask;
        let event = || json!({"id": ask_id, "kind": kind, "summary": summary, "tool": tool, "reason": reason});
        self.announce(Hook::Ask, event).await?;
        Ok(())
    }

    /// Gives the remarks, each under its plugin's name.
    async fn announce(&self, hook: Hook, event: impl Fn() -> Value) -> Result<Vec<String>> {
        let mut remarks = Vec::new();
        for listener in self.hook_handlers(hook) {
            if let Ok(Some(remark)) = self.tell(listener, hook, &event()).await? {
                remarks.push(format!("From the plugin {}: {remark}", listener.name()));
            }
        }
        Ok(remarks)
    }

    fn hook_handlers(&self, hook: Hook) -> Vec<&dyn HookHandler> {
        let all = self.toolset.hook_handlers.iter().map(|listener| &**listener);
        all.filter(|it| it.has(hook) && self.suppressed_hooks.iter().all(|name| name != it.name()))
            .collect()
    }

    /// The user is warned of a failure, unless their cancel caused it.
    async fn tell(
        &self,
        listener: &dyn HookHandler,
        hook: Hook,
        event: &Value,
    ) -> Result<Result<Option<String>, String>> {
        let name = listener.name();
        let mut runner = self.clone();
        runner.suppressed_hooks.push(name.into());
        match listener.hear(hook, event, runner.into()).await {
            Ok(remark) => Ok(Ok(remark.map(|remark| format!("{remark:.MAX_REMARK$}")))),
            Err(cause) => {
                let failure = format!("The {hook} hook of the plugin {name} failed: {cause}");
                if !self.cancel.is_cancelled() {
                    self.agent.root().transaction()?.warn_once(&failure)?;
                }
                Ok(Err(failure))
            }
        }
    }

    /// A model can spell a target in many ways, so the event has it as the gate sees it.
    fn describe(&self, call: &ToolCall, access: &Access) -> Value {
        let mut event = match access {
            Access::Read(path) => json!({"access": "read", "path": path.to_string_lossy()}),
            Access::Write(path) => json!({"access": "write", "path": path.to_string_lossy()}),
            Access::Command { line, .. } => json!({"access": "command", "command": line}),
            Access::Web(url) => json!({"access": "web", "url": url.as_str()}),
            Access::External | Access::Free => json!({"access": "other"}),
        };
        event["tool"] = json!(call.name);
        event["args"] = json!(call.arguments);
        event["plugin"] = json!(self.callers.last());
        event
    }
}
