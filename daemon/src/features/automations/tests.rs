//! Schedules and limits, on a clock that the test moves.

use cxagent_protocol::{Event, FiringOutcome};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::state::{Automation, AutomationState};
use super::trigger::Trigger;

/// A Friday, two days before the clocks go forward in Europe.
const START: &str = "2027-03-26T12:00:00Z";

/// One armed automation, driven as its watcher drives it.
struct Simulation {
    state: AutomationState,
    now: Timestamp,
    outcome: FiringOutcome,
}

impl Simulation {
    fn armed(triggers: &[Value]) -> Self {
        let now = START.parse().unwrap();
        let triggers = triggers.iter().map(|json| Trigger::parse(json).unwrap()).collect();
        let mut automation =
            Automation { triggers, firings_per_hour: 12, armed_at: now, ..Automation::default() };
        automation.on_armed(now);
        let state = AutomationState { armed: vec![automation], ..AutomationState::default() };
        Self { state, now, outcome: FiringOutcome::Completed }
    }

    fn every(time: &str) -> Self {
        Self::armed(&[json!({"on": "schedule", "every": time})])
    }

    /// Lets time pass, and returns the firings in it.
    fn run(&mut self, time: &str) -> Vec<String> {
        let end = self.now + time.parse::<SignedDuration>().unwrap();
        let mut fired = Vec::new();
        while let Some(next) = self.state.next_at().filter(|next| *next <= end) {
            self.now = self.now.max(next);
            let pending = self.state.next_ready(self.now).unwrap().1;
            self.state.armed[0].remove_pending(&pending, self.now);
            self.state.armed[0].record_outcome(self.outcome, true, self.now);
            fired.push(format!(
                "{} {}",
                pending.cause.trigger_name(),
                self.now.strftime("%d %H:%M")
            ));
        }
        self.now = end;
        fired
    }

    /// Lets time pass, and returns only the hours and minutes of the firings.
    fn times(&mut self, time: &str) -> String {
        let firings = self.run(time);
        let times: Vec<&str> = firings.iter().map(|firing| &firing[firing.len() - 5..]).collect();
        times.join(" ")
    }

    /// Lets time pass with no daemon, and starts one.
    fn restart_after(&mut self, time: &str) {
        self.now += time.parse::<SignedDuration>().unwrap();
        self.state = serde_json::from_value(json!(self.state)).unwrap();
        self.state.armed[0].on_restart(self.now);
    }

    fn observe(&mut self, mut event: Value) {
        event["seq"] = json!(self.state.cursor + 1);
        event["time"] = json!(self.now);
        self.state.observe(&serde_json::from_value::<Event>(event).unwrap());
    }

    fn start(&mut self, turn: &str) {
        self.observe(json!({"type": "turn.started", "turnId": turn}));
    }

    fn end(&mut self, turn: &str, outcome: &str) {
        let mut event = json!(cxagent_protocol::TurnEnded::default());
        event["type"] = json!("turn.ended");
        event["turnId"] = json!(turn);
        event["outcome"] = json!(outcome);
        self.observe(event);
    }
}

#[test]
fn missed_times_collapse_into_one_and_an_interval_keeps_its_phase() {
    let mut sim = Simulation::armed(&[json!("armed"), json!({"on": "schedule", "every": "20m"})]);
    assert_eq!(sim.run("25m"), ["armed 26 12:00", "schedule 26 12:20"]);
    sim.restart_after("5h");
    assert_eq!(sim.run("20m"), ["schedule 26 17:25", "armed 26 17:25", "schedule 26 17:40"]);
}

#[test]
fn a_cron_line_follows_its_zone_through_a_change_of_the_clocks() {
    for (cron, expected) in [
        ("0 9 * * *", &["27 08:00", "28 07:00", "29 07:00"][..]),
        ("0 9 * * MON-FRI", &["29 07:00"]),
        // On Sunday there is no 02:30.
        ("30 2 * * *", &["27 01:30", "28 01:00", "29 00:30"]),
        ("@weekly", &["27 23:00"]),
    ] {
        let trigger = json!({"on": "schedule", "cron": cron, "zone": "Europe/Berlin"});
        let fired = Simulation::armed(&[trigger]).run("72h");
        let expected: Vec<_> = expected.iter().map(|time| format!("schedule {time}")).collect();
        assert_eq!(fired, expected);
    }
}

