//! The terms on which an agent works. Work goes on in another daemon only on the terms that it had.
//!
//! The session's settings, the folder's trust and its rules are no part of them, since a change to
//! those reaches a running turn anyway.

use cxagent_os::sandbox;

use super::abort::TurnAbort;
use super::context::AgentContext;
use crate::config::{Config, Snapshot};
use crate::session::digest;

impl AgentContext {
    /// Whether a turn that started now would get the rights and the sandbox that this one has.
    pub fn has_current_rights(&self) -> bool {
        rights(&self.snapshot) == rights(&self.core.config_in(&self.session.cwd()))
    }

    /// A digest of the rights, and of what the environment decides: which credentials the sandbox
    /// hides, and where the conversation is sent.
    pub fn terms(&self) -> String {
        let provider = self.snapshot.provider(self.settings().provider.as_deref()).ok();
        let address = provider.and_then(|found| self.core.providers.address(found, &self.env));
        let mut hidden = sandbox::credential_stores(&self.env);
        hidden.sort();
        hidden.dedup();
        let home = self.env.get("HOME");
        let is_enforced = sandbox::support().is_enforced();
        let rights = rights(&self.snapshot);
        digest(format!("{rights} {:?}", (address, hidden, home, is_enforced)).as_bytes())
    }

    /// Fails if the model can't be had, as for the lack of its key.
    pub async fn check_model(&self) -> Result<(), TurnAbort> {
        self.model().await.map(drop)
    }
}

/// Describes what a turn reads from the config only at its start, and what bounds its actions.
pub(super) fn rights(snapshot: &Snapshot) -> String {
    let Config {
        permissions, sandbox, hooks, tools, agents, classifier, experimental, mcp, ..
    } = &*snapshot.config;
    let project = &snapshot.project;
    let rules: Vec<_> = project.rules.iter().map(|it| (it.effect, it.rule.to_string())).collect();
    let servers: Vec<_> = mcp
        .iter()
        .map(|(name, it)| (name, it.transport.is_some(), &it.tools, it.trusts_project))
        .collect();
    let of_config = (permissions, sandbox, hooks, tools, agents, classifier, experimental, servers);
    format!("{of_config:?} {rules:?} {:?}", project.tools)
}
