//! The policy under random orders of requests, replies, failures, cancels and pauses.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::{MILLISECOND, SECOND, caller};
use crate::slots::policy::{AfterRequest, Claim, Policy, RUN_STEPS, Ticket};

const AGENTS: [&str; 8] = ["a", "a1", "a2", "a3", "a4", "b", "b1", "c"];
const SESSIONS: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
enum AgentState {
    Idle,
    Waiting,
    InFlight,
}

/// Each agent has at most one request, whose ticket is the agent's index.
struct Simulation {
    policy: Policy,
    limit: u32,
    now: Instant,
    paused_until: Instant,
    agents: [AgentState; AGENTS.len()],
    /// For each session, the grants to others since it last began to wait or was served.
    passed_over: HashMap<Arc<str>, u32>,
}

impl Simulation {
    fn new(limit: u32) -> Self {
        let mut policy = Policy::default();
        let now = Instant::now();
        policy.set_limit(Some(limit));
        let agents = [AgentState::Idle; AGENTS.len()];
        Self { policy, limit, now, paused_until: now, agents, passed_over: HashMap::new() }
    }

    /// With `failure_rate` at 0 agents always come straight back, which is what can starve others.
    fn act(&mut self, random: &mut fastrand::Rng, failure_rate: f32) {
        let agent = random.usize(..AGENTS.len());
        let ticket = agent as Ticket;
        let caller = caller(AGENTS[agent]);
        let fails = random.f32() < failure_rate;
        match (self.agents[agent], fails) {
            (AgentState::Idle, false) => {
                self.agents[agent] = AgentState::Waiting;
                self.policy.request(Claim { ticket, caller, is_limited: true }, self.now);
            }
            (AgentState::Idle, true) => self.policy.release(&caller),
            (AgentState::Waiting, false) => self.now += random.u32(..4) * MILLISECOND,
            (AgentState::InFlight, false) => {
                self.finish(agent, AfterRequest::Linger { prefill: SECOND })
            }
            (state, true) => {
                if state == AgentState::InFlight && random.bool() {
                    let until = self.now + random.u32(..50) * MILLISECOND;
                    self.paused_until = self.paused_until.max(until);
                    self.policy.pause(until);
                }
                self.finish(agent, AfterRequest::Release);
            }
        }
        self.advance();
    }

    fn finish(&mut self, agent: usize, after: AfterRequest) {
        self.agents[agent] = AgentState::Idle;
        self.policy.finish(agent as Ticket, after, self.now);
    }

    fn advance(&mut self) {
        for ticket in self.policy.advance(self.now) {
            let agent = ticket as usize;
            assert!(self.agents[agent] == AgentState::Waiting, "a slot went to nobody");
            assert!(self.now >= self.paused_until, "a slot was given during a pause");
            self.agents[agent] = AgentState::InFlight;
            for grants in self.passed_over.values_mut() {
                *grants += 1;
            }
            self.passed_over.remove(&caller(AGENTS[agent]).session);
        }
        let sessions = self
            .agents_in(AgentState::Waiting)
            .into_iter()
            .map(|agent| caller(AGENTS[agent]).session);
        let grants = |session: &str| self.passed_over.get(session).copied().unwrap_or(0);
        self.passed_over = sessions.map(|session| (session.clone(), grants(&session))).collect();
        self.check();
    }

    fn check(&self) {
        let asking = self.agents_in(AgentState::InFlight).len();
        let waiting = self.agents_in(AgentState::Waiting).len();
        assert!(asking <= self.limit as usize, "over the limit");
        assert_eq!((self.policy.in_flight(), self.policy.queue().len()), (asking, waiting));
        if waiting > 0 && asking < self.limit as usize {
            assert!(self.policy.next_change() > Some(self.now), "a free slot is lost");
        }
        // The runs under way end, and then each other session gets at most one more.
        let max_grants = (self.limit + SESSIONS - 1) * RUN_STEPS;
        assert!(self.passed_over.values().all(|grants| *grants <= max_grants), "starvation");
    }

    fn agents_in(&self, state: AgentState) -> Vec<usize> {
        (0..AGENTS.len()).filter(|agent| self.agents[*agent] == state).collect()
    }

    /// Lets every request have its turn, and then checks that all slots are free again.
    fn drain(&mut self) {
        for _ in 0..=AGENTS.len() {
            for agent in self.agents_in(AgentState::InFlight) {
                self.finish(agent, AfterRequest::Release);
            }
            self.now += SECOND;
            self.advance();
        }
        assert!(self.agents.iter().all(|state| *state == AgentState::Idle));
        assert!(self.policy.holders().is_empty() && self.policy.next_change().is_none());
    }
}

#[test]
fn no_order_of_events_exceeds_the_limit_loses_a_slot_or_starves_a_session() {
    for seed in 0..120 {
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let mut simulation = Simulation::new(random.u32(1..=3));
        let failure_rate = random.choice([0.0, 0.02, 0.3]).unwrap();
        for _ in 0..2000 {
            simulation.act(&mut random, failure_rate);
        }
        simulation.drain();
    }
}
