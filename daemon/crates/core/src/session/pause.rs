//! Brings all work to a point from which another daemon can go on.
//!
//! Work that must not be cut short or repeated has a [`Hold`]. A restart stops giving out holds,
//! waits until the last is gone, and then freezes what is left, which only waits.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Pause {
    counts: watch::Sender<Counts>,
    /// Whether the grace of a restart is over.
    is_overdue: watch::Sender<bool>,
    frozen: CancellationToken,
    /// Each piece of work that can be frozen has a receiver.
    working: watch::Sender<()>,
}

#[derive(Default)]
struct Counts {
    holds: u32,
    drains: u32,
    /// The sessions whose turns are a part of some work that has a hold.
    held_sessions: Vec<Arc<str>>,
}

/// A restart waits while this exists.
pub struct Hold {
    counts: watch::Sender<Counts>,
    session_id: Option<Arc<str>>,
}

/// No new work begins while this exists.
pub struct Drain<'a>(&'a Pause);

impl Pause {
    /// Gives a hold for new work, and waits for that while a restart is under way. The caller must
    /// have no other hold, since the restart would wait for that one.
    pub async fn hold(&self) -> Hold {
        let mut counts = self.counts.subscribe();
        loop {
            let is_given = self.counts.send_if_modified(|counts| {
                counts.holds += u32::from(counts.drains == 0);
                counts.drains == 0
            });
            if is_given {
                return Hold { counts: self.counts.clone(), session_id: None };
            }
            // The sender is a field of `self`, so it can't be gone.
            _ = counts.wait_for(|counts| counts.drains == 0).await;
        }
    }

    /// Gives a hold at once, for work that is under way already.
    pub fn hold_now(&self) -> Hold {
        self.counts.send_modify(|counts| counts.holds += 1);
        Hold { counts: self.counts.clone(), session_id: None }
    }

    /// Does the same for work that waits for a session's turn, as a merge does. The turn then goes
    /// on during a restart, which would otherwise wait for it in vain.
    pub fn hold_session(&self, id: &Arc<str>) -> Hold {
        self.counts.send_modify(|counts| {
            counts.holds += 1;
            counts.held_sessions.push(id.clone());
        });
        Hold { counts: self.counts.clone(), session_id: Some(id.clone()) }
    }

    pub fn is_held(&self, session_id: &Arc<str>) -> bool {
        self.counts.borrow().held_sessions.contains(session_id)
    }

    pub fn drain(&self) -> Drain<'_> {
        self.counts.send_modify(|counts| counts.drains += 1);
        Drain(self)
    }

    pub async fn until_overdue(&self) {
        // The sender is a field of `self`, so it can't be gone.
        _ = self.is_overdue.subscribe().wait_for(|is_overdue| *is_overdue).await;
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen.is_cancelled()
    }

    /// Waits until all frozen work is dropped. Until then it could still act on a cancel.
    pub async fn until_dropped(&self) {
        self.working.closed().await;
    }

    /// Keeps that wait from ending, for work that has something to store once it is frozen.
    pub fn delay_handover(&self) -> impl Send + use<> {
        self.working.subscribe()
    }

    /// Runs work until it ends, or drops it where it stands when the daemon hands over. It then gives
    /// `None`, and the caller must leave the log as it is.
    pub async fn unless_frozen<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let _working = self.working.subscribe();
        let output = tokio::select! {
            biased;
            () = self.frozen.cancelled() => return None,
            output = work => output,
        };
        // The handover itself may have ended the work.
        if self.is_frozen() { None } else { Some(output) }
    }
}

impl Drain<'_> {
    pub async fn until_quiet(&self) {
        // The sender is a field of the pause, so it can't be gone.
        _ = self.0.counts.subscribe().wait_for(|counts| counts.holds == 0).await;
    }

    /// Tells the calls that still run to end now if they can do so without loss.
    pub fn hurry(&self) {
        self.0.is_overdue.send_replace(true);
    }

    /// Stops all work for good.
    pub fn freeze(self) {
        self.0.frozen.cancel();
    }
}

impl Drop for Drain<'_> {
    fn drop(&mut self) {
        if !self.0.is_frozen() {
            self.0.is_overdue.send_replace(false);
            self.0.counts.send_modify(|counts| counts.drains -= 1);
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.counts.send_modify(|counts| {
            counts.holds -= 1;
            let mut held = counts.held_sessions.iter();
            if let Some(index) = held.position(|id| Some(id) == self.session_id.as_ref()) {
                counts.held_sessions.swap_remove(index);
            }
        });
    }
}
