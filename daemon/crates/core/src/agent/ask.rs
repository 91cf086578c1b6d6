//! Asking a person. An ask is session state, so any client may answer, however late it comes.

use std::time::Duration;

use cxagent_protocol::{Ask, AskClosed};

use super::runner::ToolRunner;
use crate::session::{Result, State, new_short_id};

/// After this long an attached client counts as unattended, and `notify` is run.
const PATIENCE: Duration = Duration::from_secs(30);

impl ToolRunner {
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
