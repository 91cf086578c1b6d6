//! A lock for each name, so that slow work on one session holds up no other.

use std::collections::HashSet;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Locks {
    held: Mutex<HashSet<String>>,
    released: Condvar,
}

/// The name stays locked until this is dropped.
pub struct NameGuard<'a> {
    locks: &'a Locks,
    name: &'a str,
}

impl Locks {
    pub fn lock<'a>(&'a self, name: &'a str) -> NameGuard<'a> {
        let mut held = self.held.lock();
        while !held.insert(name.into()) {
            self.released.wait(&mut held);
        }
        NameGuard { locks: self, name }
    }
}

impl Drop for NameGuard<'_> {
    fn drop(&mut self) {
        self.locks.held.lock().remove(self.name);
        self.locks.released.notify_all();
    }
}
