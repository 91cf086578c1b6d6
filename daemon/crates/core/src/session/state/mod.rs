//! What a session is, as a pure fold of its log.

pub mod asks;
pub mod checkpoints;
pub mod conversation;
pub mod record;
pub mod turns;
pub mod work;
pub mod workflows;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_permission::transplant;
use cxagent_protocol::{
    AskClosed, AssistantMessage, ContextUse, Delegation, Event, EventBody, Labels, Outcome,
    QueuedPrompt, ResetReason, Session, SessionKind, SessionUpdated, Settings, Status, Todo,
    ToolFinished, Usage, UsageAdded,
};
use jiff::Timestamp;

use self::asks::{Asks, OpenAsk};
use self::checkpoints::Checkpoints;
use self::conversation::Conversation;
use self::turns::Turns;
use self::work::Work;
use self::workflows::Workflows;
use super::error::InvalidEntry;
use super::private::{
    ConversationSnapshot, OpenJob, Origin, PrivateEntry, ProvidedTool, SkillLoad, TurnKind,
};
use super::settings;

pub const ENVIRONMENT_LOST: &str = "This session's environment is no longer in memory, so its \
    commands get its PATH with the variables of the client that prompts it, or with only basic \
    ones such as HOME if no client does. A program can give it a new one, by \
    `session/configure` with `env`.";
pub const MCP_SERVERS_LOST: &str = "This session's own MCP servers are no longer in memory, so it \
    gets only those of the config. `session/configure` with `mcp` gives them again.";

#[derive(Default)]
pub struct State {
    pub origin: Origin,
    pub name: Option<String>,
    pub title: String,
    pub labels: Labels,
    pub kind: SessionKind,
    pub settings: Settings,
    /// The check of every turn whose prompt names none.
    pub until: Option<String>,
    /// The delegation that clients see, which is `single` while the tool `agent` is withheld.
    pub shown_delegation: Option<Delegation>,
    pub is_closed: bool,
    /// Why the last turn did not go on by itself.
    pub needs: Option<String>,
    /// The `seq` of the newest event.
    pub head: u64,
    pub updated_at: Timestamp,
    pub context: ContextUse,
    pub usage: Usage,
    pub usage_by_provider: BTreeMap<String, Usage>,
    /// What is spent of each budget, by the turn that was given it.
    pub spent: HashMap<String, Usage>,
    pub automations: Vec<String>,
    pub automations_paused: bool,
    pub todos: Vec<Todo>,
    /// The plan that the user approved last. A compaction keeps it word for word.
    pub plan: Option<String>,
    pub skills: Vec<String>,

    pub turns: Turns,
    pub asks: Asks,
    pub conversation: Conversation,
    pub checkpoints: Checkpoints,
    pub workflows: Workflows,
    pub work: Work,
    pub(super) jobs: Vec<OpenJob>,

    /// The hash of each file as the agent last saw it.
    pub file_hashes: HashMap<PathBuf, String>,
    /// The skills that calls loaded, by call id, whether or not the result is still in the conversation.
    pub(super) skill_loads: HashMap<String, SkillLoad>,
    /// Whether the session was ever given an environment of its own.
    pub had_env: bool,
    /// The `PATH` of that environment.
    pub stored_path: Option<String>,
    /// The names of the session's own MCP servers.
    pub mcp_names: Vec<String>,
    pub client_tools: Vec<ProvidedTool>,
    /// The texts of notices, so that a standing warning is given once.
    pub notices: HashSet<String>,
    /// The `seq` of the first transient event that nothing has replaced yet.
    pub live_from: Option<u64>,
}

impl State {
    pub(super) fn apply(&mut self, event: &Event) -> Result<(), InvalidEntry> {
        self.apply_body(event)?;
        self.work.apply(&event.body, self.checkpoints.record.all().len());
        if let Some(turn) = &mut self.turns.running
            && let Some(activity) = event.body.activity()
        {
            turn.activity = Some(activity);
        }
        if is_transient(&event.body) && self.live_from.is_none() {
            self.live_from = Some(event.seq);
        }
        self.head = event.seq;
        if is_activity(&event.body) {
            self.updated_at = event.time;
        }
        Ok(())
    }

