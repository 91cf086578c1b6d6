//! Asks a person. An ask is session state, so any client may answer, however late it comes.

use std::time::Duration;

use cxagent_protocol::{Ask, AskClosed};

use super::runner::ToolRunner;
use crate::session::{Proposal, Result, State, new_short_id};

/// After this long an attached client counts as unattended, and `notify` is run.
const NOTIFY_DELAY: Duration = Duration::from_secs(30);

impl ToolRunner {
    /// Opens an ask in the top-level session, and waits until it is answered or a cancel withdraws
    /// it. This sets `ask_id`, `child_id` and `plugin`.
    pub(super) async fn ask(&self, ask: Ask) -> Result<AskClosed> {
        self.ask_until(ask, None, std::future::pending()).await
    }

    /// Does what [`Self::ask`] does, but allows the call itself once a rule does.
    pub(super) async fn ask_until(
        &self,
        mut ask: Ask,
        proposal: Option<Proposal>,
        allowed_by_rule: impl Future<Output = ()>,
    ) -> Result<AskClosed> {
        let Self { agent, cancel, .. } = self;
        let root = agent.root();
        let id = new_short_id();
        ask.ask_id.clone_from(&id);
        if agent.parent.is_some() {
            ask.child_id = Some(agent.session.id.to_string());
        }
        ask.plugin = self.callers.last().cloned();
        // The wait may be long, so other agents get this one's place at the provider.
        agent.core.providers.release(&agent.caller());
        let opened = root.transaction()?.open_ask(ask.clone(), proposal)?;
        root.session.committed().await?;

        let closed = || root.session.until(|state: &State| state.asks.closed.get(&id).cloned());
        let notify = async {
            if root.session.clients() > 0 {
                tokio::time::sleep(NOTIFY_DELAY).await;
            }
            agent.core.notify(&root.session, &agent.env, &opened);
            std::future::pending().await
        };
        let wait = async {
            tokio::select! {
                closed = closed() => return closed,
                () = notify => {}
                () = allowed_by_rule => root.transaction()?.allow_by_rule(&id)?,
                () = cancel.cancelled() => root.transaction()?.withdraw(&id)?,
            }
            closed().await
        };
        let (closed, ()) = tokio::try_join!(wait, self.run_ask_hooks(&ask))?;
        Ok(closed)
    }
}
