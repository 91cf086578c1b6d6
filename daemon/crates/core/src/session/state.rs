//! What a session is, as a pure fold of its log.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use cxagent_protocol::{
    ContextUse, Delegation, Event, EventBody, QueuedPrompt, ResetReason, Session, SessionKind,
    SessionUpdated, Settings, Status, Todo, Usage, UsageAdded,
};
use jiff::Timestamp;

use super::asks::{Asks, OpenAsk};
use super::checkpoints::Checkpoints;
use super::conversation::Conversation;
use super::folder::follow_rename;
use super::handle::{ENVIRONMENT_LOST, MCP_SERVERS_LOST};
use super::jobs::OpenJob;
use super::private::{ConversationSnapshot, Origin, PrivateEntry, TurnKind, TurnRequest};
use super::settings;
use super::skills::SkillLoad;
use super::turns::Turns;
use super::workflows::Workflows;

/// Why an entry can't come next in a log. The state is as it was.
pub type Refusal = &'static str;

#[derive(Default)]
pub struct State {
    pub origin: Origin,
    pub name: Option<String>,
    pub title: String,
    pub kind: SessionKind,
    pub settings: Settings,
    /// What the events say, which is `single` while the tool `agent` is withheld.
    pub shown_delegation: Option<Delegation>,
    pub is_closed: bool,
    pub head: u64,
    pub updated_at: Timestamp,
    pub context: ContextUse,
    pub usage: Usage,
    pub usage_by_provider: BTreeMap<String, Usage>,
    /// The tokens spent of each budget, by the turn that was given it.
    pub spent: HashMap<String, u64>,
    pub automations: Vec<String>,
    pub automations_paused: bool,
    pub todos: Vec<Todo>,
    pub skills: Vec<String>,

    pub turns: Turns,
    pub asks: Asks,
    pub conversation: Conversation,
    pub checkpoints: Checkpoints,
    pub workflows: Workflows,
    pub(super) jobs: Vec<OpenJob>,

    /// The content of each file as the agent last saw it.
    pub file_hashes: HashMap<PathBuf, String>,
    /// By call id, whether or not the result is still in the conversation.
    pub(super) skill_loads: HashMap<String, SkillLoad>,
    pub had_env: bool,
    pub stored_path: Option<String>,
    /// The names of the session's own MCP servers.
    pub mcp_names: Vec<String>,
    /// The texts of notices, so that a standing warning is given once.
    pub notices: HashSet<String>,
    /// The first transient event that nothing has replaced yet.
    pub live_from: Option<u64>,
}

/// Whether a later event replaces this one.
pub fn is_transient(body: &EventBody) -> bool {
    use EventBody::{AssistantDelta, ReasoningDelta, ToolOutput};
    matches!(body, AssistantDelta(_) | ReasoningDelta(_) | ToolOutput(_))
}

/// A decision about a folder's trust is no use of the sessions in it.
fn is_activity(body: &EventBody) -> bool {
    match body {
        EventBody::SessionUpdated(change) => {
            *change != SessionUpdated { trusted: change.trusted, ..Default::default() }
        }
        _ => true,
    }
}

impl State {
    pub(super) fn apply(&mut self, event: &Event) -> Result<(), Refusal> {
        match &event.body {
            EventBody::SessionUpdated(change) => self.update(change.clone()),
            EventBody::Ask(ask) => {
                self.asks.open.push(OpenAsk { ask: ask.clone(), turn_id: event.turn_id.clone() });
            }
            EventBody::AskClosed(closed) => self.asks.close(closed)?,
            EventBody::Notice(notice) => {
                self.notices.insert(notice.text.clone());
                if let Some(turn) = &mut self.turns.running {
                    turn.notices.push(notice.text.clone());
                }
            }
            EventBody::ContextReset(reset) if reset.reason == ResetReason::Cleared => {
                self.conversation.clear()?;
                // The model has forgotten the files that it read.
                self.file_hashes.clear();
            }
            EventBody::SessionRewound(rewound) => {
                let undone = self.checkpoints.rewind(rewound)?.iter();
                let forgotten = undone.filter(|turn| turn.has_rewound_conversation);
                for turn in forgotten {
                    self.turns.give_up(&turn.turn_id);
                }
            }
            EventBody::UsageAdded(added) => self.add_usage(event, added),
            EventBody::WorkflowUpdated(updated) => self.workflows.update(&updated.run)?,
            EventBody::WorkflowProgress(progress) => self.workflows.progress(progress)?,
            EventBody::WorkflowAgent(agent) => self.workflows.agent(agent)?,
            EventBody::TurnStarted(_) | EventBody::TurnEnded(_) => self.apply_boundary(event)?,
            _ => self.apply_step(event)?,
        }
        if is_transient(&event.body) {
            self.live_from.get_or_insert(event.seq);
        }
        self.head = event.seq;
        if is_activity(&event.body) {
            self.updated_at = event.time;
        }
        Ok(())
    }

