//! Asking a person. An ask is session state, so any client may answer, however late it comes.

use std::sync::Arc;
use std::time::Duration;

use cxagent_protocol::{Ask, AskClosed, OnAsk};

use super::Toolbox;
use crate::session::{Result, State, new_short_id};
use crate::tools::Asker;

/// After this long an attached client counts as unattended, and `notify` is run.
const PATIENCE: Duration = Duration::from_secs(30);

impl Toolbox {
    /// Lets a tool put questions. A session that waits for no approval waits for no answer either.
    pub(super) fn asker(self: &Arc<Self>) -> Asker {
        let toolbox = self.clone();
        Arc::new(move |ask| {
            let toolbox = toolbox.clone();
            Box::pin(async move {
                match toolbox.scope.root().settings().on_ask.unwrap_or_default() {
                    OnAsk::Wait => toolbox.ask(ask).await.map(Some),
                    OnAsk::Allow | OnAsk::Deny => Ok(None),
                }
            })
        })
    }

    /// Opens an ask in the top-level session, and waits until it is answered or a cancel withdraws
    /// it. This sets `ask_id`, `child_id` and `plugin`.
    pub(super) async fn ask(&self, mut ask: Ask) -> Result<AskClosed> {
        let Self { scope, cancel, .. } = self;
        let (root, id) = (scope.root(), new_short_id());
        ask.ask_id.clone_from(&id);
        ask.child_id = scope.parent.is_some().then(|| scope.session.id.to_string());
        ask.plugin = self.callers.last().cloned();
        scope.host.providers.release(&scope.caller());
        let opened = root.edit()?.emit(ask.clone())?;
        root.session.committed().await?;

        let closed = || root.session.until(|state: &State| state.asks.closed.get(&id).cloned());
        let remind = async {
            if root.session.clients() > 0 {
                tokio::time::sleep(PATIENCE).await;
            }
            scope.host.notify(&root.session, &scope.env, &opened);
            std::future::pending().await
        };
        let wait = async {
            tokio::select! {
                closed = closed() => return closed,
                () = remind => {}
                () = cancel.cancelled() => root.edit()?.withdraw(&id)?,
            }
            closed().await
        };
        Ok(tokio::try_join!(wait, self.announce_ask(&ask))?.0)
    }
}
