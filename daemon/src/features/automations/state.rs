//! What a session's armed automations wait for. It is pure: events and the time are passed in.
//!
//! These types are stored as JSON, so their fields only grow and keep their serialised names.

use cxagent_os::Env;
use cxagent_protocol::{Event, EventBody, FiringOutcome, Outcome, Settings, WorkflowRun};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::rate::{LastHour, back_off, time_after};
use super::trigger::{Interval, Trigger};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AutomationState {
    /// The `seq` of the last event that was observed.
    #[serde(rename = "seen")]
    pub cursor: u64,
    /// The turn that was running at the cursor.
    #[serde(rename = "running")]
    pub running_turn: Option<String>,
    /// When automations have started turns and workflows.
    pub turns: LastHour,
    pub armed: Vec<Automation>,
}

/// One armed automation.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Automation {
    pub name: String,
    /// The `seq` at which it was armed. It differs each time that the same script is armed.
    #[serde(rename = "since")]
    pub armed_seq: u64,
    pub armed_at: Timestamp,
    /// The digest of the script that the person armed.
    pub digest: String,
    pub triggers: Vec<Trigger>,
    pub firings_per_hour: usize,
    /// The environment of the client that armed it. Without one, it has the session's.
    #[serde(skip)]
    pub env: Option<Env>,
    pub args: Map<String, Value>,
    pub overrides: Settings,
    /// The script's variable `state`.
    pub state: Map<String, Value>,

    pub pending: Vec<PendingFiring>,
    pub firings: LastHour,
    /// How many of its firings have failed in a row.
    pub failures: u32,
    /// How many of its turns have failed in a row.
    pub failed_turns: u32,
    pub backs_off_until: Option<Timestamp>,
    /// The ids of its turns and workflow runs that have not ended.
    #[serde(rename = "underWay")]
    pub unfinished: Vec<String>,
    pub last_outcome: FiringOutcome,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingFiring {
    pub due: Timestamp,
    pub cause: Cause,
}

/// Why an automation fires. A cause only points into the log, where the event's texts are read when
/// it fires. `mine` says whether the automation itself started the turn or the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Cause {
    Armed {
        restarted: bool,
    },
    Idle {
        seq: u64,
        mine: bool,
    },
    NeedsInput {
        ask_id: String,
    },
    /// `trigger` is the schedule's index among the triggers.
    Schedule {
        trigger: usize,
    },
    WorkflowFinished {
        seq: u64,
        mine: bool,
    },
}

impl AutomationState {
    pub fn observe(&mut self, event: &Event) {
        let is_of_running_turn = self.running_turn == event.turn_id;
        match event.body {
            EventBody::TurnStarted(_) => self.running_turn.clone_from(&event.turn_id),
            EventBody::TurnEnded(_) if is_of_running_turn => self.running_turn = None,
            _ => {}
        }
        for automation in &mut self.armed {
            if automation.armed_seq < event.seq {
                automation.observe(event, is_of_running_turn);
            }
        }
        self.cursor = event.seq;
    }

    /// Returns when the next firing is ready.
    pub fn next_at(&self) -> Option<Timestamp> {
        self.armed.iter().filter_map(Automation::next_at).min()
    }

    /// Of the firings that are ready, returns the one that has been due longest.
    pub fn next_ready(&self, now: Timestamp) -> Option<(Automation, PendingFiring)> {
        let mut ready = Vec::new();
        for automation in &self.armed {
            for pending in &automation.pending {
                if automation.ready_at(pending).is_some_and(|time| time <= now) {
                    ready.push((automation, pending));
                }
            }
        }
        let (automation, pending) = ready.into_iter().min_by_key(|(_, pending)| pending.due)?;
        Some((automation.clone(), pending.clone()))
    }
}

impl Automation {
    pub fn on_armed(&mut self, now: Timestamp) {
        self.add_armed_firing(now, false);
        for index in 0..self.triggers.len() {
            self.add_scheduled_firing(index, now);
        }
    }

    /// The scheduled firings were stored, so a restart of the daemon adds none.
    pub fn on_restart(&mut self, now: Timestamp) {
        self.add_armed_firing(now, true);
    }

    pub fn on_ask(&mut self, ask_id: &str, time: Timestamp) {
        let cause = Cause::NeedsInput { ask_id: ask_id.into() };
        self.add_firings(time, &cause, |trigger| match trigger {
            Trigger::NeedsInput { after } => Some(after.unwrap_or_default()),
            _ => None,
        });
    }

    pub fn next_at(&self) -> Option<Timestamp> {
        self.pending.iter().filter_map(|pending| self.ready_at(pending)).min()
    }

    /// Removes a firing that has run. A schedule then gets its next one.
    pub fn remove_pending(&mut self, fired: &PendingFiring, now: Timestamp) {
        self.pending.retain(|pending| pending != fired);
        if let Cause::Schedule { trigger } = fired.cause {
            self.add_scheduled_firing(trigger, now);
        }
    }

    /// Records how a firing went. `is_counted` says whether it counts against the hourly limit.
    pub fn record_outcome(&mut self, outcome: FiringOutcome, is_counted: bool, now: Timestamp) {
        self.last_outcome = outcome;
        if is_counted {
            self.firings.add(now);
        }
        match outcome {
            FiringOutcome::Completed | FiringOutcome::Skipped => self.failures = 0,
            FiringOutcome::Failed => {
                self.failures += 1;
                self.back_off(self.failures, now);
            }
            _ => {}
        }
    }