    fn apply_body(&mut self, event: &Event) -> Result<(), InvalidEntry> {
        match &event.body {
            EventBody::TurnStarted(_) => self.start_turn(event)?,
            EventBody::TurnEnded(ended) => self.end_turn(event, ended.outcome)?,
            EventBody::UserMessage(_) => self.add_unsent_message()?,
            EventBody::AssistantDelta(delta) => {
                let turn = self.turns.running_mut()?;
                turn.streamed.push_str(&delta.text);
                turn.active_at = event.time;
            }
            EventBody::ReasoningDelta(delta) => {
                if let Some(turn) = &mut self.turns.running {
                    turn.reasoned.push_str(&delta.text);
                }
            }
            EventBody::AssistantMessage(reply) => self.add_reply(reply)?,
            EventBody::StepWaiting(_) => self.turns.running_mut()?.wait_for_slot(true),
            EventBody::StepResumed(_) => self.turns.running_mut()?.wait_for_slot(false),
            EventBody::StepRetrying(retry) => {
                let turn = self.turns.running_mut()?;
                turn.streamed.clear();
                turn.reasoned.clear();
                turn.is_waiting = false;
                turn.parked.clone_from(&retry.parked);
                self.live_from = None;
            }
            EventBody::ToolStarted(started) => self.conversation.start_call(started)?,
            EventBody::ToolFinished(finished) => self.finish_call(finished, event.seq)?,
            EventBody::CheckStarted(started) => self.turns.running_mut()?.start_check(started),
            EventBody::CheckFinished(finished) => {
                self.turns.running_mut()?.finish_check(finished);
                self.live_from = None;
            }
            EventBody::Ask(ask) => {
                self.asks.open.push(OpenAsk { ask: ask.clone(), turn_id: event.turn_id.clone() });
            }
            EventBody::AskClosed(closed) => self.close_ask(closed)?,
            EventBody::SessionUpdated(change) => self.update(change.clone()),
            EventBody::Notice(notice) => {
                self.notices.insert(notice.text.clone());
                if let Some(turn) = &mut self.turns.running {
                    turn.notices.push(notice.text.clone());
                }
            }
            EventBody::ContextReset(reset) => {
                // A compaction changes the conversation through its private entry.
                if reset.reason == ResetReason::Cleared {
                    self.conversation.clear()?;
                    // The model has forgotten the files that it read.
                    self.file_hashes.clear();
                    self.plan = None;
                }
            }
            EventBody::SessionRewound(rewound) => {
                for undone in self.checkpoints.rewind(rewound, event.seq)? {
                    if undone.has_rewound_conversation {
                        self.turns.forget_remainder(&undone.turn_id);
                    }
                }
            }
            EventBody::SessionRedone(_) => self.checkpoints.redo(),
            EventBody::UsageAdded(added) => self.add_usage(event, added),
            EventBody::WorkflowUpdated(updated) => self.workflows.update(&updated.run)?,
            EventBody::WorkflowProgress(progress) => self.workflows.add_progress(progress)?,
            EventBody::WorkflowAgent(agent) => self.workflows.update_agent(agent)?,
            // These events are only for clients.
            EventBody::TurnQueued(_)
            | EventBody::TurnSteered(_)
            | EventBody::CallProgress(_)
            | EventBody::ToolOutput(_)
            | EventBody::PluginCalled(_)
            | EventBody::Unknown => {}
        }
        Ok(())
    }

