//! Asking a person. An ask is session state, so any client may answer, however late it comes.

use std::sync::Arc;
use std::time::Duration;

use cxagent_protocol::{Ask, AskClosed, OnAsk};

use super::runner::ToolRunner;
use crate::session::{Result, State, new_short_id};
use crate::tool::Asker;

/// After this long an attached client counts as unattended, and `notify` is run.
const PATIENCE: Duration = Duration::from_secs(30);

impl ToolRunner {
    /// Lets a tool put questions. A session that waits for no approval waits for no answer either.
    pub(super) fn asker(self: &Arc<Self>) -> Asker {
        let runner = self.clone();
        Arc::new(move |ask| {
            let runner = runner.clone();
            Box::pin(async move {
                match runner.agent.root().settings().on_ask.unwrap_or_default() {
                    OnAsk::Wait => runner.ask(ask).await.map(Some),
                    OnAsk::Allow | OnAsk::Deny | OnAsk::Unknown => Ok(None),
                }
            })
        })
    }

    /// Opens an ask in the top-level session, and waits until it is answered or a cancel withdraws
    /// it. This sets `ask_id`, `child_id` and `plugin`.
    pub(super) async fn ask(&self, mut ask: Ask) -> Result<AskClosed> {
        let Self { agent, cancel, .. } = self;
        let root = agent.root();
        let id = new_short_id();
        ask.ask_id.clone_from(&id);
        ask.child_id = agent.parent.is_some().then(|| agent.session.id.to_string());
        ask.plugin = self.callers.last().cloned();
        agent.core.providers.release(&agent.caller());
        let opened = root.transaction()?.emit(ask.clone())?;
        root.session.committed().await?;

        let closed = || root.session.until(|state: &State| state.asks.closed.get(&id).cloned());
        let remind = async {
            if root.session.clients() > 0 {
                tokio::time::sleep(PATIENCE).await;
            }
            agent.core.notify(&root.session, &agent.env, &opened);
            std::future::pending().await
        };
        let wait = async {
            tokio::select! {
                closed = closed() => return closed,
                () = remind => {}
                () = cancel.cancelled() => root.transaction()?.withdraw(&id)?,
            }
            closed().await
        };
        Ok(tokio::try_join!(wait, self.run_ask_hooks(&ask))?.0)
    }
}