    fn observe(&mut self, event: &Event, is_of_running_turn: bool) {
        match &event.body {
            EventBody::TurnStarted(_) => {
                self.pending.retain(|pending| !matches!(pending.cause, Cause::Idle { .. }));
            }
            EventBody::TurnEnded(ended) => {
                self.on_turn_ended(event, ended.outcome, is_of_running_turn);
            }
            EventBody::WorkflowUpdated(updated) if updated.run.ended_at.is_some() => {
                self.on_workflow_ended(event, &updated.run);
            }
            EventBody::Ask(ask) => self.on_ask(&ask.ask_id, event.time),
            EventBody::AskClosed(closed) => {
                let answered = Cause::NeedsInput { ask_id: closed.ask_id.clone() };
                self.pending.retain(|pending| pending.cause != answered);
            }
            _ => {}
        }
    }

    fn on_turn_ended(&mut self, event: &Event, outcome: Outcome, was_running: bool) {
        let mine = self.remove_unfinished(event.turn_id.as_deref().unwrap_or_default());
        if mine && outcome == Outcome::Failed {
            self.failed_turns += 1;
            self.back_off(self.failed_turns, event.time);
        } else if outcome == Outcome::Completed {
            self.failed_turns = 0;
        }
        // A turn that ends while it is only queued doesn't make the session idle.
        if was_running {
            let cause = Cause::Idle { seq: event.seq, mine };
            self.add_firings(event.time, &cause, |trigger| match trigger {
                Trigger::Idle { after } => Some(after.unwrap_or_default()),
                _ => None,
            });
        }
    }

    fn on_workflow_ended(&mut self, event: &Event, run: &WorkflowRun) {
        let mine = self.remove_unfinished(&run.id);
        // The turn that gets the run's result is the automation's work too.
        if mine && let Some(turn_id) = &run.turn_id {
            self.unfinished.push(turn_id.clone());
        }
        let cause = Cause::WorkflowFinished { seq: event.seq, mine };
        self.add_firings(event.time, &cause, |trigger| match trigger {
            Trigger::WorkflowFinished { workflow: Some(only) } if *only != run.name => None,
            Trigger::WorkflowFinished { .. } => Some(Interval::default()),
            _ => None,
        });
    }

    /// Returns whether the turn or run was this automation's own.
    fn remove_unfinished(&mut self, id: &str) -> bool {
        let count = self.unfinished.len();
        self.unfinished.retain(|own| own != id);
        self.unfinished.len() < count
    }

    /// Adds a firing for each trigger for which `delay_of` returns a delay.
    fn add_firings(
        &mut self,
        time: Timestamp,
        cause: &Cause,
        delay_of: impl Fn(&Trigger) -> Option<Interval>,
    ) {
        for Interval(delay) in self.triggers.iter().filter_map(delay_of) {
            self.pending.push(PendingFiring { due: time_after(time, delay), cause: cause.clone() });
        }
    }

    fn add_armed_firing(&mut self, now: Timestamp, restarted: bool) {
        let is_pending =
            self.pending.iter().any(|pending| matches!(pending.cause, Cause::Armed { .. }));
        if self.triggers.contains(&Trigger::Armed {}) && !is_pending {
            self.pending.push(PendingFiring { due: now, cause: Cause::Armed { restarted } });
        }
    }

    /// Adds the next firing of the trigger at `index`, if that is a schedule.
    fn add_scheduled_firing(&mut self, index: usize, now: Timestamp) {
        let Some(Trigger::Schedule(schedule)) = self.triggers.get(index) else { return };
        // If a time zone has gone from the machine, the next firing fails and says so.
        let due =
            schedule.next(self.armed_at, now).unwrap_or_else(|_| time_after(now, back_off(1)));
        self.pending.push(PendingFiring { due, cause: Cause::Schedule { trigger: index } });
    }

    /// Returns when a firing may run. A schedule also waits for the rate limit and for the
    /// automation's own work, so that its turns never pile up.
    fn ready_at(&self, pending: &PendingFiring) -> Option<Timestamp> {
        let mut time = pending.due;
        if let Some(until) = self.backs_off_until {
            time = time.max(until);
        }
        if matches!(pending.cause, Cause::Schedule { .. }) {
            if !self.unfinished.is_empty() {
                return None;
            }
            if let Some(until) = self.firings.full_until(self.firings_per_hour) {
                time = time.max(until);
            }
        }
        Some(time)
    }

    fn back_off(&mut self, failures: u32, now: Timestamp) {
        let until = time_after(now, back_off(failures));
        self.backs_off_until = self.backs_off_until.max(Some(until));
    }
}

impl Cause {
    pub fn trigger_name(&self) -> &'static str {
        match self {
            Self::Armed { .. } => "armed",
            Self::Idle { .. } => "idle",
            Self::NeedsInput { .. } => "needs_input",
            Self::Schedule { .. } => "schedule",
            Self::WorkflowFinished { .. } => "workflow_finished",
        }
    }
}