    pub(super) fn apply_private(&mut self, entry: PrivateEntry) -> Result<(), InvalidEntry> {
        let Self { turns, conversation, .. } = self;
        match entry {
            PrivateEntry::Origin(origin) => self.origin = *origin,
            PrivateEntry::Environment { path } => {
                self.had_env = true;
                self.stored_path = path;
                // The user is warned again if this environment is lost too.
                self.notices.remove(ENVIRONMENT_LOST);
            }
            PrivateEntry::McpServers { names } => {
                self.mcp_names = names;
                self.notices.remove(MCP_SERVERS_LOST);
            }
            PrivateEntry::ClientTools(tools) => self.client_tools = tools,
            PrivateEntry::Delegation(chosen) => self.settings.delegation = Some(chosen),
            PrivateEntry::Renamed { from, to } => self.rename_paths(&from, &to),
            PrivateEntry::Jobs(jobs) => self.jobs = jobs,
            PrivateEntry::TurnRequested(request) => turns.enqueue(request),
            PrivateEntry::Steer(message) => turns.running_mut()?.unsent.push_back(message),
            PrivateEntry::Key { key, reply } => {
                turns.keys.insert(key, reply);
            }
            PrivateEntry::Workflow(request) => self.workflows.set_request(*request),
            PrivateEntry::WorkflowCall(call) => self.workflows.add_call(call)?,
            PrivateEntry::Answer(text) => turns.running_mut()?.answer = text,
            PrivateEntry::Denied { summary } => turns.running_mut()?.denials.push(summary),
            PrivateEntry::EarlierChanges => self.checkpoints.begin_changes_here(),
            PrivateEntry::Changes(set) => self.checkpoints.record.add(set),
            PrivateEntry::Unrecorded { text } => self.checkpoints.add_remark(text),
            PrivateEntry::GitHead(head) => self.checkpoints.set_git_head(head),
            PrivateEntry::Reverting { changes } => self.checkpoints.set_reverted(&changes)?,
            PrivateEntry::Undone { changes } => self.checkpoints.set_undone(changes)?,
            PrivateEntry::PartUndone { change, after } => {
                self.checkpoints.set_part_undone(change, after)?;
            }
            PrivateEntry::Redone { changes } => self.checkpoints.set_redone(&changes)?,
            PrivateEntry::Edited(edit) => self.checkpoints.record.add(edit.into()),
            PrivateEntry::Changed { .. } => {}
            PrivateEntry::Prefix(prefix) => conversation.set_prefix(prefix),
            PrivateEntry::SectionChanged(section) => conversation.update_section(section),
            PrivateEntry::Note(text) => conversation.add_user(text, Vec::new())?,
            PrivateEntry::Reasoning(reasoning) => conversation.next_reasoning = Some(reasoning),
            PrivateEntry::Images(images) => conversation.next_images = images,
            PrivateEntry::FileSeen { path, content_hash } => {
                self.file_hashes.insert(path, content_hash);
            }
            PrivateEntry::Skill { call_id, load } => {
                self.skill_loads.insert(call_id, load);
            }
            PrivateEntry::Compacted { cut, opening } => conversation.compact(cut, opening)?,
            PrivateEntry::OutputDropped { call_ids } => conversation.drop_output(&call_ids),
            PrivateEntry::ImagesDropped { positions, note } => {
                conversation.drop_images(&positions, &note);
            }
            PrivateEntry::AnswerGoesOn => turns.running_mut()?.is_answer_open = true,
            PrivateEntry::Retracted => {
                conversation.retract();
                if let Some(turn) = &mut turns.running {
                    turn.has_lost_prompt = true;
                }
            }
            PrivateEntry::PromptRefused => {
                conversation.take_out_prompt();
                if let Some(turn) = &mut turns.running {
                    turn.has_lost_prompt |= conversation.turn_prompts.is_empty();
                }
            }
            PrivateEntry::Restored(snapshot) => self.restore(snapshot)?,
        }
        Ok(())
    }

    fn start_turn(&mut self, event: &Event) -> Result<(), InvalidEntry> {
        let id = turn_id_of(event)?;
        self.needs = None;
        let turn = self.turns.start(id, event.time)?;
        self.work.start_turn(&turn.request, &self.settings);
        if !matches!(turn.request.kind, TurnKind::Resume | TurnKind::Recheck(_)) {
            self.conversation.turn_prompts.clear();
        }
        self.conversation.first_turn.get_or_insert_with(|| id.into());
        self.checkpoints.begin(id, event.seq);
        if matches!(turn.request.kind, TurnKind::Merge) {
            self.checkpoints.pass_over_newest();
        }
        Ok(())
    }

    fn end_turn(&mut self, event: &Event, outcome: Outcome) -> Result<(), InvalidEntry> {
        let id = turn_id_of(event)?;
        if self.turns.is_running(id) {
            self.conversation.require_no_open_call()?;
            self.live_from = None;
        }
        self.turns.end(id, outcome, event.seq)
    }

