//! What a session's armed automations wait for. It is pure: events and the time are handed in.

use cxagent_os::Env;
use cxagent_protocol::{Event, EventBody, FiringOutcome, Outcome, Settings, WorkflowUpdated};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::rate::{LastHour, back_off, later};
use super::trigger::{Interval, Trigger};

/// It is stored, so it only ever grows.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AutomationState {
    /// The `seq` of the last event that it has taken in.
    pub seen: u64,
    /// The turn that was running then.
    pub running: Option<String>,
    /// The turns and workflows that automations have started.
    pub turns: LastHour,
    pub armed: Vec<Arming>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Arming {
    pub name: String,
    /// The `seq` at which it was armed. It tells this arming from any other.
    pub since: u64,
    pub armed_at: Timestamp,
    /// Of the script that the person armed.
    pub digest: String,
    pub triggers: Vec<Trigger>,
    pub firings_per_hour: usize,
    /// That of the client that armed it. Without one, it has the session's.
    #[serde(skip)]
    pub env: Option<Env>,
    pub args: Map<String, Value>,
    pub overrides: Settings,
    pub state: Map<String, Value>,

    pub pending: Vec<Pending>,
    pub firings: LastHour,
    /// Of its firings and of its turns, each in a row.
    pub failures: u32,
    pub failed_turns: u32,
    pub backs_off_until: Option<Timestamp>,
    /// The ids of its turns and workflow runs that have not ended.
    pub under_way: Vec<String>,
    pub last_outcome: FiringOutcome,
}

/// A firing to come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    pub due: Timestamp,
    pub cause: Cause,
}

/// It only points into the log, where the event's texts are read when it fires.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Cause {
    Armed { restarted: bool },
    Idle { seq: u64, mine: bool },
    NeedsInput { ask_id: String },
    Schedule { trigger: usize },
    WorkflowFinished { seq: u64, mine: bool },
}

impl AutomationState {
    pub fn observe(&mut self, event: &Event) {
        let was_running = self.running == event.turn_id;
        match event.body {
            EventBody::TurnStarted(_) => self.running.clone_from(&event.turn_id),
            EventBody::TurnEnded(_) if was_running => self.running = None,
            _ => {}
        }
        for arming in self.armed.iter_mut().filter(|arming| arming.since < event.seq) {
            arming.observe(event, was_running);
        }
        self.seen = event.seq;
    }

    /// When the next firing is ready.
    pub fn next_at(&self) -> Option<Timestamp> {
        self.armed.iter().filter_map(Arming::next_at).min()
    }

    /// Of the firings that are ready, the one that has been due longest.
    pub fn ready(&self, now: Timestamp) -> Option<(&Arming, &Pending)> {
        let all = self.armed.iter().flat_map(|it| it.pending.iter().map(move |next| (it, next)));
        all.filter(|(arming, pending)| arming.ready_at(pending).is_some_and(|time| time <= now))
            .min_by_key(|(_, pending)| pending.due)
    }
}

impl Arming {
    /// When it is armed, and when the daemon has restarted.
    pub fn wake(&mut self, now: Timestamp, restarted: bool) {
        let is_owed = self.pending.iter().any(|it| matches!(it.cause, Cause::Armed { .. }));
        if self.triggers.contains(&Trigger::Armed {}) && !is_owed {
            self.pending.push(Pending { due: now, cause: Cause::Armed { restarted } });
        }
        if !restarted {
            for trigger in (0..self.triggers.len()) {
                self.schedule(trigger, now);
            }
        }
    }

    pub fn ask_opened(&mut self, ask_id: &str, time: Timestamp) {
        self.expect(time, &Cause::NeedsInput { ask_id: ask_id.into() }, |trigger| match trigger {
            Trigger::NeedsInput { after } => Some(after.unwrap_or_default()),
            _ => None,
        });
    }

