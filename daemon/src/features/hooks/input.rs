//! Tells an event in Claude Code's terms: its name, what a matcher is tried on, and the JSON on stdin.

use cxagent_core::agent::{AgentContext, CallInfo, HookContext, HookEvent};
use cxagent_core::config::HookName;
use cxagent_permission::Access;
use cxagent_protocol::{AskKind, EditMode, ErrorKind, Hook, OnAsk, Outcome};
use serde_json::{Value, json};

use super::{tools, transcript};

pub struct Occasion {
    pub name: HookName,
    /// A matcher must fit one of these. An event without any ignores the matcher.
    pub subjects: Vec<String>,
    pub input: Value,
}

/// The moments at which an event can fire.
pub fn moments_of(name: HookName) -> &'static [Hook] {
    match name {
        HookName::SessionStart | HookName::SubagentStart => &[Hook::SessionStart],
        HookName::UserPromptSubmit => &[Hook::Prompt],
        HookName::PreToolUse => &[Hook::ToolBefore],
        HookName::PermissionRequest => &[Hook::Permission],
        HookName::PostToolUse | HookName::PostToolUseFailure => &[Hook::ToolAfter],
        HookName::Stop | HookName::SubagentStop => &[Hook::Stop],
        HookName::StopFailure => &[Hook::TurnEnd],
        HookName::PreCompact => &[Hook::CompactBefore],
        HookName::PostCompact => &[Hook::CompactAfter],
        HookName::Notification => &[Hook::Ask, Hook::TurnEnd],
        HookName::SessionEnd => &[Hook::SessionEnd],
    }
}

impl Occasion {
    /// Gives `None` for a moment that Claude Code has no event for.
    pub fn of(event: &HookEvent, context: &HookContext) -> Option<Self> {
        let agent = context.agent;
        let mut occasion = match event.call() {
            Some(call) => Self::of_call(event, call, context.cancel.is_cancelled()),
            None if agent.parent.is_some() => Self::of_subagent(event, agent)?,
            None => Self::of_session(event, agent)?,
        };
        let root = agent.root();
        let cwd = match event.call().map(|call| &call.access) {
            Some(Access::Command { dir, .. } | Access::Input { dir, .. }) => dir.clone(),
            _ => agent.session.cwd(),
        };
        let input = &mut occasion.input;
        input["session_id"] = json!(root.session.id);
        input["transcript_path"] = json!(transcript::path(root).to_string_lossy());
        input["cwd"] = json!(cwd.to_string_lossy());
        input["hook_event_name"] = json!(occasion.name.to_string());
        input["permission_mode"] = json!(permission_mode(agent));
        if agent.parent.is_some() {
            input["agent_id"] = json!(agent.session.id);
            input["agent_type"] = json!(agent_type(agent));
        }
        Some(occasion)
    }

    fn new(name: HookName, subject: Option<&str>, input: Value) -> Self {
        Self { name, subjects: Vec::from_iter(subject.map(str::to_owned)), input }
    }

    fn of_call(event: &HookEvent, call: &CallInfo, is_cancelled: bool) -> Self {
        let subjects = tools::names(call);
        let mut input = json!({
            "tool_name": subjects.first(),
            "tool_input": tools::input(call),
            "tool_use_id": call.call_id,
        });
        let name = match event {
            HookEvent::ToolAfter { ok, output, duration_ms, .. } => {
                input["duration_ms"] = json!(duration_ms);
                if *ok {
                    input["tool_response"] = tools::response(call, output);
                    HookName::PostToolUse
                } else {
                    input["error"] = json!(output);
                    input["is_interrupt"] = json!(is_cancelled);
                    HookName::PostToolUseFailure
                }
            }
            HookEvent::Permission(_) => HookName::PermissionRequest,
            _ => HookName::PreToolUse,
        };
        Self { name, subjects, input }
    }