    fn add_usage(&mut self, event: &Event, added: &UsageAdded) {
        self.usage += added.usage;
        *self.usage_by_provider.entry(added.provider.clone()).or_default() += added.usage;
        let is_its = |turn: &TurnRequest| Some(&turn.turn_id) == event.turn_id.as_ref();
        let budget_id = match self.turns.running.as_mut().filter(|turn| is_its(&turn.request)) {
            Some(turn) => {
                turn.usage += added.usage;
                turn.active_at = event.time;
                turn.request.budget.tokens.map(|_| turn.request.budget_id())
            }
            None => {
                let budget = added.child_id.as_ref().and_then(|id| self.workflows.budget_of(id));
                budget.map(|budget| budget.turn_id.as_str())
            }
        };
        if let Some(id) = budget_id {
            let spent = self.spent.entry(id.into()).or_default();
            *spent = spent.saturating_add(added.usage.tokens());
        }
    }

    fn apply_boundary(&mut self, event: &Event) -> Result<(), Refusal> {
        let id = event.turn_id.as_deref().ok_or("the event names no turn")?;
        let EventBody::TurnEnded(ended) = &event.body else {
            if !matches!(self.turns.start(id, event.time)?.request.kind, TurnKind::Resume) {
                self.conversation.turn_prompts.clear();
            }
            self.checkpoints.begin(id, event.seq);
            return Ok(());
        };
        if self.turns.is_running(id) {
            self.conversation.require_no_open_call()?;
            self.live_from = None;
        }
        self.turns.end(id, ended.outcome, event.seq)
    }

