//! What the connected clients provide to each session. None of it outlasts its connection.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::watch;

use super::client::Client;

/// What one client provides to one session.
#[derive(Clone)]
pub struct Provision {
    pub client: Arc<Client>,
    /// The names of the tools that it runs.
    pub tools: Vec<String>,
    /// The real paths of its files that have unsaved changes.
    pub unsaved: Vec<PathBuf>,
}

/// The provisions by session. They are no part of a handle, since they outlast an unloading.
#[derive(Default)]
pub struct Provisions(watch::Sender<HashMap<Arc<str>, Vec<Provision>>>);

impl Provision {
    fn is_live(&self) -> bool {
        !self.client.gone.is_cancelled()
    }
}

impl Provisions {
    /// What the clients that are still connected provide to a session.
    pub fn of(&self, session_id: &str) -> Vec<Provision> {
        let all = self.0.borrow();
        let provisions = all.get(session_id).into_iter().flatten();
        provisions.filter(|provision| provision.is_live()).cloned().collect()
    }

    /// Replaces what a client provides to a session.
    pub fn set(&self, session_id: Arc<str>, new: Provision) {
        self.0.send_modify(|all| {
            let provisions = all.entry(session_id).or_default();
            provisions.retain(|old| old.is_live() && old.client.id != new.client.id);
            provisions.push(new);
        });
    }

    /// Waits until a client provides the tool.
    pub async fn owner_of(&self, session_id: &str, tool: &str) -> Arc<Client> {
        let mut changes = self.0.subscribe();
        loop {
            for provision in self.of(session_id) {
                if provision.tools.iter().any(|name| name == tool) {
                    return provision.client;
                }
            }
            // The sender is a field of `self`, so it can't be gone.
            _ = changes.changed().await;
        }
    }

    pub(super) fn forget_departed(&self) {
        self.0.send_modify(|all| {
            all.retain(|_, provisions| {
                provisions.retain(Provision::is_live);
                !provisions.is_empty()
            });
        });
    }
}
