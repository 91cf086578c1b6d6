//! Reads what a hook means by its exit code and its output.

use anyhow::Result;
use cxagent_core::agent::{CallInfo, HookAnswer};
use cxagent_core::config::{CommandHook, HookName};
use cxagent_os::{Captured, TimedOut};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::tools;
use crate::features::shell::describe_exit;

const BLOCKING_EXIT_CODE: i32 = 2;
const DECISION_KEYS: [&str; 2] = ["\"decision\"", "\"permissionDecision\""];
const TEXT_BEFORE_JSON: &str = "it printed other text before its JSON; send that to stderr";
const MAX_WARNING_CHARS: usize = 2000;

#[derive(Default)]
pub struct Reading {
    pub answer: HookAnswer,
    /// These are for the user alone.
    pub warnings: Vec<String>,
}

/// The JSON that a hook may print. Other fields are ignored, as Claude Code keeps adding some.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Output {
    #[serde(rename = "continue")]
    goes_on: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<Decision>,
    reason: Option<String>,
    hook_specific_output: Option<Specific>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Specific {
    additional_context: Option<String>,
    permission_decision: Option<Decision>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Map<String, Value>>,
    #[serde(alias = "updatedMCPToolOutput")]
    updated_tool_output: Option<Value>,
    decision: Option<PermissionAnswer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PermissionAnswer {
    behavior: Decision,
    updated_input: Option<Map<String, Value>>,
    message: Option<String>,
    interrupt: Option<bool>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Decision {
    #[serde(alias = "approve")]
    Allow,
    /// An open ask lasts until someone answers, which is all that deferring a call can mean here.
    #[serde(alias = "defer")]
    Ask,
    #[serde(alias = "block")]
    Deny,
}

pub fn read(hook: &CommandHook, call: Option<&CallInfo>, outcome: Result<Captured>) -> Reading {
    let mut reader = Reader { hook, call, reading: Reading::default() };
    match outcome {
        Ok(captured) => reader.read(&captured),
        Err(error) => match error.downcast_ref::<TimedOut>() {
            Some(TimedOut { limit, .. }) => reader.fail(&format!("it took over {limit:?}")),
            None => reader.fail(&format!("{error:#}")),
        },
    }
    reader.reading
}

struct Reader<'a> {
    hook: &'a CommandHook,
    call: Option<&'a CallInfo>,
    reading: Reading,
}

impl Reader<'_> {
    fn read(&mut self, captured: &Captured) {
        // A byte order mark must not hide the JSON with which a guard refuses.
        let (stdout, ..) = encoding_rs::UTF_8.decode(&captured.stdout);
        let (stderr, ..) = encoding_rs::UTF_8.decode(&captured.stderr);
        let (stdout, stderr) = (stdout.trim(), stderr.trim());
        let json = stdout.starts_with('{').then(|| serde_json::from_str::<Output>(stdout));
        let takes_text =
            matches!(self.hook.event, HookName::SessionStart | HookName::UserPromptSubmit);
        // A banner or a line for debugging must not cancel a refusal without a word.
        let hides_decision = json.is_none() && DECISION_KEYS.iter().any(|key| stdout.contains(key));
        let code = captured.status.code();
        match json {
            Some(Ok(output)) => {
                self.read_json(output);
                // A guard that says yes and then crashes has given no permission.
                if code == Some(0) || (code != Some(BLOCKING_EXIT_CODE) && !self.is_guard()) {
                    return;
                }
            }
            _ if code != Some(0) => {}
            _ if takes_text => {
                if hides_decision && self.hook.event == HookName::UserPromptSubmit {
                    self.fail(TEXT_BEFORE_JSON);
                }
                return self.add_context(stdout);
            }
            Some(Err(error)) => return self.fail(&format!("its JSON is not valid: {error}")),
            None if hides_decision => return self.fail(TEXT_BEFORE_JSON),
            None => return,
        }
        if self.reading.answer.block.is_some() {
            return;
        }
        if code != Some(BLOCKING_EXIT_CODE) {
            let first_line = stderr.lines().next().unwrap_or("no message");
            self.fail(&format!("{first_line:.300} ({})", describe_exit(captured.status)));
        } else if self.hook.event != HookName::PermissionRequest {
            self.block(Some(stderr.to_owned()));
        }
    }

    fn read_json(&mut self, output: Output) {
        if output.goes_on == Some(false) {
            let reason = or_no_reason(output.stop_reason);
            self.reading.answer.halt = Some(format!("A hook ended the turn: {reason}"));
        }
        if let Some(text) = output.system_message {
            self.warn(&text);
        }
        let specific = output.hook_specific_output.unwrap_or_default();
        self.add_context(&specific.additional_context.unwrap_or_default());
        self.decide(output.decision, output.reason);
        match self.hook.event {
            HookName::PreToolUse => {
                self.decide(specific.permission_decision, specific.permission_decision_reason);
                self.rewrite(specific.updated_input);
            }
            HookName::PermissionRequest => {
                let Some(answer) = specific.decision else { return };
                self.decide(Some(answer.behavior), answer.message);
                self.rewrite(answer.updated_input);
                if answer.interrupt == Some(true) && self.reading.answer.block.is_some() {
                    self.reading.answer.halt = self.reading.answer.block.clone();
                }
            }
            HookName::PostToolUse => {
                self.reading.answer.output =
                    specific.updated_tool_output.as_ref().map(tools::text_of);
            }
            _ => {}
        }
    }

    fn decide(&mut self, decision: Option<Decision>, reason: Option<String>) {
        match decision {
            Some(Decision::Allow) => self.reading.answer.allows = true,
            Some(Decision::Ask) => {
                let reason = or_no_reason(reason);
                self.reading.answer.ask =
                    Some(format!("A hook wants a person to decide: {reason}"));
            }
            Some(Decision::Deny) => self.block(reason),
            None => {}
        }
    }

    fn rewrite(&mut self, updated: Option<Map<String, Value>>) {
        if let (Some(call), Some(updated)) = (self.call, updated) {
            self.reading.answer.arguments = Some(tools::arguments(call, updated));
        }
    }

    fn block(&mut self, reason: Option<String>) {
        let reason = or_no_reason(reason);
        let start = match self.hook.event {
            HookName::PreToolUse | HookName::PermissionRequest => "A hook refused this",
            HookName::PostToolUse | HookName::PostToolUseFailure => "A hook objects",
            HookName::UserPromptSubmit => "A hook refused the prompt",
            HookName::Stop | HookName::SubagentStop => "A hook says that the work is not done",
            HookName::PreCompact => "A hook refused the compaction",
            HookName::StopFailure | HookName::Notification => return,
            HookName::SessionStart
            | HookName::SubagentStart
            | HookName::PostCompact
            | HookName::SessionEnd => {
                return self.warn(&format!("A {} hook says: {reason}", self.hook.event));
            }
        };
        self.reading.answer.block = Some(format!("{start}: {reason}"));
    }

    fn add_context(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.reading.answer.context.push(format!("From a hook: {text}"));
        }
    }

    fn fail(&mut self, cause: &str) {
        let (event, line) = (self.hook.event, self.hook.line());
        let failure = format!("The {event} hook `{line:.100}` failed: {cause}.");
        self.warn(&failure);
        if self.is_guard() {
            let answer = &mut self.reading.answer;
            answer.ask = Some(failure);
            answer.arguments = None;
        }
    }

    fn warn(&mut self, text: &str) {
        self.reading.warnings.push(format!("{text:.MAX_WARNING_CHARS$}"));
    }

    fn is_guard(&self) -> bool {
        self.hook.event == HookName::PreToolUse
    }
}

fn or_no_reason(reason: Option<String>) -> String {
    match reason {
        Some(reason) if !reason.trim().is_empty() => reason,
        _ => "it gave no reason.".into(),
    }
}
