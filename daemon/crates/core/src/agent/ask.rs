//! Asks a person. An ask is session state, so any client may answer, however late it comes.

use std::time::Duration;

use cxagent_protocol::{Ask, AskClosed, AskKind, Event};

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
        mut proposal: Option<Proposal>,
        allowed_by_rule: impl Future<Output = ()>,
    ) -> Result<AskClosed> {
        let Self { agent, cancel, .. } = self;
        let root = agent.root();
        if agent.parent.is_some() {
            ask.child_id = Some(agent.session.id.to_string());
        }
        ask.plugin = self.callers.last().cloned();
        // The wait may be long, so other agents get this one's place at the provider.
        agent.core.providers.release(&agent.caller());
        let inherited_id = root.transaction()?.claim_ask(&ask, &mut proposal);
        let id = inherited_id.clone().unwrap_or_else(new_short_id);
        ask.ask_id.clone_from(&id);
        let opened = match inherited_id {
            Some(_) => None,
            None => Some(self.open_ask(&ask, proposal)?),
        };
        root.session.committed().await?;

        let closed = || root.session.until(|state: &State| state.asks.closed.get(&id).cloned());
        let notify = async {
            if root.session.clients() > 0 {
                tokio::time::sleep(NOTIFY_DELAY).await;
            }
            if let Some(opened) = &opened {
                agent.core.notify(&root.session, &agent.env, opened);
            }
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
        if opened.is_none() {
            return wait.await;
        }
        let (closed, ()) = tokio::try_join!(wait, self.run_ask_hooks(&ask))?;
        Ok(closed)
    }

    fn open_ask(&self, ask: &Ask, proposal: Option<Proposal>) -> Result<Event> {
        let is_of_open_call = {
            let state = self.agent.session.state();
            let mut calls = state.conversation.open_calls.iter();
            calls.any(|call| call.result.is_none() && ask.call_id.as_ref() == Some(&call.id))
        };
        let mut transaction = self.agent.root().transaction()?;
        if is_of_open_call || ask.kind == AskKind::Plan {
            transaction.keep_ask(ask.clone());
        }
        transaction.open_ask(ask.clone(), proposal)
    }

    /// Notes that a call, or without one the plan, has no more use for its asks. Returns whether a
    /// person denied it before a restart, although it has not asked since.
    pub(super) fn settle_asks(&self, call_id: Option<&str>) -> Result<bool> {
        let child_id = self.agent.parent.as_ref().map(|_| &*self.agent.session.id);
        self.agent.root().transaction()?.settle_asks(child_id, call_id)
    }
}
