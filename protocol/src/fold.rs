//! Keeps a session's description up to date from its events.

use crate::description::{QueuedPrompt, Session};
use crate::event::{Event, EventBody, SessionUpdated};
use crate::settings::Settings;
use crate::shape::{SessionKind, Status};
use crate::workflow::{WorkflowAgent, WorkflowRun, WorkflowStatus};

const ACTIVITY_CHARACTERS: usize = 120;

impl EventBody {
    /// What this event makes the `activity` of its session, if anything.
    pub fn activity(&self) -> Option<String> {
        let (label, text) = match self {
            Self::ToolStarted(started) => ("", &started.summary),
            Self::CheckStarted(started) if started.purpose.is_some() => ("", &started.command),
            Self::CheckStarted(started) => ("Check ", &started.command),
            _ => return None,
        };
        let first_line = text.trim_start().chars().take_while(|character| *character != '\n');
        Some(label.chars().chain(first_line).take(ACTIVITY_CHARACTERS).collect())
    }
}

impl Session {
    /// Brings the description up to date with the next event of its log.
    ///
    /// An event that the description already includes changes nothing, and gives false. `clients`,
    /// `attached` and `expires_at` don't follow from events, so they stay as they were.
    pub fn apply(&mut self, event: &Event) -> bool {
        if event.seq <= self.head {
            return false;
        }
        self.head = event.seq;
        if is_activity(&event.body) {
            self.updated_at = event.time;
        }
        if self.turn_id.is_some() {
            set_option(&mut self.activity, event.body.activity());
        }
        match &event.body {
            EventBody::TurnQueued(queued) => self.queue.push(QueuedPrompt {
                turn_id: event.turn_id.clone().unwrap_or_default(),
                text: queued.text.clone(),
            }),
            EventBody::TurnStarted(started) => {
                self.dequeue(event);
                self.turn_id = event.turn_id.clone();
                self.overrides = started.overrides.clone();
                self.needs = None;
                self.refresh_status();
            }
            EventBody::TurnEnded(ended) if self.turn_id == event.turn_id => {
                self.turn_id = None;
                self.overrides = None;
                self.activity = None;
                self.parked = None;
                self.last_outcome = Some(ended.outcome);
                self.refresh_status();
            }
            EventBody::TurnEnded(_) => self.dequeue(event),
            EventBody::StepWaiting(_) => {
                self.parked = None;
                if matches!(self.status, Status::Running | Status::Parked) {
                    self.status = Status::Waiting;
                }
            }
            EventBody::StepRetrying(retry) => {
                self.parked.clone_from(&retry.parked);
                self.refresh_status();
            }
            EventBody::StepResumed(_) | EventBody::AssistantMessage(_) => {
                self.parked = None;
                self.refresh_status();
            }
            EventBody::UsageAdded(added) => {
                self.usage += added.usage;
                *self.usage_by_provider.entry(added.provider.clone()).or_default() += added.usage;
            }
            EventBody::CheckFinished(check) => set_option(&mut self.last_check, check.as_last()),
            EventBody::Ask(ask) => {
                self.asks.push(ask.clone());
                self.refresh_status();
            }
            EventBody::AskClosed(closed) => {
                if self.asks.iter().any(|ask| closed.approved_plan(ask).is_some())
                    && let Some(overrides) = &mut self.overrides
                {
                    overrides.leave_planning(closed.edits.is_some());
                    self.overrides.take_if(|overrides| *overrides == Settings::default());
                }
                self.asks.retain(|ask| ask.ask_id != closed.ask_id);
                self.refresh_status();
            }
            EventBody::WorkflowUpdated(updated) => {
                self.workflows.retain(|run| run.id != updated.run.id);
                if updated.run.status == WorkflowStatus::Running {
                    self.workflows.push(updated.run.clone());
                }
            }
            EventBody::WorkflowProgress(progress) => {
                if let Some(run) = self.workflow_run(&progress.run_id) {
                    set_option(&mut run.phase, progress.phase.clone());
                }
            }
            EventBody::WorkflowAgent(agent) => {
                if let Some(run) = self.workflow_run(&agent.run_id) {
                    count_agent(run, agent);
                }
            }
            EventBody::SessionUpdated(change) => self.update(change.clone()),
            _ => {}
        }
        true
    }

    fn dequeue(&mut self, event: &Event) {
        self.queue.retain(|queued| Some(&queued.turn_id) != event.turn_id.as_ref());
    }

