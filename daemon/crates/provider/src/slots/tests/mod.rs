//! Agents that use the slots, on a clock that jumps ahead whenever all of them wait.

mod properties;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::policy::{LINGER, RUN_STEPS};
use super::{Slots, now};
use crate::message::{Caller, Progress};

const MILLISECOND: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);

/// The name of an agent starts with the letter of its session.
fn caller(name: &str) -> Caller {
    Caller { session: name[..1].into(), agent: name.into() }
}

fn limited_to(limit: u32) -> Slots {
    let slots = Slots::default();
    slots.set_limit(&Arc::default(), limit);
    slots
}

#[derive(Clone, Copy)]
struct Work {
    /// Replies with tool calls. One without follows them.
    steps: u32,
    reply: Duration,
    /// That of the first agent. The others find the system prompt cached.
    prefill: Duration,
    tool: Duration,
}

const QUICK: Work = Work {
    steps: 8,
    reply: Duration::from_millis(100),
    prefill: Duration::ZERO,
    tool: MILLISECOND,
};

/// Runs the agents on one slot, and tells who was served how often in a row.
async fn serve(agents: &[&'static str], work: Work) -> Vec<(&'static str, u32)> {
    serve_on(&limited_to(1), agents, work).await
}

async fn serve_on(slots: &Slots, agents: &[&'static str], work: Work) -> Vec<(&'static str, u32)> {
    let served = Mutex::new(Vec::new());
    join_all(agents.iter().map(async |&name| {
        for step in 0..=work.steps {
            let slot = slots.acquire(&caller(name), true, &drop).await;
            served.lock().push(name);
            sleep(work.reply).await;
            if step < work.steps {
                slot.linger(if name == agents[0] { work.prefill } else { Duration::ZERO });
                sleep(work.tool).await;
            }
        }
    }))
    .await;
    let served = served.into_inner();
    served.chunk_by(PartialEq::eq).map(|run| (run[0], run.len() as u32)).collect()
}

#[tokio::test(start_paused = true)]
async fn four_sessions_of_eight_steps_cause_at_most_seven_switches() {
    let sessions = ["a", "b", "c", "d"];
    assert_eq!(serve(&sessions, QUICK).await, sessions.map(|name| (name, 9)));
    let slow = serve(&sessions, Work { reply: 4 * SECOND, ..QUICK }).await;
    assert_eq!(slow.len() - 1, 7, "{slow:?}");
}

#[tokio::test(start_paused = true)]
async fn a_run_ends_after_its_steps_or_its_time_while_others_wait() {
    for (reply, prefill, expected) in [
        (QUICK.reply, Duration::ZERO, RUN_STEPS),
        (10 * SECOND, SECOND, 2),
        (10 * SECOND, 10 * SECOND, 5),
        (60 * SECOND, 60 * SECOND, 2),
    ] {
        let runs = serve(&["a", "b"], Work { steps: 40, reply, prefill, ..QUICK }).await;
        assert_eq!(runs[..3], [("a", expected), ("b", expected), ("a", expected)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_prefill_is_forgotten_once_the_endpoint_is_idle() {
    let slots = limited_to(1);
    slots.acquire(&caller("a"), true, &drop).await.linger(60 * SECOND);
    sleep(SECOND).await;
    let runs = serve_on(&slots, &["a", "b"], Work { reply: 10 * SECOND, ..QUICK }).await;
    assert_eq!(runs[0], ("a", 2));
}

#[tokio::test(start_paused = true)]
async fn a_slow_tool_loses_the_slot() {
    let runs = serve(&["a", "b"], Work { steps: 1, tool: 2 * LINGER, ..QUICK }).await;
    assert_eq!(runs, [("a", 1), ("b", 1), ("a", 1), ("b", 1)]);
}

#[tokio::test(start_paused = true)]
async fn siblings_are_served_one_after_another_and_starve_no_other_session() {
    let runs = serve(&["a1", "a2", "a3", "b"], QUICK).await;
    assert_eq!(runs, [("a1", 9), ("b", 9), ("a2", 9), ("a3", 9)]);
}

/// How long a new request waits for its slot.
async fn wait_of(slots: &Slots, name: &str, limited: bool) -> Duration {
    let start = now();
    slots.acquire(&caller(name), limited, &drop).await;
    now() - start
}

#[tokio::test(start_paused = true)]
async fn a_slot_lingers_only_until_it_is_released() {
    let slots = limited_to(1);
    slots.acquire(&caller("a"), true, &drop).await.linger(SECOND);
    assert_eq!(wait_of(&slots, "b", true).await, LINGER);
    slots.acquire(&caller("a"), true, &drop).await.linger(SECOND);
    slots.release(&caller("a"));
    assert_eq!(wait_of(&slots, "a1", true).await, Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn an_instance_without_a_limit_is_never_held_back_but_counts() {
    let slots = limited_to(1);
    let limited = slots.acquire(&caller("a"), true, &drop).await;
    let free = slots.acquire(&caller("b"), false, &drop).await;
    drop(limited);
    let finish = async {
        sleep(SECOND).await;
        drop(free);
    };
    assert_eq!(tokio::join!(wait_of(&slots, "a", true), finish).0, SECOND);
}

#[tokio::test(start_paused = true)]
async fn pauses_hold_back_everyone_and_do_not_add_up() {
    let slots = Slots::default();
    let first = slots.acquire(&caller("a"), false, &drop).await;
    let second = slots.acquire(&caller("b"), false, &drop).await;
    first.pause(3 * SECOND);
    second.pause(2 * SECOND);
    assert_eq!(wait_of(&slots, "c", false).await, 3 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn the_next_waiter_keeps_the_time_when_the_first_gives_up() {
    let slots = limited_to(1);
    slots.acquire(&caller("a"), true, &drop).await.pause(3 * SECOND);
    let impatient = tokio::time::timeout(SECOND, wait_of(&slots, "b", true));
    let (gave_up, wait) = tokio::join!(impatient, wait_of(&slots, "c", true));
    assert_eq!((gave_up.is_err(), wait), (true, 3 * SECOND));
}

#[tokio::test(start_paused = true)]
async fn a_fast_queue_is_announced_seldom_but_its_last_state_is_told() {
    let slots = limited_to(1);
    let told = Mutex::new(Vec::new());
    let ahead = join_all((0..100).map(async |index| {
        let _slot = slots.acquire(&caller(&format!("a{index}")), true, &drop).await;
        sleep(if index == 99 { 9 * SECOND } else { MILLISECOND }).await;
    }));
    let last = async {
        sleep(MILLISECOND / 2).await;
        slots.acquire(&caller("a"), true, &|progress| told.lock().push(progress)).await;
    };
    tokio::join!(ahead, last);
    let told = told.into_inner();
    let next = Progress::Waiting { position: 1, holders: vec!["a".into()] };
    assert!(matches!(told[0], Progress::Waiting { position: 90.., .. }), "{told:?}");
    assert_eq!(told[1..], [next, Progress::Resumed]);
}