    /// Moves the running turn's oldest unsent message into the conversation.
    fn add_unsent_message(&mut self) -> Result<(), InvalidEntry> {
        let turn = self.turns.running_mut()?;
        self.conversation.require_no_open_call()?;
        let message = turn.unsent.pop_front().ok_or(InvalidEntry("no message is waiting"))?;
        turn.unsaved.extend(message.unsaved);
        turn.is_answer_open = false;
        turn.awaits_check = false;
        self.conversation.add_prompt(message.text + message.appendix.as_str(), message.images)
    }

    fn add_reply(&mut self, reply: &AssistantMessage) -> Result<(), InvalidEntry> {
        let turn = self.turns.running_mut()?;
        self.conversation.add_reply(reply)?;
        turn.add_reply(reply);
        self.live_from = None;
        Ok(())
    }

    fn finish_call(&mut self, finished: &ToolFinished, seq: u64) -> Result<(), InvalidEntry> {
        self.turns.require_running()?;
        self.conversation.finish_call(finished, seq)?;
        let calls = &self.conversation.open_calls;
        let is_any_running = calls.iter().any(|call| call.has_started && call.result.is_none());
        if !is_any_running {
            self.live_from = None;
        }
        Ok(())
    }

    fn close_ask(&mut self, closed: &AskClosed) -> Result<(), InvalidEntry> {
        if let Some(open) = self.asks.find(&closed.ask_id)
            && let Some(plan) = closed.approved_plan(&open.ask)
        {
            self.plan = Some(plan.into());
            if let Some(turn) = &mut self.turns.running {
                Arc::make_mut(&mut turn.request).overrides.leave_planning(closed.edits.is_some());
                let request = &turn.request;
                let changed = &mut self.turns.overrides_after_plan;
                changed.insert(request.turn_id.clone(), request.overrides.clone());
            }
        }
        self.asks.close(closed)
    }

    fn add_usage(&mut self, event: &Event, added: &UsageAdded) {
        self.usage += added.usage;
        *self.usage_by_provider.entry(added.provider.clone()).or_default() += added.usage;

        let mut budget_id = None;
        if let Some(turn) = &mut self.turns.running
            && event.turn_id.as_ref() == Some(&turn.request.turn_id)
        {
            turn.usage += added.usage;
            turn.active_at = event.time;
            if turn.request.shared_budget().is_some() {
                budget_id = Some(turn.request.budget_id());
            }
        } else if let Some(child_id) = &added.child_id
            && let Some(budget) = self.workflows.budget_of(child_id)
        {
            budget_id = Some(budget.turn_id.as_str());
        }
        if let Some(id) = budget_id {
            *self.spent.entry(id.into()).or_default() += added.usage;
        }
    }

    fn restore(&mut self, snapshot: ConversationSnapshot) -> Result<(), InvalidEntry> {
        let ConversationSnapshot {
            prefix,
            plan,
            known_sections,
            messages,
            file_hashes,
            first_turn,
            is_shortened,
            dropped_calls,
        } = snapshot;
        self.conversation.clear()?;
        self.conversation.prefix = prefix;
        self.conversation.known_sections = known_sections;
        self.conversation.messages = messages;
        self.conversation.first_turn = first_turn;
        self.conversation.is_shortened = is_shortened;
        // A fork numbers its log anew, so what stands for dropped output is written again.
        if !dropped_calls.is_empty() {
            self.conversation.drop_output(&dropped_calls);
        }
        self.file_hashes = file_hashes;
        self.plan = plan;
        Ok(())
    }

    /// Makes the stored changes, and the record of what the agent has read, follow a renamed folder.
    fn rename_paths(&mut self, from: &Path, to: &Path) {
        for path in self.checkpoints.record.paths_mut() {
            follow_rename(path, from, to);
        }
        for (mut path, hash) in std::mem::take(&mut self.file_hashes) {
            follow_rename(&mut path, from, to);
            self.file_hashes.insert(path, hash);
        }
    }

