//! Schedules and limits, on a clock that the test moves.

use cxagent_protocol::{Event, FiringOutcome};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::state::{Arming, AutomationState};
use super::trigger::Trigger;

/// A Friday, two days before the clocks go forward in Europe.
const START: &str = "2027-03-26T12:00:00Z";

/// One armed automation, driven as its watch drives it.
struct Bench {
    agenda: AutomationState,
    now: Timestamp,
    outcome: FiringOutcome,
}

impl Bench {
    fn armed(triggers: &[Value]) -> Self {
        let now = START.parse().unwrap();
        let triggers = triggers.iter().map(|it| Trigger::read(it).unwrap()).collect();
        let mut arming =
            Arming { triggers, firings_per_hour: 12, armed_at: now, ..Arming::default() };
        arming.wake(now, false);
        let agenda = AutomationState { armed: vec![arming], ..AutomationState::default() };
        Self { agenda, now, outcome: FiringOutcome::Completed }
    }

    fn every(time: &str) -> Self {
        Self::armed(&[json!({"on": "schedule", "every": time})])
    }

    /// Lets time pass, and gives the firings in it.
    fn run(&mut self, time: &str) -> Vec<String> {
        let end = self.now + time.parse::<SignedDuration>().unwrap();
        let mut fired = Vec::new();
        while let Some(next) = self.agenda.next_at().filter(|next| *next <= end) {
            self.now = self.now.max(next);
            let pending = self.agenda.ready(self.now).unwrap().1.clone();
            self.agenda.armed[0].pass(&pending, self.now);
            self.agenda.armed[0].fired(self.outcome, true, self.now);
            fired.push(format!("{} {}", pending.cause.trigger(), self.now.strftime("%d %H:%M")));
        }
        self.now = end;
        fired
    }

    /// The same, giving only the hours and minutes.
    fn times(&mut self, time: &str) -> String {
        self.run(time).iter().map(|it| &it[it.len() - 5..]).collect::<Vec<_>>().join(" ")
    }

    /// Lets time pass with no daemon, and starts one.
    fn restart_after(&mut self, time: &str) {
        self.now += time.parse::<SignedDuration>().unwrap();
        self.agenda = serde_json::from_value(json!(self.agenda)).unwrap();
        self.agenda.armed[0].wake(self.now, true);
    }

    fn happen(&mut self, mut event: Value) {
        event["seq"] = json!(self.agenda.seen + 1);
        event["time"] = json!(self.now);
        self.agenda.observe(&serde_json::from_value::<Event>(event).unwrap());
    }

    fn start(&mut self, turn: &str) {
        self.happen(json!({"type": "turn.started", "turnId": turn}));
    }

    fn end(&mut self, turn: &str, outcome: &str) {
        let mut event = json!(cxagent_protocol::TurnEnded::default());
        event["type"] = json!("turn.ended");
        event["turnId"] = json!(turn);
        event["outcome"] = json!(outcome);
        self.happen(event);
    }
}

#[test]
fn missed_times_collapse_into_one_and_an_interval_keeps_its_phase() {
    let mut bench = Bench::armed(&[json!("armed"), json!({"on": "schedule", "every": "20m"})]);
    assert_eq!(bench.run("25m"), ["armed 26 12:00", "schedule 26 12:20"]);
    bench.restart_after("5h");
    assert_eq!(bench.run("20m"), ["schedule 26 17:25", "armed 26 17:25", "schedule 26 17:40"]);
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
        let fired = Bench::armed(&[trigger]).run("72h");
        assert_eq!(fired, Vec::from_iter(expected.iter().map(|it| format!("schedule {it}"))));
    }
}

#[test]
fn a_schedule_at_the_limit_keeps_time_and_one_over_it_waits() {
    assert_eq!(Bench::every("5m").run("24h").len(), 12 * 24);

    let mut bench = Bench::every("10m");
    bench.agenda.armed[0].firings_per_hour = 2;
    assert_eq!(bench.times("2h"), "12:10 12:20 13:10 13:20");
}

#[test]
fn failures_double_the_rest_up_to_an_hour_and_a_success_ends_it() {
    let mut bench = Bench::every("1m");
    bench.agenda.armed[0].firings_per_hour = 60;
    bench.outcome = FiringOutcome::Failed;
    assert_eq!(bench.times("3h"), "12:01 12:02 12:04 12:08 12:16 12:32 13:04 14:04");
    bench.outcome = FiringOutcome::Completed;
    assert_eq!(bench.times("6m"), "15:04 15:05 15:06");
}

#[test]
fn a_schedule_waits_for_its_own_turn_and_rests_if_that_fails() {
    for (outcome, expected) in [("completed", "12:45 12:50"), ("failed", "12:46 12:50")] {
        let mut bench = Bench::every("10m");
        bench.agenda.armed[0].under_way.push("own".into());
        bench.start("own");
        assert_eq!(bench.times("45m"), "");
        bench.end("own", outcome);
        assert_eq!(bench.times("10m"), expected);
    }
}

#[test]
fn idle_time_counts_from_the_last_turn_that_ran() {
    let mut bench = Bench::armed(&[json!({"on": "idle", "after": "10m"})]);
    bench.start("a");
    bench.end("a", "completed");
    assert_eq!(bench.times("9m"), "");
    bench.start("b");
    bench.end("only queued", "cancelled");
    assert_eq!(bench.times("21m"), "");
    bench.end("b", "completed");
    bench.restart_after("5m");
    assert_eq!(bench.times("1h"), "12:40");
}

#[test]
fn only_an_ask_that_is_still_open_fires_and_once_for_each_trigger() {
    let mut bench = Bench::armed(&["5m", "1h"].map(|it| json!({"on": "needs_input", "after": it})));
    for id in ["answered", "ignored"] {
        bench.happen(json!({"type": "ask.opened", "askId": id, "kind": "question", "summary": ""}));
    }
    assert_eq!(bench.times("4m"), "");
    bench.happen(json!({"type": "ask.closed", "askId": "answered", "decision": "deny", "by": ""}));
    assert_eq!(bench.times("9h"), "12:05 13:00");
}

#[test]
fn no_hour_has_more_firings_than_the_limit_whenever_the_daemon_is_down() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let mut bench = Bench::every(&format!("{}s", random.u32(1..900)));
        let limit = random.usize(1..20);
        bench.agenda.armed[0].firings_per_hour = limit;
        let mut count = 0;
        for _ in 0..5 {
            bench.restart_after(&format!("{}s", random.u32(..300)));
            count += bench.run("7m").len();
        }
        assert!((1..=limit).contains(&count), "{count} of {limit}");
    }
}
