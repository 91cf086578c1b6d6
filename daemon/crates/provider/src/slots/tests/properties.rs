//! The policy under random orders of requests, replies, failures, cancels and pauses.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::{MILLISECOND, SECOND, caller};
use crate::slots::policy::{Claim, Ending, Policy, RUN_STEPS, Ticket};

const AGENTS: [&str; 8] = ["a", "a1", "a2", "a3", "a4", "b", "b1", "c"];
const SESSIONS: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
enum Doing {
    Nothing,
    Waiting,
    Asking,
}

/// Each agent has at most one request, whose ticket is the agent's index.
struct World {
    policy: Policy,
    limit: u32,
    now: Instant,
    paused_until: Instant,
    agents: [Doing; AGENTS.len()],
    /// For each session, the grants to others since it last began to wait or was served.
    passed_over: HashMap<Arc<str>, u32>,
}

impl World {
    fn new(limit: u32) -> Self {
        let mut policy = Policy::default();
        let now = Instant::now();
        policy.set_limit(Some(limit));
        let agents = [Doing::Nothing; AGENTS.len()];
        Self { policy, limit, now, paused_until: now, agents, passed_over: HashMap::new() }
    }

    /// With `mishaps` at 0 agents always come straight back, which is what can starve others.
    fn act(&mut self, random: &mut fastrand::Rng, mishaps: f32) {
        let agent = random.usize(..AGENTS.len());
        let ticket = agent as Ticket;
        let caller = caller(AGENTS[agent]);
        let is_mishap = random.f32() < mishaps;
        match (self.agents[agent], is_mishap) {
            (Doing::Nothing, false) => {
                self.agents[agent] = Doing::Waiting;
                self.policy.request(Claim { ticket, caller, limited: true }, self.now);
            }
            (Doing::Nothing, true) => self.policy.release(&caller),
            (Doing::Waiting, false) => self.now += random.u32(..4) * MILLISECOND,
            (Doing::Asking, false) => self.finish(agent, Ending::Returns { prefill: SECOND }),
            (doing, true) => {
                if doing == Doing::Asking && random.bool() {
                    let until = self.now + random.u32(..50) * MILLISECOND;
                    self.paused_until = self.paused_until.max(until);
                    self.policy.pause(until);
                }
                self.finish(agent, Ending::Leaves);
            }
        }
        self.advance();
    }

    fn finish(&mut self, agent: usize, ending: Ending) {
        self.agents[agent] = Doing::Nothing;
        self.policy.finish(agent as Ticket, ending, self.now);
    }

    fn advance(&mut self) {
        for ticket in self.policy.advance(self.now) {
            let agent = ticket as usize;
            assert!(self.agents[agent] == Doing::Waiting, "a slot went to nobody");
            assert!(self.now >= self.paused_until, "a slot was given during a pause");
            self.agents[agent] = Doing::Asking;
            for grants in self.passed_over.values_mut() {
                *grants += 1;
            }
            self.passed_over.remove(&caller(AGENTS[agent]).session);
        }
        let sessions =
            self.those(Doing::Waiting).into_iter().map(|agent| caller(AGENTS[agent]).session);
        let grants = |session: &str| self.passed_over.get(session).copied().unwrap_or(0);
        self.passed_over = sessions.map(|session| (session.clone(), grants(&session))).collect();
        self.check();
    }

    fn check(&self) {
        let asking = self.those(Doing::Asking).len();
        let waiting = self.those(Doing::Waiting).len();
        assert!(asking <= self.limit as usize, "over the limit");
        assert_eq!((self.policy.in_flight(), self.policy.queue().len()), (asking, waiting));
        if waiting > 0 && asking < self.limit as usize {
            assert!(self.policy.next_change() > Some(self.now), "a free slot is lost");
        }
        // The runs under way end, and then each other session gets at most one more.
        let patience = (self.limit + SESSIONS - 1) * RUN_STEPS;
        assert!(self.passed_over.values().all(|grants| *grants <= patience), "starvation");
    }

    fn those(&self, doing: Doing) -> Vec<usize> {
        (0..AGENTS.len()).filter(|agent| self.agents[*agent] == doing).collect()
    }

    /// Lets every request have its turn, and then checks that all slots are free again.
    fn drain(&mut self) {
        for _ in 0..=AGENTS.len() {
            for agent in self.those(Doing::Asking) {
                self.finish(agent, Ending::Leaves);
            }
            self.now += SECOND;
            self.advance();
        }
        assert!(self.agents.iter().all(|doing| *doing == Doing::Nothing));
        assert!(self.policy.holders().is_empty() && self.policy.next_change().is_none());
    }
}

#[test]
fn no_order_of_events_exceeds_the_limit_loses_a_slot_or_starves_a_session() {
    for seed in 0..120 {
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World::new(random.u32(1..=3));
        let mishaps = random.choice([0.0, 0.02, 0.3]).unwrap();
        for _ in 0..2000 {
            world.act(&mut random, mishaps);
        }
        world.drain();
    }
}
