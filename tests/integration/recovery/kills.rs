//! Kills the daemon at random moments, and compares what clients saw with what is stored.
//!
//! `CXAGENT_KILLS` sets the number of kills and `CXAGENT_SEED` the seed. The seed fixes the prompts
//! and the moments, but not how the daemon's threads interleave.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use fastrand::Rng;

use crate::support::*;

const SESSIONS: usize = 3;
/// After this many kills all is checked and a new daemon takes over, which keeps requests short.
const KILLS_PER_DAEMON: u64 = 10;

#[derive(Debug, Default)]
struct Tally {
    events_seen: usize,
    turns: usize,
    interrupted_turns: usize,
    commands_run: usize,
}

#[test]
fn nothing_that_a_client_saw_is_lost_and_no_command_runs_twice() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (kills, seed) = (setting("CXAGENT_KILLS", KILLS_PER_DAEMON), setting("CXAGENT_SEED", 1));
    println!("CXAGENT_KILLS={kills} CXAGENT_SEED={seed}");
    let mut random = Rng::with_seed(seed);
    let mut tally = Tally::default();

    let mut longest_life = Duration::from_millis(120);
    let mut done = 0;
    while done < kills || (tally.commands_run == 0 && longest_life < Duration::from_secs(5)) {
        let daemon = Daemon::start();
        daemon.model.respond(busy_model(random.fork()));
        let mut users: Vec<_> = (0..SESSIONS).map(|_| User::new(daemon.session())).collect();
        for _ in 0..KILLS_PER_DAEMON {
            let life = longest_life.mul_f64(random.f64());
            work_until_killed(&daemon, &mut users, life, &mut random, &mut tally);
        }
        users.iter_mut().for_each(|user| user.finish(&mut tally));
        done += KILLS_PER_DAEMON;
        // On a busy machine, a daemon needs longer to get as far as a command.
        if tally.commands_run == 0 {
            longest_life *= 3;
        }
    }

    println!("{tally:?}");
    assert!(tally.interrupted_turns > 0 && tally.commands_run > 0, "the kills hit no work");
}

/// Streams text, and mostly goes on to calls. Each command adds a number of its own to `ran`.
fn busy_model(mut random: Rng) -> impl FnMut(&Request) -> Reply {
    let mut commands = 0..;
    move |_| {
        let mut reply = (0..random.usize(1..40)).fold(think("Hm."), |reply, _| reply.say("word "));
        for number in commands.by_ref().take(random.usize(0..3)) {
            reply = match random.bool() {
                true => reply
                    .call("run_shell", json!({"command": format!("echo {number} | tee -a ran")})),
                false => reply.call("glob", json!({"pattern": format!("{number}*")})),
            };
        }
        reply
    }
}

fn work_until_killed(
    daemon: &Daemon,
    users: &mut [User],
    life: Duration,
    random: &mut Rng,
    tally: &mut Tally,
) {
    let seen: Vec<_> = thread::scope(|scope| {
        let mut watchers = Vec::new();
        for (index, user) in users.iter().enumerate() {
            for after in [0, user.session.get()["head"].number()] {
                let params = user.session.params(json!({"after": after}));
                let watch = daemon.connect().subscribe("session/subscribe", params);
                watchers.push((index, after as usize, scope.spawn(|| watch.until_hangup())));
            }
        }
        users.iter_mut().for_each(|user| user.act(random));
        // This picks the moment; it waits for nothing.
        thread::sleep(life);
        daemon.kill();
        watchers
            .into_iter()
            .map(|(index, after, seen)| (index, after, seen.join().unwrap()))
            .collect()
    });
    daemon.launch();

    let logs: Vec<_> = users.iter().map(|user| user.session.log()).collect();
    for (index, after, events) in seen {
        assert!(logs[index][after..].starts_with(&events), "a client saw what is not stored");
        tally.events_seen += events.len();
    }
    for (user, log) in users.iter().zip(&logs) {
        assert_settled(log);
        let ended = each(of_type(log, "turn.ended"), "turnId");
        assert!(user.turns.iter().all(|turn| ended.list().contains(turn)), "a turn was lost");
    }
}

struct User<'a> {
    session: Session<'a>,
    /// Every turn id that was handed out.
    turns: Vec<Value>,
}

impl<'a> User<'a> {
    fn new(session: Session<'a>) -> Self {
        Self { session, turns: Vec::new() }
    }

    fn act(&mut self, random: &mut Rng) {
        let ends = self.session.events("turn.ended");
        if ends.last().is_some_and(|ended| ended["outcome"] == "interrupted") && random.bool() {
            self.turns.push(self.session.call("session/continue", json!({}))["turnId"].take());
        }
        for _ in 0..random.usize(1..4) {
            let delivery = random.choice(["queue", "steer"]);
            let text = format!("Task {} of {}.", self.turns.len(), self.session.id);
            self.turns.push(self.session.prompt_with(&text, json!({"delivery": delivery})).into());
        }
    }

    fn finish(&mut self, tally: &mut Tally) {
        let daemon = self.session.daemon;
        daemon.model.script([say("Still here.")]);
        assert_eq!(self.session.run("Are you there?")["text"], "Still here.");

        let ran = if daemon.exists("ran") { daemon.read("ran") } else { String::new() };
        assert_eq!(
            BTreeSet::from_iter(ran.lines()).len(),
            ran.lines().count(),
            "a command ran twice"
        );
        let log = self.session.log();
        for ended in of_type(&log, "turn.ended") {
            assert!(["completed", "interrupted"].contains(&ended["outcome"].text()), "{ended}");
            tally.turns += 1;
            tally.interrupted_turns += usize::from(ended["outcome"] == "interrupted");
        }
        tally.commands_run +=
            of_type(&log, "tool.started").iter().filter(|call| call["name"] == "run_shell").count();
    }
}