#[test]
fn a_schedule_at_the_limit_keeps_time_and_one_over_it_waits() {
    assert_eq!(Simulation::every("5m").run("24h").len(), 12 * 24);

    let mut sim = Simulation::every("10m");
    sim.state.armed[0].firings_per_hour = 2;
    assert_eq!(sim.times("2h"), "12:10 12:20 13:10 13:20");
}

#[test]
fn failures_double_the_wait_up_to_an_hour_and_a_success_ends_it() {
    let mut sim = Simulation::every("1m");
    sim.state.armed[0].firings_per_hour = 60;
    sim.outcome = FiringOutcome::Failed;
    assert_eq!(sim.times("3h"), "12:01 12:02 12:04 12:08 12:16 12:32 13:04 14:04");
    sim.outcome = FiringOutcome::Completed;
    assert_eq!(sim.times("6m"), "15:04 15:05 15:06");
}

#[test]
fn a_schedule_waits_for_its_own_turn_and_backs_off_if_that_fails() {
    for (outcome, expected) in [("completed", "12:45 12:50"), ("failed", "12:46 12:50")] {
        let mut sim = Simulation::every("10m");
        sim.state.armed[0].unfinished.push("own".into());
        sim.start("own");
        assert_eq!(sim.times("45m"), "");
        sim.end("own", outcome);
        assert_eq!(sim.times("10m"), expected);
    }
}

#[test]
fn idle_time_counts_from_the_last_turn_that_ran() {
    let mut sim = Simulation::armed(&[json!({"on": "idle", "after": "10m"})]);
    sim.start("a");
    sim.end("a", "completed");
    assert_eq!(sim.times("9m"), "");
    sim.start("b");
    sim.end("only queued", "cancelled");
    assert_eq!(sim.times("21m"), "");
    sim.end("b", "completed");
    sim.restart_after("5m");
    assert_eq!(sim.times("1h"), "12:40");
}

#[test]
fn only_an_ask_that_is_still_open_fires_and_once_for_each_trigger() {
    let mut sim =
        Simulation::armed(&["5m", "1h"].map(|after| json!({"on": "needs_input", "after": after})));
    for id in ["answered", "ignored"] {
        sim.observe(json!({"type": "ask.opened", "askId": id, "kind": "question", "summary": ""}));
    }
    assert_eq!(sim.times("4m"), "");
    sim.observe(json!({"type": "ask.closed", "askId": "answered", "decision": "deny", "by": ""}));
    assert_eq!(sim.times("9h"), "12:05 13:00");
}

#[test]
fn no_hour_has_more_firings_than_the_limit_whenever_the_daemon_is_down() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let mut sim = Simulation::every(&format!("{}s", random.u32(1..900)));
        let limit = random.usize(1..20);
        sim.state.armed[0].firings_per_hour = limit;
        let mut count = 0;
        for _ in 0..5 {
            sim.restart_after(&format!("{}s", random.u32(..300)));
            count += sim.run("7m").len();
        }
        assert!((1..=limit).contains(&count), "{count} of {limit}");
    }
}

#[test]
fn the_state_keeps_the_names_under_which_it_is_stored() {
    let stored = json!({"seen": 7, "running": "t", "armed": [{"since": 3, "underWay": ["u"]}]});
    let state: AutomationState = serde_json::from_value(stored).unwrap();
    assert_eq!(state.cursor, 7);
    assert_eq!(state.running_turn.as_deref(), Some("t"));
    assert_eq!(state.armed[0].armed_seq, 3);
    assert_eq!(state.armed[0].unfinished, ["u"]);
}
