//! A lock for each name, so that slow work on one session holds up no other.

use std::collections::HashSet;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Locks {
    held: Mutex<HashSet<String>>,
    released: Condvar,
}

pub struct Held<'a> {
    locks: &'a Locks,
    name: &'a str,
}

impl Locks {
    pub fn lock<'a>(&'a self, name: &'a str) -> Held<'a> {
        let mut held = self.held.lock();
        while !held.insert(name.into()) {
            self.released.wait(&mut held);
        }
        Held { locks: self, name }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.locks.held.lock().remove(self.name);
        self.locks.released.notify_all();
    }
}