    fn of_subagent(event: &HookEvent, agent: &AgentContext) -> Option<Self> {
        let agent_type = agent_type(agent);
        match event {
            HookEvent::SessionStart { .. } => {
                Some(Self::new(HookName::SubagentStart, Some(&agent_type), json!({})))
            }
            HookEvent::Stop { text, was_sent_back } => {
                let input = json!({
                    "stop_hook_active": was_sent_back,
                    "last_assistant_message": text,
                    "agent_transcript_path": transcript::path(agent).to_string_lossy(),
                });
                Some(Self::new(HookName::SubagentStop, Some(&agent_type), input))
            }
            _ => Self::of_session(event, agent),
        }
    }

    fn of_session(event: &HookEvent, agent: &AgentContext) -> Option<Self> {
        Some(match event {
            HookEvent::SessionStart { source } => {
                let input = json!({"source": source, "model": agent.model_name()});
                Self::new(HookName::SessionStart, Some(source), input)
            }
            HookEvent::SessionEnd { reason } => {
                Self::new(HookName::SessionEnd, Some(reason), json!({"reason": reason}))
            }
            HookEvent::Prompt { prompt, .. } => {
                Self::new(HookName::UserPromptSubmit, None, json!({"prompt": prompt}))
            }
            HookEvent::Stop { text, was_sent_back } => {
                let input =
                    json!({"stop_hook_active": was_sent_back, "last_assistant_message": text});
                Self::new(HookName::Stop, None, input)
            }
            HookEvent::TurnEnd { outcome: Outcome::Completed, .. } => {
                Self::notification("idle_prompt", "cxagent is waiting for your input")
            }
            HookEvent::TurnEnd { error_kind: Some(kind), error: details, .. } => {
                let error = failure_name(*kind)?;
                let input = json!({"error": error, "error_details": details});
                Self::new(HookName::StopFailure, Some(error), input)
            }
            HookEvent::Ask { kind: AskKind::Question, summary, .. } => {
                Self::notification("elicitation_dialog", &format!("cxagent asks: {summary}"))
            }
            HookEvent::Ask { summary, .. } => {
                let message = format!("cxagent needs your permission: {summary}");
                Self::notification("permission_prompt", &message)
            }
            HookEvent::CompactBefore { trigger, focus } => {
                let focus = focus.as_deref().unwrap_or_default();
                let input = json!({"trigger": trigger, "custom_instructions": focus});
                Self::new(HookName::PreCompact, Some(trigger), input)
            }
            HookEvent::CompactAfter { trigger, summary } => {
                let input = json!({"trigger": trigger, "compact_summary": summary});
                Self::new(HookName::PostCompact, Some(trigger), input)
            }
            _ => return None,
        })
    }

    fn notification(kind: &str, message: &str) -> Self {
        let input = json!({"notification_type": kind, "title": "cxagent", "message": message});
        Self::new(HookName::Notification, Some(kind), input)
    }
}

fn agent_type(agent: &AgentContext) -> String {
    agent.session.state().origin.agent_type.clone().unwrap_or_default()
}

/// A turn that a hook ended is no failure to tell a hook of.
fn failure_name(kind: ErrorKind) -> Option<&'static str> {
    match kind {
        ErrorKind::Hook => None,
        ErrorKind::Auth => Some("authentication_failed"),
        ErrorKind::Quota => Some("rate_limit"),
        ErrorKind::Provider => Some("server_error"),
        ErrorKind::Context => Some("invalid_request"),
        _ => Some("unknown"),
    }
}

fn permission_mode(agent: &AgentContext) -> &'static str {
    let settings = agent.root().settings();
    match (settings.on_ask.unwrap_or_default(), settings.edits.unwrap_or_default()) {
        _ if agent.is_planning() => "plan",
        (OnAsk::Allow, _) => "bypassPermissions",
        (OnAsk::Deny, _) => "dontAsk",
        (_, EditMode::AcceptEdits) => "acceptEdits",
        (_, EditMode::Auto | EditMode::Contained) => "auto",
        (_, EditMode::AlwaysAsk | EditMode::Unknown) => "default",
    }
}
