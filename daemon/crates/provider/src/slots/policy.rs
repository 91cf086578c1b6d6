//! Decides which request may use an endpoint next. It has no clock: callers say what time it is.
//!
//! A *run* is one agent's requests in a row on one slot. The server has that conversation cached,
//! so a run is cheap, and between its steps the slot lingers for it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::message::Caller;

pub const LINGER: Duration = Duration::from_millis(250);
/// While others wait, a run ends after this many steps or after its time.
pub const RUN_STEPS: u32 = 16;
const RUN_TIME: Duration = Duration::from_secs(20);
const LONGEST_RUN_TIME: Duration = Duration::from_secs(120);
/// A run may last this many times a cold prefill, so that switching wastes only a small share.
const PREFILLS_PER_RUN: u32 = 5;

pub type Ticket = u64;

/// A request's claim to a slot.
pub struct Claim {
    pub ticket: Ticket,
    pub caller: Caller,
    /// Whether the limit applies. A request without one still counts towards it.
    pub is_limited: bool,
}

/// What becomes of a slot when its request ends.
#[derive(Clone, Copy, Debug)]
pub enum AfterRequest {
    /// The agent is done, or the request failed or was cancelled.
    Release,
    /// The reply had tool calls. `prefill` is the time that it took to begin.
    Linger { prefill: Duration },
}

#[derive(Default)]
pub struct Policy {
    limit: Option<u32>,
    paused_until: Option<Instant>,
    active: Vec<(Claim, Run)>,
    lingering: Vec<Lingering>,
    /// One lane for each top-level session that waits. They take turns, and none is empty.
    lanes: VecDeque<VecDeque<Claim>>,
    granted: Vec<Ticket>,
    /// The slowest start of a run since the endpoint was last idle. A run's own start tells too
    /// little, as sessions share their system prompt and the server has that cached.
    cold_prefill: Duration,
}

#[derive(Clone, Copy)]
struct Run {
    started: Instant,
    steps: u32,
}

struct Lingering {
    caller: Caller,
    run: Run,
    until: Instant,
}

impl Policy {
    pub fn set_limit(&mut self, limit: Option<u32>) {
        self.limit = limit;
    }

    /// Pauses overlap, and do not add up.
    pub fn pause(&mut self, until: Instant) {
        self.paused_until = self.paused_until.max(Some(until));
    }

    pub fn paused_until(&self) -> Option<Instant> {
        self.paused_until
    }

    pub fn request(&mut self, claim: Claim, now: Instant) {
        self.expire(now);
        if self.active.is_empty() && self.lingering.is_empty() && self.lanes.is_empty() {
            self.cold_prefill = Duration::ZERO;
        }
        let own = self.lingering.iter().position(|slot| slot.caller == claim.caller);
        let own = own.map(|position| self.lingering.remove(position));
        match own {
            Some(slot) if self.admits(&claim, self.active.len()) => self.grant(claim, slot.run),
            _ => match self.lane_of(&claim.caller) {
                Some(lane) => self.lanes[lane].push_back(claim),
                None => self.lanes.push_back([claim].into()),
            },
        }
    }

    /// Ends a request, whether it is in flight or still waits.
    pub fn finish(&mut self, ticket: Ticket, after: AfterRequest, now: Instant) {
        let Some(position) = self.active.iter().position(|(claim, _)| claim.ticket == ticket)
        else {
            for lane in &mut self.lanes {
                lane.retain(|claim| claim.ticket != ticket);
            }
            self.lanes.retain(|lane| !lane.is_empty());
            return;
        };
        let (claim, mut run) = self.active.remove(position);
        match after {
            AfterRequest::Linger { prefill } if claim.is_limited => {
                if run.steps == 0 {
                    self.cold_prefill = self.cold_prefill.max(prefill);
                }
                run.steps += 1;
                self.lingering.push(Lingering { caller: claim.caller, run, until: now + LINGER });
            }
            _ => self.send_to_the_back(&claim.caller),
        }
    }

