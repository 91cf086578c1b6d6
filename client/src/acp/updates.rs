//! Turns events into ACP's updates. It does no I/O.

use std::collections::HashSet;
use std::path::PathBuf;

use agent_client_protocol::v1::schema::{self as acp, ContentChunk, SessionUpdate};
use cxagent_protocol::{
    AssistantMessage, CommandInfo, Event, EventBody, Level, Session, TodoStatus, UserMessage,
};

use super::calls::Calls;
use super::editor::notice;
use crate::render;

/// The conversation of one session.
pub struct Updates {
    pub calls: Calls,
    /// The turns whose prompt the editor has shown by itself.
    own_turns: HashSet<String>,
    /// What the editor has of the current reply.
    streamed: String,
    /// The `seq` at which the current reply began, which names it.
    reply: Option<u64>,
}

impl Updates {
    pub fn new(cwd: PathBuf) -> Self {
        let calls = Calls::new(cwd);
        Self { calls, own_turns: HashSet::new(), streamed: String::new(), reply: None }
    }

    pub fn expect_own(&mut self, turn_id: &str) {
        self.own_turns.insert(turn_id.into());
    }

    pub fn of(&mut self, event: &Event) -> Vec<SessionUpdate> {
        let info = |text| vec![notice(Level::Info, text)];
        match &event.body {
            EventBody::UserMessage(_) if self.take_own(event) => Vec::new(),
            EventBody::UserMessage(message) => vec![prompt(message, event.seq)],
            EventBody::ReasoningDelta(delta) => {
                vec![SessionUpdate::AgentThoughtChunk(self.chunk(&delta.text, "thought", event))]
            }
            EventBody::AssistantDelta(delta) => {
                self.streamed.push_str(&delta.text);
                vec![SessionUpdate::AgentMessageChunk(self.chunk(&delta.text, "reply", event))]
            }
            EventBody::AssistantMessage(message) => self.reply(message, event),
            EventBody::StepRetrying(retry) => {
                // ACP can't take text back, so the new attempt is a new message.
                let level = if self.end_reply().is_empty() { Level::Info } else { Level::Warning };
                vec![notice(level, format!("Trying again: {}", retry.reason))]
            }
            EventBody::StepWaiting(waiting) => {
                info(format!("Waiting for a model slot, in place {}", waiting.position))
            }
            EventBody::ToolStarted(started) => vec![self.calls.start(started)],
            EventBody::ToolOutput(output) => Vec::from_iter(self.calls.stream(output)),
            EventBody::ToolFinished(finished) => Vec::from_iter(self.calls.finish(finished)),
            EventBody::AskClosed(closed) => Vec::from_iter(self.calls.resolve(closed)),
            EventBody::ContextReset(reset) => info(format!("Context {}", reset.reason)),
            EventBody::SessionRewound(rewound) => {
                vec![notice(Level::Warning, render::rewind(rewound, None))]
            }
            EventBody::Notice(said) => vec![notice(said.level, &said.text)],
            EventBody::TurnEnded(_) => {
                self.take_own(event);
                self.end_reply();
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    fn take_own(&mut self, event: &Event) -> bool {
        event.turn_id.as_ref().is_some_and(|turn_id| self.own_turns.remove(turn_id))
    }

    fn reply(&mut self, message: &AssistantMessage, event: &Event) -> Vec<SessionUpdate> {
        let rest = message.text.strip_prefix(&self.streamed).filter(|rest| !rest.is_empty());
        let rest = rest.map(|text| self.chunk(text, "reply", event));
        self.end_reply();
        let calls = message.tool_calls.iter().map(|call| self.calls.announce(call));
        rest.map(SessionUpdate::AgentMessageChunk).into_iter().chain(calls).collect()
    }

    fn chunk(&mut self, text: &str, kind: &str, event: &Event) -> ContentChunk {
        let id = format!("{kind}-{}", self.reply.get_or_insert(event.seq));
        ContentChunk::new(text.into()).message_id(acp::MessageId::new(id))
    }

    fn end_reply(&mut self) -> String {
        self.reply = None;
        std::mem::take(&mut self.streamed)
    }
}

fn prompt(message: &UserMessage, seq: u64) -> SessionUpdate {
    let attached = message.attachments.iter().map(|label| format!("\n\nAttached: {label}"));
    let text = message.text.clone() + &String::from_iter(attached);
    let id = acp::MessageId::new(format!("prompt-{seq}"));
    SessionUpdate::UserMessageChunk(ContentChunk::new(text.into()).message_id(id))
}

/// Applies an event that is newer than `session`, and gives the parts of [`state`] that changed.
pub fn track(session: &mut Session, event: &Event) -> Vec<SessionUpdate> {
    let mut changes = Vec::new();
    match &event.body {
        _ if event.seq <= session.head => {}
        EventBody::UsageAdded(added) => session.usage += added.usage,
        EventBody::SessionUpdated(change) => {
            if change.name.is_some() || change.title.is_some() {
                session.name = change.name.clone().or(session.name.take());
                session.title = change.title.as_ref().unwrap_or(&session.title).clone();
                changes.extend(heading(session));
            }
            if let Some(context) = change.context {
                session.context = context;
                changes.extend(usage(session));
            }
            if let Some(todos) = &change.todos {
                session.todos.clone_from(todos);
                changes.push(plan(session));
            }
        }
        _ => {}
    }
    changes
}

/// What an editor shows beside the conversation.
pub fn state(session: &Session) -> Vec<SessionUpdate> {
    let plan = (!session.todos.is_empty()).then(|| plan(session));
    [heading(session), usage(session), plan].into_iter().flatten().collect()
}

pub fn title(session: &Session) -> Option<String> {
    session.name.iter().chain([&session.title]).find(|text| !text.is_empty()).cloned()
}

fn heading(session: &Session) -> Option<SessionUpdate> {
    Some(SessionUpdate::SessionInfoUpdate(acp::SessionInfoUpdate::new().title(title(session)?)))
}

/// ACP has no way to say that the window is unknown, or the currency.
fn usage(session: &Session) -> Option<SessionUpdate> {
    let cost = session.usage.cost.map(|amount| acp::Cost::new(amount, "USD"));
    let usage = acp::UsageUpdate::new(session.context.used, session.context.window?);
    Some(SessionUpdate::UsageUpdate(usage.cost(cost)))
}

fn plan(session: &Session) -> SessionUpdate {
    let entries = session.todos.iter().filter_map(|todo| {
        let status = match todo.status {
            TodoStatus::Pending | TodoStatus::Unknown => acp::PlanEntryStatus::Pending,
            TodoStatus::InProgress => acp::PlanEntryStatus::InProgress,
            TodoStatus::Completed => acp::PlanEntryStatus::Completed,
            TodoStatus::Cancelled => return None,
        };
        Some(acp::PlanEntry::new(&todo.text, acp::PlanEntryPriority::Medium, status))
    });
    SessionUpdate::Plan(acp::Plan::new(entries.collect()))
}

pub fn commands(commands: &[CommandInfo]) -> SessionUpdate {
    let commands =
        commands.iter().map(|CommandInfo { name, description, argument_hint, .. }| {
            let input = argument_hint.as_ref().map(acp::UnstructuredCommandInput::new);
            acp::AvailableCommand::new(name, description)
                .input(input.map(acp::AvailableCommandInput::Unstructured))
        });
    SessionUpdate::AvailableCommandsUpdate(acp::AvailableCommandsUpdate::new(commands.collect()))
}

/// The output of a slash command. Several lines are a table, which Markdown would reflow.
pub fn report(text: &str) -> Option<SessionUpdate> {
    let text = match text.trim().lines().count() {
        0 => return None,
        1 => text.into(),
        _ => render::fenced("", text),
    };
    Some(SessionUpdate::AgentMessageChunk(ContentChunk::new((text + "\n\n").into())))
}
