//! What the requests under way may still cost, across all sessions.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;

/// What a cap on the cost covers.
#[derive(Clone, PartialEq)]
pub enum Account {
    Day,
    Budget { session_id: Arc<str>, turn_id: String },
}

#[derive(Default)]
pub struct Ledger {
    /// One request at a time looks at what is left and takes its share.
    pub admission: tokio::sync::Mutex<()>,
    held: watch::Sender<Holds>,
}

#[derive(Default)]
pub struct Holds {
    last_id: u64,
    by_id: HashMap<u64, (Vec<Account>, f64)>,
}

/// An amount that is set aside. It is to be dropped once the real cost is recorded.
pub struct Hold<'a> {
    ledger: &'a Ledger,
    id: u64,
}

impl Ledger {
    /// The receiver wakes whenever an amount is given back.
    pub fn watch(&self) -> watch::Receiver<Holds> {
        self.held.subscribe()
    }

    pub fn held_in(&self, account: &Account) -> f64 {
        let holds = self.held.borrow();
        let in_account = holds.by_id.values().filter(|(accounts, _)| accounts.contains(account));
        in_account.map(|(_, amount)| amount).sum()
    }

    pub fn hold(&self, accounts: Vec<Account>, amount: f64) -> Hold<'_> {
        let mut id = 0;
        // Those who wait gain nothing by this, so they are not woken.
        self.held.send_if_modified(|holds| {
            holds.last_id += 1;
            id = holds.last_id;
            holds.by_id.insert(id, (accounts, amount));
            false
        });
        Hold { ledger: self, id }
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.ledger.held.send_modify(|holds| _ = holds.by_id.remove(&self.id));
    }
}
