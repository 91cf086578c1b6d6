//! Shares one server's slots between all sessions. This file drives the policy in real time.

mod policy;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cxagent_protocol::Endpoint;
use parking_lot::Mutex;
use tokio::sync::watch;

use self::policy::{AfterRequest, Claim, Policy, Ticket};
use crate::config::ProviderConfig;
use crate::message::{Caller, OnProgress, Progress};

/// Each announcement is a stored event, and each grant moves every waiter, so a long queue that
/// moves fast would otherwise fill the logs.
const ANNOUNCEMENT_GAP: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Slots(Mutex<State>);

#[derive(Default)]
struct State {
    policy: Policy,
    /// The limit of each instance that sets one. The smallest holds.
    limits: HashMap<String, (Arc<ProviderConfig>, u32)>,
    /// A sender is dropped when its request gets a slot.
    waiters: HashMap<Ticket, watch::Sender<QueueStatus>>,
    last_ticket: Ticket,
}

#[derive(Clone, Default, PartialEq)]
struct QueueStatus {
    position: u32,
    holders: Arc<[Arc<str>]>,
    /// Only the first waiter sets a timer for the policy, so no timer runs while nobody waits.
    wake_at: Option<Instant>,
}

impl Slots {
    /// Waits for a slot. Dropping the future gives up the place in the queue.
    pub async fn acquire(
        &self,
        caller: &Caller,
        is_limited: bool,
        on_progress: OnProgress<'_>,
    ) -> Slot<'_> {
        let (sender, mut updates) = watch::channel(QueueStatus::default());
        let ticket = self.change(|state, now| {
            state.last_ticket += 1;
            let ticket = state.last_ticket;
            state.waiters.insert(ticket, sender);
            state.policy.request(Claim { ticket, caller: caller.clone(), is_limited }, now);
            ticket
        });
        let slot = Slot { slots: self, ticket, after: AfterRequest::Release };
        let mut announced = None;
        let mut quiet_until = now();
        // The channel closes when the request gets its slot.
        while updates.has_changed().is_ok() {
            let QueueStatus { position, holders, wake_at } = updates.borrow_and_update().clone();
            let holders = holders.iter().map(ToString::to_string).collect();
            let waiting = Progress::Waiting { position, holders };
            let mut announce_at = None;
            if announced.as_ref() != Some(&waiting) {
                if now() >= quiet_until {
                    on_progress(waiting.clone());
                    announced = Some(waiting);
                    quiet_until = now() + ANNOUNCEMENT_GAP;
                } else {
                    announce_at = Some(quiet_until);
                }
            }
            tokio::select! {
                _ = updates.changed() => {}
                () = sleep_until(announce_at) => {}
                () = sleep_until(wake_at) => self.advance(),
            }
        }
        if announced.is_some() {
            on_progress(Progress::Resumed);
        }
        slot
    }

    /// Waits for the end of the pause that holds now, without a place in the queue.
    pub async fn wait_out_pause(&self) {
        let until = self.0.lock().policy.paused_until();
        if until.is_some() {
            sleep_until(until).await;
        }
    }

    /// Gives up the slot that is being kept for this agent's next request.
    pub fn release(&self, caller: &Caller) {
        self.change(|state, _| state.policy.release(caller));
    }

    pub fn set_limit(&self, instance: &Arc<ProviderConfig>, limit: u32) {
        self.change(|state, _| {
            state.limits.insert(instance.name.clone(), (instance.clone(), limit))
        });
    }

    /// Forgets the limits of instances that were changed or removed.
    pub fn retain_limits(&self, is_current: impl Fn(&ProviderConfig) -> bool) {
        self.change(|state, _| state.limits.retain(|_, (instance, _)| is_current(instance)));
    }

    pub fn status(&self, url: &str) -> Endpoint {
        self.advance();
        let state = self.0.lock();
        Endpoint {
            url: url.into(),
            limit: state.policy.limit().unwrap_or(0),
            active: state.policy.in_flight() as u32,
            waiting: state.waiters.len() as u32,
            holders: state.policy.holders().iter().map(ToString::to_string).collect(),
        }
    }

    /// Hands out the slots that have become free with time.
    fn advance(&self) {
        self.change(|_, _| ());
    }

    /// Applies a change, hands out what has become free, and tells the waiters where they stand.
    fn change<T>(&self, apply: impl FnOnce(&mut State, Instant) -> T) -> T {
        let state = &mut *self.0.lock();
        let now = now();
        let result = apply(state, now);
        state.policy.set_limit(state.limits.values().map(|(_, limit)| *limit).min());
        for ticket in state.policy.advance(now) {
            state.waiters.remove(&ticket);
        }
        if !state.waiters.is_empty() {
            state.publish();
        }
        result
    }
}

impl State {
    fn publish(&self) {
        let holders: Arc<[_]> = self.policy.holders().into();
        for (position, ticket) in (1..).zip(self.policy.queue()) {
            let wake_at = if position == 1 { self.policy.next_change() } else { None };
            let status = QueueStatus { position, holders: holders.clone(), wake_at };
            if let Some(waiter) = self.waiters.get(&ticket)
                && *waiter.borrow() != status
            {
                waiter.send_replace(status);
            }
        }
    }
}

/// Tokio's clock, which tests can stop and wind on.
fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

async fn sleep_until(time: Option<Instant>) {
    match time {
        Some(time) => tokio::time::sleep_until(time.into()).await,
        None => std::future::pending().await,
    }
}

/// The right to make one request. Dropping it frees the slot.
pub struct Slot<'a> {
    slots: &'a Slots,
    ticket: Ticket,
    after: AfterRequest,
}

impl Slot<'_> {
    /// Frees the slot, but keeps it a moment for this agent's next request.
    pub fn linger(mut self, prefill: Duration) {
        self.after = AfterRequest::Linger { prefill };
    }

    /// Frees the slot, and holds back every request to the server for a while.
    pub fn pause(self, time: Duration) {
        self.slots.change(|state, now| state.policy.pause(now + time));
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.slots.change(|state, now| {
            state.waiters.remove(&self.ticket);
            state.policy.finish(self.ticket, self.after, now);
        });
    }
}