    fn workflow_run(&mut self, run_id: &str) -> Option<&mut WorkflowRun> {
        self.workflows.iter_mut().find(|run| run.id == run_id)
    }

    /// Derives the status from the asks and the turn. Only `session.updated` opens a closed session.
    fn refresh_status(&mut self) {
        if self.status == Status::Closed {
            return;
        }
        self.status = if !self.asks.is_empty() {
            Status::Asking
        } else if self.parked.is_some() {
            Status::Parked
        } else if self.turn_id.is_some() {
            Status::Running
        } else {
            Status::Idle
        };
    }

    /// The pattern names every field, so that a new one can't be forgotten here.
    fn update(&mut self, change: SessionUpdated) {
        let SessionUpdated {
            name,
            title,
            labels,
            reset,
            cwd,
            kind,
            trusted,
            status,
            settings,
            context,
            automations,
            automations_paused,
            todos,
            skills,
            until,
            changes,
            merge,
            needs,
        } = change;
        set_option(&mut self.needs, needs);
        if let Some(command) = until {
            self.until = if command.is_empty() { None } else { Some(command) };
        }
        if let Some(count) = changes {
            self.changes = if count.files == 0 { None } else { Some(count) };
            self.merge = None;
        }
        set_option(&mut self.merge, merge.map(|merged| *merged));
        if let Some(name) = name {
            self.name = if name.is_empty() { None } else { Some(name) };
        }
        if let Some(cwd) = cwd {
            self.worktree.take_if(|worktree| !cwd.starts_with(&worktree.path));
            self.cwd = cwd;
        }
        // The daemon leaves these two out of a description while they have their defaults.
        if let Some(kind) = kind {
            self.kind = if kind == SessionKind::Interactive { None } else { Some(kind) };
        }
        if let Some(is_paused) = automations_paused {
            self.automations_paused = if is_paused { Some(true) } else { None };
        }
        set(&mut self.status, status);
        if status == Some(Status::Idle) {
            self.refresh_status();
        }
        set(&mut self.title, title);
        set(&mut self.labels, labels);
        set(&mut self.trusted, trusted);
        set(&mut self.context, context);
        set(&mut self.automations, automations);
        set(&mut self.todos, todos);
        set(&mut self.skills, skills);
        if let Some(names) = reset {
            self.settings = self.settings.without(&names);
        }
        update_settings(&mut self.settings, settings);
    }
}

/// A decision about a folder's trust is no use of the sessions in it.
fn is_activity(body: &EventBody) -> bool {
    let EventBody::SessionUpdated(change) = body else { return true };
    *change != SessionUpdated { trusted: change.trusted, ..SessionUpdated::default() }
}

fn count_agent(run: &mut WorkflowRun, agent: &WorkflowAgent) {
    run.agents_started = run.agents_started.max(agent.number);
    if agent.outcome.is_some() {
        // An agent that is started again ends again, and still counts once.
        run.agents_ended = run.agents_ended.saturating_add(1).min(run.agents_started);
    }
    run.tokens = run.tokens.saturating_add(agent.tokens);
    run.denial_count = run.denial_count.saturating_add(agent.denials.len() as u32);
}

fn update_settings(settings: &mut Settings, change: Settings) {
    let Settings {
        provider,
        effort,
        edits,
        work,
        delegation,
        tools,
        max_turns,
        trust,
        allow,
        deny,
        sandbox,
        on_ask,
        instructions,
    } = change;
    set_option(&mut settings.provider, provider);
    set_option(&mut settings.effort, effort);
    set_option(&mut settings.edits, edits);
    set_option(&mut settings.work, work);
    set_option(&mut settings.delegation, delegation);
    set_option(&mut settings.tools, tools);
    set_option(&mut settings.max_turns, max_turns);
    set_option(&mut settings.trust, trust);
    set_option(&mut settings.allow, allow);
    set_option(&mut settings.deny, deny);
    set_option(&mut settings.on_ask, on_ask);
    set_option(&mut settings.instructions, instructions);
    if let Some(change) = sandbox {
        let sandbox = settings.sandbox.get_or_insert_default();
        set_option(&mut sandbox.mode, change.mode);
        set_option(&mut sandbox.writable, change.writable);
        set_option(&mut sandbox.network, change.network);
        set_option(&mut sandbox.domains, change.domains);
    }
}

fn set<T>(field: &mut T, change: Option<T>) {
    if let Some(value) = change {
        *field = value;
    }
}

fn set_option<T>(field: &mut Option<T>, change: Option<T>) {
    if change.is_some() {
        *field = change;
    }
}