    /// Frees a slot that lingers for an agent which won't be back soon.
    pub fn release(&mut self, caller: &Caller) {
        self.end_runs(|slot| slot.caller == *caller);
    }

    /// Hands out the free slots, and returns all tickets granted since the last call.
    pub fn advance(&mut self, now: Instant) -> Vec<Ticket> {
        self.expire(now);
        while let Some(claim) = self.take_next() {
            self.grant(claim, Run { started: now, steps: 0 });
        }
        std::mem::take(&mut self.granted)
    }

    /// When [`Self::advance`] is due even if nothing else happens.
    pub fn next_change(&self) -> Option<Instant> {
        self.lingering.iter().map(|slot| slot.until).chain(self.paused_until).min()
    }

    /// The waiting tickets, in the order in which they are expected to be served.
    pub fn queue(&self) -> Vec<Ticket> {
        let claims = self.lanes.iter().flat_map(|lane| lane.iter().enumerate());
        let mut queue: Vec<_> = claims.map(|(round, claim)| (round, claim.ticket)).collect();
        queue.sort_by_key(|(round, _)| *round);
        queue.into_iter().map(|(_, ticket)| ticket).collect()
    }

    /// The sessions that have a slot, in use or lingering.
    pub fn holders(&self) -> Vec<Arc<str>> {
        let active = self.active.iter().map(|(claim, _)| &claim.caller);
        let callers = active.chain(self.lingering.iter().map(|slot| &slot.caller));
        let mut sessions: Vec<_> = callers.map(|caller| caller.session.clone()).collect();
        sessions.sort();
        sessions.dedup();
        sessions
    }

    pub fn limit(&self) -> Option<u32> {
        self.limit
    }

    pub fn in_flight(&self) -> usize {
        self.active.len()
    }

    fn expire(&mut self, now: Instant) {
        self.paused_until.take_if(|until| *until <= now);
        let others_wait = !self.lanes.is_empty();
        let time = (self.cold_prefill * PREFILLS_PER_RUN).clamp(RUN_TIME, LONGEST_RUN_TIME);
        self.end_runs(|Lingering { run, until, .. }| {
            let is_used_up = run.steps >= RUN_STEPS || now >= run.started + time;
            *until <= now || (others_wait && is_used_up)
        });
    }

    fn end_runs(&mut self, is_over: impl Fn(&Lingering) -> bool) {
        let ended: Vec<_> = self.lingering.extract_if(.., |slot| is_over(slot)).collect();
        for slot in ended {
            self.send_to_the_back(&slot.caller);
        }
    }

    /// A session that has just had its turn goes behind agents_in that came in the meantime.
    fn send_to_the_back(&mut self, caller: &Caller) {
        if let Some(position) = self.lane_of(caller)
            && let Some(lane) = self.lanes.remove(position)
        {
            self.lanes.push_back(lane);
        }
    }

    fn lane_of(&self, caller: &Caller) -> Option<usize> {
        self.lanes.iter().position(|lane| lane[0].caller.session == caller.session)
    }

    fn admits(&self, claim: &Claim, taken: usize) -> bool {
        let has_room = self.limit.is_none_or(|limit| taken < limit as usize);
        self.paused_until.is_none() && (has_room || !claim.is_limited)
    }

    fn take_next(&mut self) -> Option<Claim> {
        let taken = self.active.len() + self.lingering.len();
        let (lane, place) = self.lanes.iter().enumerate().find_map(|(lane, claims)| {
            let place = claims.iter().position(|claim| self.admits(claim, taken))?;
            Some((lane, place))
        })?;
        let mut claims = self.lanes.remove(lane)?;
        let claim = claims.remove(place);
        if !claims.is_empty() {
            self.lanes.push_back(claims);
        }
        claim
    }

    fn grant(&mut self, claim: Claim, run: Run) {
        self.granted.push(claim.ticket);
        self.active.push((claim, run));
    }
}
