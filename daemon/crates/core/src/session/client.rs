//! The clients of the daemon, and which of them is being served.

use std::sync::Arc;

use cxagent_protocol::{AttachedClient, Cause};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::id::new_id;

/// Names are stored with events, so a longer one is cut.
const MAX_NAME_CHARS: usize = 200;

tokio::task_local! {
    static SERVED: Arc<Client>;
}

/// One connection.
pub struct Client {
    pub id: String,
    /// Fires when the client can't get replies any more.
    pub gone: CancellationToken,
    description: Mutex<AttachedClient>,
}

impl Client {
    pub fn new(gone: CancellationToken) -> Arc<Self> {
        let id = new_id();
        let description =
            AttachedClient { client_id: id.clone(), name: "client".into(), label: None };
        Arc::new(Self { id, gone, description: Mutex::new(description) })
    }

    pub fn introduce(&self, name: &str, label: Option<&str>) {
        let mut description = self.description.lock();
        description.name = format!("{name:.MAX_NAME_CHARS$}");
        description.label = label.map(|label| format!("{label:.MAX_NAME_CHARS$}"));
    }

    pub fn describe(&self) -> AttachedClient {
        self.description.lock().clone()
    }

    /// Serves a request of this client, which then counts as the cause of what the request appends.
    /// A turn runs in a task of its own, so that doesn't extend to the turn's work.
    pub fn serve<F: Future>(self: Arc<Self>, request: F) -> impl Future<Output = F::Output> {
        SERVED.scope(self, request)
    }
}

/// Names the client whose request is being served, or nobody outside a request.
pub(super) fn current_cause() -> Cause {
    match SERVED.try_with(|client| client.describe()) {
        Ok(client) => Cause { by: Some(client.name), by_client_id: Some(client.client_id) },
        Err(_) => Cause::default(),
    }
}