    fn update(&mut self, change: SessionUpdated) {
        if let Some(name) = change.name {
            self.name = if name.is_empty() { None } else { Some(name) };
        }
        if let Some(title) = change.title {
            self.title = title;
        }
        if let Some(needs) = change.needs {
            self.needs = Some(needs);
        }
        if let Some(labels) = change.labels {
            self.labels = labels;
        }
        if let Some(names) = change.reset {
            self.settings = self.settings.without(&names);
        }
        if let Some(cwd) = change.cwd {
            if let Some(worktree) = &self.origin.worktree
                && !cwd.starts_with(&worktree.path)
            {
                self.origin.worktree = None;
            }
            self.origin.cwd = cwd;
        }
        if let Some(kind) = change.kind {
            self.kind = kind;
        }
        if let Some(status) = change.status {
            self.is_closed = status == Status::Closed;
        }
        if let Some(context) = change.context {
            self.context = context;
            self.conversation.tokens = context.used;
        }
        if let Some(automations) = change.automations {
            self.automations = automations;
        }
        if let Some(is_paused) = change.automations_paused {
            self.automations_paused = is_paused;
        }
        if let Some(todos) = change.todos {
            self.todos = todos;
        }
        if let Some(skills) = change.skills {
            self.skills = skills;
        }
        if let Some(command) = change.until {
            self.until = if command.is_empty() { None } else { Some(command) };
        }
        if let Some(delegation) = change.settings.delegation {
            self.shown_delegation = Some(delegation);
        }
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
        if self.is_closed {
            return Status::Closed;
        }
        if !self.asks.open.is_empty() {
            return Status::Asking;
        }
        match &self.turns.running {
            Some(turn) if turn.parked.is_some() => Status::Parked,
            Some(turn) if turn.is_waiting => Status::Waiting,
            Some(_) => Status::Running,
            None => Status::Idle,
        }
    }

    /// The session as clients see it. Fields that don't follow from the log have their defaults.
    pub fn describe(&self) -> Session {
        let queue = self.turns.queue.iter().map(|request| QueuedPrompt {
            turn_id: request.turn_id.clone(),
            text: request.text().into(),
        });
        Session {
            id: self.origin.id.clone(),
            name: self.name.clone(),
            title: self.title.clone(),
            labels: self.labels.clone(),
            cwd: self.origin.cwd.clone(),
            worktree: self.origin.worktree.clone(),
            status: self.status(),
            parked: self.turns.running.as_ref().and_then(|turn| turn.parked.clone()),
            activity: self.turns.running.as_ref().and_then(|turn| turn.activity.clone()),
            last_outcome: self.turns.last_outcome,
            needs: self.needs.clone(),
            kind: if self.kind == SessionKind::Interactive { None } else { Some(self.kind) },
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
            queue: queue.collect(),
            workflows: self.workflows.running().map(|workflow| workflow.run.clone()).collect(),
            automations: self.automations.clone(),
            automations_paused: if self.automations_paused { Some(true) } else { None },
            todos: self.todos.clone(),
            skills: self.skills.clone(),
            until: self.until.clone(),
            last_check: self.work.last_check.clone(),
            changes: self.work.changes,
            merge: self.work.merge.clone(),
            created_at: self.origin.created_at,
            updated_at: self.updated_at,
            created: None,
            trusted: false,
            clients: 0,
            attached: Vec::new(),
            matched: None,
            branch: None,
            expires_at: None,
        }
    }
}

/// Whether a later event replaces this one.
pub fn is_transient(body: &EventBody) -> bool {
    use EventBody::{AssistantDelta, CallProgress, ReasoningDelta, ToolOutput};
    matches!(body, AssistantDelta(_) | ReasoningDelta(_) | CallProgress(_) | ToolOutput(_))
}

/// Whether an event counts as use of the session. A decision about its folder's trust does not.
fn is_activity(body: &EventBody) -> bool {
    match body {
        EventBody::SessionUpdated(change) => {
            *change != SessionUpdated { trusted: change.trusted, ..Default::default() }
        }
        _ => true,
    }
}

fn turn_id_of(event: &Event) -> Result<&str, InvalidEntry> {
    event.turn_id.as_deref().ok_or(InvalidEntry("the event names no turn"))
}

/// Changes a path under `from` into the same path under `to`.
pub(super) fn follow_rename(path: &mut PathBuf, from: &Path, to: &Path) {
    if let Some(renamed) = transplant(path, from, to) {
        *path = renamed;
    }
}
