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
    retries: render::Retries,
}

impl Updates {
    pub fn new(cwd: PathBuf) -> Self {
        let calls = Calls::new(cwd);
        let retries = render::Retries::default();
        Self { calls, own_turns: HashSet::new(), streamed: String::new(), reply: None, retries }
    }

    pub fn expect_own(&mut self, turn_id: &str) {
        self.own_turns.insert(turn_id.into());
    }

    pub fn of(&mut self, event: &Event) -> Vec<SessionUpdate> {
        let info = |text| vec![notice(Level::Info, text)];
        let retry_news = self.retries.observe(event);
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
                match (&retry.parked, retry_news) {
                    (None, _) => vec![notice(level, format!("Trying again: {}", retry.reason))],
                    (Some(_), Some(text)) => vec![notice(Level::Warning, text)],
                    (Some(_), None) => Vec::new(),
                }
            }
            EventBody::StepWaiting(waiting) => {
                info(format!("Waiting for a model slot, in place {}", waiting.position))
            }
            EventBody::ToolStarted(started) => vec![self.calls.start(started)],
            EventBody::ToolOutput(output) => self.calls.stream(output).into_iter().collect(),
            EventBody::ToolFinished(finished) => self.calls.finish(finished).into_iter().collect(),
            EventBody::CheckStarted(check) => {
                vec![self.calls.start(&render::check::started(check))]
            }
            EventBody::CheckFinished(check) => {
                self.calls.finish(&render::check::finished(check)).into_iter().collect()
            }
            EventBody::AskClosed(closed) => self.calls.resolve(closed).into_iter().collect(),
            EventBody::ContextReset(reset) => info(format!("Context {}", reset.reason)),
            EventBody::SessionRewound(rewound) => {
                vec![notice(Level::Warning, render::rewind(rewound, None))]
            }
            EventBody::SessionRedone(redone) => vec![notice(Level::Warning, render::redo(redone))],
            EventBody::Notice(event) => vec![notice(event.level, &event.text)],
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
        let mut updates = Vec::new();
        if let Some(rest) = message.text.strip_prefix(&self.streamed)
            && !rest.is_empty()
        {
            updates.push(SessionUpdate::AgentMessageChunk(self.chunk(rest, "reply", event)));
        }
        self.end_reply();
        for call in &message.tool_calls {
            updates.push(self.calls.announce(call));
        }
        updates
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
    let mut text = message.text.clone();
    for label in &message.attachments {
        text += &format!("\n\nAttached: {label}");
    }
    let id = acp::MessageId::new(format!("prompt-{seq}"));
    SessionUpdate::UserMessageChunk(ContentChunk::new(text.into()).message_id(id))
}

/// The parts of [`state`] that an event has changed. `session` includes the event.
pub fn changed_state(session: &Session, event: &Event) -> Vec<SessionUpdate> {
    let mut updates = Vec::new();
    let EventBody::SessionUpdated(change) = &event.body else { return updates };
    if (change.name.is_some() || change.title.is_some())
        && let Some(heading) = heading(session)
    {
        updates.push(heading);
    }
    if change.context.is_some()
        && let Some(usage) = usage(session)
    {
        updates.push(usage);
    }
    if change.todos.is_some() {
        updates.push(plan(session));
    }
    updates
}

/// What an editor shows beside the conversation.
pub fn state(session: &Session) -> Vec<SessionUpdate> {
    let mut updates: Vec<_> = [heading(session), usage(session)].into_iter().flatten().collect();
    if !session.todos.is_empty() {
        updates.push(plan(session));
    }
    updates
}

pub fn title(session: &Session) -> Option<String> {
    let title = session.name.as_ref().unwrap_or(&session.title);
    if title.is_empty() { None } else { Some(title.clone()) }
}

fn heading(session: &Session) -> Option<SessionUpdate> {
    Some(SessionUpdate::SessionInfoUpdate(acp::SessionInfoUpdate::new().title(title(session)?)))
}

/// ACP has no way to say that the window is unknown.
fn usage(session: &Session) -> Option<SessionUpdate> {
    let currency = String::from(session.usage.currency);
    let cost = session.usage.cost.map(|amount| acp::Cost::new(amount, currency));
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
        commands.iter().map(|CommandInfo { name, description, argument_hint, path: _ }| {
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
