//! Tells those who follow the whole daemon which sessions have changed.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Handle;

#[derive(Default)]
pub struct Feed(Mutex<Vec<Weak<Inbox>>>);

/// The sessions that one follower has yet to look at. Each is in it once, so a slow follower
/// costs little.
#[derive(Default)]
pub struct Inbox {
    unread: Mutex<Unread>,
    filled: Notify,
}

#[derive(Default)]
struct Unread {
    order: VecDeque<Arc<str>>,
    members: HashSet<Arc<str>>,
}

impl Feed {
    pub fn subscribe(&self) -> Arc<Inbox> {
        let inbox = Arc::default();
        self.0.lock().push(Arc::downgrade(&inbox));
        inbox
    }

    /// Sub-agents are left out, as in a listing.
    pub fn announce(&self, session: &Handle) {
        if session.parent_id.is_none() {
            self.announce_id(&session.id);
        }
    }

    pub fn announce_id(&self, id: &Arc<str>) {
        self.0.lock().retain(|inbox| inbox.upgrade().inspect(|inbox| inbox.add(id)).is_some());
    }
}

impl Inbox {
    /// The id of a session that changed or was deleted.
    pub async fn next(&self) -> Arc<str> {
        loop {
            if let Some(id) = self.take() {
                return id;
            }
            self.filled.notified().await;
        }
    }

    fn take(&self) -> Option<Arc<str>> {
        let mut unread = self.unread.lock();
        unread.order.pop_front().inspect(|id| _ = unread.members.remove(id))
    }

    fn add(&self, id: &Arc<str>) {
        let mut unread = self.unread.lock();
        if unread.members.insert(id.clone()) {
            unread.order.push_back(id.clone());
            self.filled.notify_one();
        }
    }
}
