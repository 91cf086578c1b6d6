//! Tells the subscribers to the whole daemon which sessions have changed.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub struct Feed(Mutex<Vec<Weak<Inbox>>>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Change {
    Updated(Arc<str>),
    Deleted(Arc<str>),
}

/// The changes that one subscriber has yet to look at. Each is in it once, so a slow subscriber
/// costs little.
#[derive(Default)]
pub struct Inbox {
    unread: Mutex<Unread>,
    filled: Notify,
}

#[derive(Default)]
struct Unread {
    queue: VecDeque<Change>,
    /// The same changes, for a quick check whether one is queued.
    queued: HashSet<Change>,
}

impl Feed {
    pub fn subscribe(&self) -> Arc<Inbox> {
        let inbox = Arc::default();
        self.0.lock().push(Arc::downgrade(&inbox));
        inbox
    }

    pub fn has_subscribers(&self) -> bool {
        self.0.lock().iter().any(|inbox| inbox.strong_count() > 0)
    }

    pub fn send(&self, change: &Change) {
        let mut inboxes = self.0.lock();
        inboxes.retain(|inbox| inbox.strong_count() > 0);
        for inbox in inboxes.iter().filter_map(Weak::upgrade) {
            inbox.add(change);
        }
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
        let change = unread.queue.pop_front()?;
        unread.queued.remove(&change);
        Some(change)
    }

    fn add(&self, change: &Change) {
        let mut unread = self.unread.lock();
        if unread.queued.insert(change.clone()) {
            unread.queue.push_back(change.clone());
            self.filled.notify_one();
        }
    }
}
