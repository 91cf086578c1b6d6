//! What the connected clients provide to each session. None of it outlasts its connection,
//! except that unsaved files stay guarded through a restart.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::client::Client;

/// After a restart, an editor gets this long to name its unsaved files again.
const WAIT_FOR_EDITORS: Duration = Duration::from_secs(10);

/// The unsaved files of each session. JSON can't hold every path as text.
pub type UnsavedFiles = HashMap<String, Vec<OsString>>;

/// What one client provides to one session.
#[derive(Clone)]
pub struct Provision {
    pub client: Arc<Client>,
    /// The names of the tools that it runs.
    pub tools: Vec<String>,
    /// The real paths of its files that have unsaved changes.
    pub unsaved: Vec<PathBuf>,
    /// Whether this stands in for the last daemon's clients.
    pub is_inherited: bool,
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
            // From here on, the editor that is back says when those files are saved.
            for old in provisions.iter_mut().filter(|old| old.is_inherited) {
                old.unsaved.retain(|path| !new.unsaved.contains(path));
            }
            provisions.push(new);
        });
    }

    /// Gives the files that are unsaved now, for the next daemon.
    pub fn unsaved(&self) -> UnsavedFiles {
        let mut all = UnsavedFiles::new();
        for (session_id, provisions) in &*self.0.borrow() {
            let live = provisions.iter().filter(|provision| provision.is_live());
            let paths = live.flat_map(|provision| &provision.unsaved).map(OsString::from);
            all.insert(session_id.to_string(), paths.collect());
        }
        all
    }

    /// Guards those for a while, since the turns go on before the editors are back.
    pub fn inherit(&self, all: UnsavedFiles) {
        let stand_in = Client::new(CancellationToken::new());
        for (session_id, paths) in all {
            let provision = Provision {
                client: stand_in.clone(),
                tools: Vec::new(),
                unsaved: paths.into_iter().map(PathBuf::from).collect(),
                is_inherited: true,
            };
            self.set(session_id.into(), provision);
        }
        tokio::spawn(async move {
            tokio::time::sleep(WAIT_FOR_EDITORS).await;
            stand_in.gone.cancel();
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
