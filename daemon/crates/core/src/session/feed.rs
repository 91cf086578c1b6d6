//! Tells those who follow the whole daemon which sessions have changed.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::handle::SessionHandle;

#[derive(Default)]
pub struct Feed(Mutex<Vec<Weak<Inbox>>>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Change {
    Updated(Arc<str>),
    Deleted(Arc<str>),
}

/// The changes that one follower has yet to look at. Each is in it once, so a slow follower
/// costs little.
#[derive(Default)]
pub struct Inbox {
    unread: Mutex<Unread>,
    filled: Notify,
}

#[derive(Default)]
struct Unread {
    order: VecDeque<Change>,
    members: HashSet<Change>,
}

impl Feed {
    pub fn subscribe(&self) -> Arc<Inbox> {
        let inbox = Arc::default();
        self.0.lock().push(Arc::downgrade(&inbox));
        inbox
    }

    /// Sub-agents are left out, as in a listing.
    pub fn announce(&self, session: &SessionHandle) {
        if session.parent_id.is_none() {
            self.send(&Change::Updated(session.id.clone()));
        }
    }

    pub fn has_subscribers(&self) -> bool {
        self.0.lock().iter().any(|inbox| inbox.strong_count() > 0)
    }

    pub fn send(&self, change: &Change) {
        self.0.lock().retain(|inbox| inbox.upgrade().inspect(|inbox| inbox.add(change)).is_some());
    }
}

impl Inbox {
    pub async fn next(&self) -> Change {
        loop {
            if let Some(change) = self.take() {
                return change;
            }
            self.filled.notified().await;
        }
    }

    fn take(&self) -> Option<Change> {
        let mut unread = self.unread.lock();
        unread.order.pop_front().inspect(|change| _ = unread.members.remove(change))
    }

    fn add(&self, change: &Change) {
        let mut unread = self.unread.lock();
        if unread.members.insert(change.clone()) {
            unread.order.push_back(change.clone());
            self.filled.notify_one();
        }
    }
}