    fn apply_step(&mut self, event: &Event) -> Result<(), Refusal> {
        let Self { turns, conversation, live_from, .. } = self;
        match &event.body {
            EventBody::UserMessage(_) => {
                let turn = turns.current()?;
                conversation.require_no_open_call()?;
                let draft = turn.unsent.pop_front().ok_or("no message is waiting")?;
                turn.unsaved.extend(draft.unsaved);
                conversation.add_request(draft.text + draft.appendix.as_str(), draft.images)?;
            }
            EventBody::AssistantDelta(delta) => {
                let turn = turns.current()?;
                turn.streamed.push_str(&delta.text);
                turn.active_at = event.time;
            }
            EventBody::AssistantMessage(reply) => {
                let turn = turns.current()?;
                conversation.add_reply(reply)?;
                turn.steps += 1;
                turn.answer =
                    if reply.tool_calls.is_empty() { reply.text.clone() } else { "".into() };
                turn.streamed = String::new();
                turn.is_waiting = false;
                *live_from = None;
            }
            EventBody::StepWaiting(_) => turns.current()?.is_waiting = true,
            EventBody::StepResumed(_) => turns.current()?.is_waiting = false,
            EventBody::StepRetrying(_) => {
                (turns.current()?.streamed, *live_from) = ("".into(), None)
            }
            EventBody::ToolStarted(started) => conversation.start_call(&started.call_id)?,
            EventBody::ToolFinished(finished) => {
                let turn = turns.current()?;
                conversation.finish_call(finished)?;
                for path in finished.paths.iter().flatten() {
                    turn.add_changed_file(path);
                }
                let mut calls = conversation.open_calls.iter();
                live_from.take_if(|_| !calls.any(|call| call.has_started && call.result.is_none()));
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn apply_aside(&mut self, private: PrivateEntry) -> Result<(), Refusal> {
        let Self { turns, conversation, .. } = self;
        match private {
            PrivateEntry::Origin(origin) => self.origin = origin,
            PrivateEntry::Environment { path } => {
                self.had_env = true;
                self.stored_path = path;
                // The loss of this one is news again.
                self.notices.retain(|text| text != ENVIRONMENT_LOST);
            }
            PrivateEntry::McpServers { names } => {
                self.mcp_names = names;
                self.notices.retain(|text| text != MCP_SERVERS_LOST);
            }
            PrivateEntry::Delegation(chosen) => self.settings.delegation = Some(chosen),
            PrivateEntry::Renamed { from, to } => self.follow_rename(&from, &to),
            PrivateEntry::Jobs(jobs) => self.jobs = jobs,
            PrivateEntry::TurnRequested(request) => turns.enqueue(request),
            PrivateEntry::Steer(draft) => turns.current()?.unsent.push_back(draft),
            PrivateEntry::Key { key, reply } => _ = turns.keys.insert(key, reply),
            PrivateEntry::Workflow(request) => self.workflows.order(*request),
            PrivateEntry::Denied { summary } => turns.current()?.denials.push(summary),
            PrivateEntry::Changed { path } => turns.current()?.add_changed_file(&path),
            PrivateEntry::Edited(edit) => self.checkpoints.add(edit),
            PrivateEntry::Prefix(prefix) => conversation.set_prefix(prefix),
            PrivateEntry::SectionChanged(section) => conversation.tell(section),
            PrivateEntry::Note(text) => conversation.add_user(text, Vec::new())?,
            PrivateEntry::Reasoning(reasoning) => conversation.next_reasoning = Some(reasoning),
            PrivateEntry::Images(images) => conversation.next_images = images,
            PrivateEntry::FileSeen { path, content_hash: stamp } => {
                _ = self.file_hashes.insert(path, stamp)
            }
            PrivateEntry::Skill { call_id, load } => _ = self.skill_loads.insert(call_id, load),
            PrivateEntry::Compacted { cut, opening } => conversation.compact(cut, opening)?,
            PrivateEntry::Retracted => conversation.retract(),
            PrivateEntry::Restored(ConversationSnapshot {
                prefix,
                known_sections: told,
                messages,
                file_hashes: stamps,
            }) => {
                conversation.clear()?;
                conversation.prefix = prefix;
                conversation.known_sections = told;
                conversation.messages = messages;
                self.file_hashes = stamps;
            }
        }
        Ok(())
    }

    /// Keeps undo, and what the agent has read, with the files.
    fn follow_rename(&mut self, from: &Path, to: &Path) {
        for edit in self.checkpoints.edits_mut() {
            follow_rename(&mut edit.path, from, to);
            for folder in &mut edit.new_folders {
                follow_rename(folder, from, to);
            }
        }
        for (mut path, stamp) in std::mem::take(&mut self.file_hashes) {
            follow_rename(&mut path, from, to);
            self.file_hashes.insert(path, stamp);
        }
    }

    fn update(&mut self, change: SessionUpdated) {
        fn set<T>(field: &mut T, value: Option<T>) {
            if let Some(value) = value {
                *field = value;
            }
        }
        set(&mut self.name, change.name.map(|name| Some(name).filter(|name| !name.is_empty())));
        if let Some(cwd) = change.cwd {
            self.origin.worktree.take_if(|worktree| !cwd.starts_with(&worktree.path));
            self.origin.cwd = cwd;
        }
        set(&mut self.title, change.title);
        set(&mut self.kind, change.kind);
        set(&mut self.shown_delegation, change.settings.delegation.map(Some));
        set(&mut self.is_closed, change.status.map(|status| status == Status::Closed));
        set(&mut self.context, change.context);
        set(&mut self.conversation.tokens, change.context.map(|context| context.used));
        set(&mut self.automations, change.automations);
        set(&mut self.automations_paused, change.automations_paused);
        set(&mut self.todos, change.todos);
        set(&mut self.skills, change.skills);
        self.settings = settings::updated(std::mem::take(&mut self.settings), change.settings);
    }

    /// Whether a crash now would leave something open.
    pub fn is_busy(&self) -> bool {
        self.turns.running.is_some()
            || !self.turns.queue.is_empty()
            || !self.asks.open.is_empty()
            || self.workflows.running().next().is_some()
    }

    fn status(&self) -> Status {
        match &self.turns.running {
            _ if self.is_closed => Status::Closed,
            _ if !self.asks.open.is_empty() => Status::Asking,
            Some(turn) if turn.is_waiting => Status::Waiting,
            Some(_) => Status::Running,
            None => Status::Idle,
        }
    }

    /// The fields that follow from the log. Those that don't are left at their defaults.
    pub fn describe(&self) -> Session {
        let queued = |request: &TurnRequest| QueuedPrompt {
            turn_id: request.turn_id.clone(),
            text: request.text().into(),
        };
        Session {
            id: self.origin.id.clone(),
            name: self.name.clone(),
            title: self.title.clone(),
            cwd: self.origin.cwd.clone(),
            worktree: self.origin.worktree.clone(),
            status: self.status(),
            last_outcome: self.turns.last_outcome,
            kind: (self.kind != SessionKind::Interactive).then_some(self.kind),
            parent_id: self.origin.parent_id.clone(),
            agent_type: self.origin.agent_type.clone(),
            settings: self.settings.clone(),
            head: self.head,
            turn_id: self.turns.running.as_ref().map(|turn| turn.request.turn_id.clone()),
            overrides: self.turns.running.as_ref().and_then(|turn| turn.request.overrides_if_any()),
            context: self.context,
            usage: self.usage,
            usage_by_provider: self.usage_by_provider.clone(),
            asks: self.asks.open.iter().map(|open| open.ask.clone()).collect(),
            queue: self.turns.queue.iter().map(|request| queued(request)).collect(),
            workflows: self.workflows.running().map(|workflow| workflow.run.clone()).collect(),
            automations: self.automations.clone(),
            automations_paused: self.automations_paused.then_some(true),
            todos: self.todos.clone(),
            skills: self.skills.clone(),
            created_at: self.origin.created_at,
            updated_at: self.updated_at,
            created: None,
            trusted: false,
            clients: 0,
            expires_at: None,
        }
    }
}
