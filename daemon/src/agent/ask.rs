//! Asking a person. An ask is session state, so any client may answer, however late it comes.

use std::sync::Arc;
use std::time::Duration;

use cxagent_protocol::{Ask, AskClosed, OnAsk};
use tokio_util::sync::CancellationToken;

use super::Scope;
use crate::session::{Result, State, new_short_id};
use crate::tools::Asker;

/// After this long an attached client counts as unattended, and `notify` is run.
const PATIENCE: Duration = Duration::from_secs(30);

impl Scope {
    /// Lets a tool put questions. A session that waits for no approval waits for no answer either.
    pub(super) fn asker(self: &Arc<Self>, cancel: &CancellationToken) -> Asker {
        let (scope, cancel) = (self.clone(), cancel.clone());
        Arc::new(move |ask| {
            let (scope, cancel) = (scope.clone(), cancel.clone());
            Box::pin(async move {
                match scope.root().settings().on_ask.unwrap_or_default() {
                    OnAsk::Wait => scope.ask(ask, &cancel).await.map(Some),
                    OnAsk::Allow | OnAsk::Deny => Ok(None),
                }
            })
        })
    }

    /// Opens an ask in the top-level session, and waits until it is answered or `cancel` withdraws
    /// it. This sets `ask_id` and `child_id`.
    pub async fn ask(&self, mut ask: Ask, cancel: &CancellationToken) -> Result<AskClosed> {
        let (root, id) = (self.root(), new_short_id());
        ask.ask_id.clone_from(&id);
        ask.child_id = self.parent.is_some().then(|| self.session.id.to_string());
        self.host.providers.release(&self.caller());
        let opened = root.edit()?.emit(ask)?;
        root.session.committed().await?;

        let closed = || root.session.until(|state: &State| state.asks.closed.get(&id).cloned());
        let remind = async {
            if root.session.clients() > 0 {
                tokio::time::sleep(PATIENCE).await;
            }
            self.host.notify(&root.session, &opened);
            std::future::pending().await
        };
        tokio::select! {
            closed = closed() => return closed,
            () = remind => {}
            () = cancel.cancelled() => root.edit()?.withdraw(&id)?,
        }
        closed().await
    }
}
