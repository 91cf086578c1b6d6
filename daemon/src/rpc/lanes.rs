//! Keeps one connection's requests for a session in order, while those for others go on.
//!
//! Most methods make their change in their first poll, and never come here. One that doesn't opens
//! a lane for its session, in which the later requests wait.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;

use super::method_groups::{INTERRUPTING, NAMES_A_SESSION, OVERTAKING};
use crate::daemon::Daemon;
use crate::order::Stage;

pub struct Lanes {
    daemon: Arc<Daemon>,
    /// The key is the name or id as a request wrote it, since the session may not exist yet.
    lanes: Mutex<HashMap<String, VecDeque<Ticket>>>,
}

/// A ticket stands for a request that has not made its change yet.
#[derive(Clone)]
struct Ticket {
    /// Fires when the request is past [`Stage::Preparing`].
    prepared: CancellationToken,
    settled: CancellationToken,
    /// The request starts only when all before it have settled.
    waits_for_all: bool,
}

/// Holds a request's place in its lanes. Dropping it lets the later requests go.
pub struct TicketGuard(Ticket);

impl Lanes {
    pub fn new(daemon: Arc<Daemon>) -> Self {
        Self { daemon, lanes: Mutex::default() }
    }

    /// Returns the signals that a request must wait for.
    pub fn ahead_of(&self, method: &str, params: Option<&RawValue>) -> Vec<CancellationToken> {
        let mut lanes = self.lanes.lock();
        lanes.retain(|_, lane| {
            while lane.front().is_some_and(|ticket| ticket.settled.is_cancelled()) {
                lane.pop_front();
            }
            !lane.is_empty()
        });
        let mut signals = Vec::new();
        if lanes.is_empty() {
            return signals;
        }
        let id_of = |key: &str| self.daemon.sessions.resolve(key).unwrap_or_else(|_| key.into());
        let keys = session_keys(method, params);
        let ids: Vec<String> = keys.iter().map(|key| id_of(key)).collect();
        for (key, lane) in lanes.iter() {
            if !keys.contains(key) && !ids.contains(&id_of(key)) {
                continue;
            }
            if INTERRUPTING.contains(&method) {
                if let Some(first) = lane.front() {
                    signals.push(first.prepared.clone());
                }
            } else if OVERTAKING.contains(&method) {
                if let Some(last) = lane.back() {
                    signals.push(last.prepared.clone());
                }
            } else {
                for ticket in lane.iter().rev() {
                    signals.push(ticket.settled.clone());
                    if ticket.waits_for_all {
                        break;
                    }
                }
            }
        }
        signals
    }

    /// Makes later requests for the same session wait for this one.
    pub fn join(&self, method: &str, params: Option<&RawValue>) -> TicketGuard {
        let ticket = Ticket {
            prepared: CancellationToken::new(),
            settled: CancellationToken::new(),
            waits_for_all: !OVERTAKING.contains(&method),
        };
        // An interruption goes to the front, so it says nothing about the end of the lane.
        if !INTERRUPTING.contains(&method) {
            let mut lanes = self.lanes.lock();
            for key in session_keys(method, params) {
                lanes.entry(key).or_default().push_back(ticket.clone());
            }
        }
        TicketGuard(ticket)
    }
}

impl TicketGuard {
    pub fn reach(&self, stage: Stage) {
        if stage != Stage::Preparing {
            self.0.prepared.cancel();
        }
        if stage == Stage::Settled {
            self.0.settled.cancel();
        }
    }
}

impl Drop for TicketGuard {
    fn drop(&mut self) {
        self.reach(Stage::Settled);
    }
}

/// Returns the sessions that a request names. Wrong parameters name none, and the method refuses them.
fn session_keys(method: &str, params: Option<&RawValue>) -> Vec<String> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Names {
        session_id: Option<String>,
        name: Option<String>,
    }
    let names = params.and_then(|params| serde_json::from_str(params.get()).ok());
    let Names { session_id, name } = names.unwrap_or_default();
    let mut keys = Vec::new();
    if let Some(id) = session_id {
        keys.push(id);
    }
    if NAMES_A_SESSION.contains(&method)
        && let Some(name) = name
        && !name.is_empty()
    {
        keys.push(name);
    }
    keys
}