    fn observe(&mut self, event: &Event, is_of_running_turn: bool) {
        let Event { seq, time, .. } = *event;
        match &event.body {
            EventBody::TurnStarted(_) => {
                self.pending.retain(|it| !matches!(it.cause, Cause::Idle { .. }));
            }
            EventBody::TurnEnded(ended) => {
                let mine = self.has_ended(event.turn_id.as_deref().unwrap_or_default());
                if mine && ended.outcome == Outcome::Failed {
                    self.failed_turns += 1;
                    self.back_off(self.failed_turns, time);
                } else if ended.outcome == Outcome::Completed {
                    self.failed_turns = 0;
                }
                self.expect(time, &Cause::Idle { seq, mine }, |trigger| match trigger {
                    Trigger::Idle { after } if is_of_running_turn => {
                        Some(after.unwrap_or_default())
                    }
                    _ => None,
                });
            }
            EventBody::WorkflowUpdated(WorkflowUpdated { run, .. }) if run.ended_at.is_some() => {
                let mine = self.has_ended(&run.id);
                self.under_way.extend(run.turn_id.clone().filter(|_| mine));
                self.expect(time, &Cause::WorkflowFinished { seq, mine }, |trigger| {
                    let Trigger::WorkflowFinished { workflow } = trigger else { return None };
                    workflow.as_ref().is_none_or(|only| *only == run.name).then(Interval::default)
                });
            }
            EventBody::Ask(ask) => self.ask_opened(&ask.ask_id, time),
            EventBody::AskClosed(closed) => {
                let answered = Cause::NeedsInput { ask_id: closed.ask_id.clone() };
                self.pending.retain(|it| it.cause != answered);
            }
            _ => {}
        }
    }

    /// Adds a firing for each trigger for which `wait` gives a time.
    fn expect(
        &mut self,
        time: Timestamp,
        cause: &Cause,
        wait: impl Fn(&Trigger) -> Option<Interval>,
    ) {
        let times = self.triggers.iter().filter_map(wait).map(|wait| later(time, wait.0));
        self.pending.extend(times.map(|due| Pending { due, cause: cause.clone() }));
    }

    /// Says whether the turn or run was its own.
    fn has_ended(&mut self, id: &str) -> bool {
        self.under_way.extract_if(.., |own| own == id).count() > 0
    }

    fn schedule(&mut self, trigger: usize, now: Timestamp) {
        let Some(Trigger::Schedule(schedule)) = self.triggers.get(trigger) else { return };
        // If a time zone has gone from the machine, the next firing fails and says so.
        let due = schedule.next(self.armed_at, now).unwrap_or_else(|_| later(now, back_off(1)));
        self.pending.push(Pending { due, cause: Cause::Schedule { trigger } });
    }

    pub fn next_at(&self) -> Option<Timestamp> {
        self.pending.iter().filter_map(|pending| self.ready_at(pending)).min()
    }

    /// A schedule waits for the rate limit and for its own work, so its turns never pile up.
    fn ready_at(&self, pending: &Pending) -> Option<Timestamp> {
        let is_schedule = matches!(pending.cause, Cause::Schedule { .. });
        let full_until = self.firings.full_until(self.firings_per_hour).filter(|_| is_schedule);
        let time = [Some(pending.due), self.backs_off_until, full_until].into_iter().max()?;
        time.filter(|_| !is_schedule || self.under_way.is_empty())
    }

    /// Takes a firing off the agenda.
    pub fn pass(&mut self, pending: &Pending, now: Timestamp) {
        self.pending.retain(|it| it != pending);
        if let Cause::Schedule { trigger } = pending.cause {
            self.schedule(trigger, now);
        }
    }

    /// Learns how a firing went. One that had no effect is not counted against the limit.
    pub fn fired(&mut self, outcome: FiringOutcome, is_counted: bool, now: Timestamp) {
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

    fn back_off(&mut self, failures: u32, now: Timestamp) {
        self.backs_off_until = self.backs_off_until.max(Some(later(now, back_off(failures))));
    }
}

impl Cause {
    pub fn trigger(&self) -> &'static str {
        match self {
            Self::Armed { .. } => "armed",
            Self::Idle { .. } => "idle",
            Self::NeedsInput { .. } => "needs_input",
            Self::Schedule { .. } => "schedule",
            Self::WorkflowFinished { .. } => "workflow_finished",
        }
    }
}
