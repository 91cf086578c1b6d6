//! A lock for each of many things, which exists only while somebody holds it or waits for it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

type Lock = tokio::sync::Mutex<()>;

#[derive(Default)]
pub struct Locks<Key>(Mutex<HashMap<Key, Weak<Lock>>>);

impl<Key: Eq + Hash> Locks<Key> {
    pub fn of(&self, key: Key) -> Arc<Lock> {
        let mut locks = self.0.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let known = locks.entry(key).or_default();
        let lock = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&lock);
        lock
    }
}
