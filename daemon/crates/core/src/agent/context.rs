//! One agent at work: its session, its turn, and the agent that started it.

use std::path::PathBuf;
use std::sync::Arc;

use cxagent_os::Env;
use cxagent_permission::{Stored, repository_root};
use cxagent_protocol::{Settings, Usage, UsageAdded, code};
use cxagent_provider::Caller;
use tokio_util::sync::CancellationToken;

use super::core::Core;
use crate::config::{Config, Snapshot};
use crate::session;
use crate::session::{
    Error, PrivateEntry, Result, Section, SessionHandle, StartedTurn, Transaction, TurnOutcome,
    TurnRequest,
};
use crate::store::{Fact, MAIN_AGENT};

pub struct AgentContext {
    pub core: Arc<Core>,
    pub session: Arc<SessionHandle>,
    /// Without a turn, its id is empty.
    pub request: Arc<TurnRequest>,
    /// Edits to the config apply from the next turn.
    pub snapshot: Arc<Snapshot>,
    pub env: Env,
    pub cancel: CancellationToken,
    /// Set for a sub-agent, which works under its parent's rules and budget.
    pub parent: Option<Arc<AgentContext>>,
    pub role: Role,
}

/// What sets a sub-agent apart.
#[derive(Default)]
pub struct Role {
    /// The end of its system prompt.
    pub sections: Vec<Section>,
    pub is_read_only: bool,
}

impl AgentContext {
    pub fn new(core: Arc<Core>, session: Arc<SessionHandle>, run: StartedTurn) -> Self {
        let StartedTurn { request, cancel, env } = run;
        let env = env.unwrap_or_else(|| session.env());
        let snapshot = core.config();
        let role = Role::default();
        Self { snapshot, core, session, request, env, cancel, parent: None, role }
    }

    /// For a sub-agent, which has its parent's config and environment.
    pub fn for_subagent(
        parent: Arc<Self>,
        session: Arc<SessionHandle>,
        run: StartedTurn,
        role: Role,
    ) -> Self {
        let core = parent.core.clone();
        let snapshot = parent.snapshot.clone();
        let StartedTurn { request, cancel, .. } = run;
        let env = parent.env.clone();
        Self { core, session, request, snapshot, env, cancel, parent: Some(parent), role }
    }

    /// For work that belongs to no turn.
    pub fn outside_turn(core: Arc<Core>, session: Arc<SessionHandle>) -> Self {
        Self::new(
            core,
            session,
            StartedTurn { request: Arc::default(), cancel: CancellationToken::new(), env: None },
        )
    }

    pub fn config(&self) -> &Config {
        &self.snapshot.config
    }

    pub fn turn_id(&self) -> Option<&str> {
        Some(self.request.turn_id.as_str()).filter(|id| !id.is_empty())
    }

    /// Appends events of this turn.
    pub fn transaction(&self) -> Result<Transaction<'_>> {
        Ok(self.session.transaction()?.in_turn(self.turn_id()))
    }

    /// The session's settings as they are now, under the turn's overrides.
    pub fn settings(&self) -> Settings {
        session::overridden(self.session.state().settings.clone(), self.request.overrides.clone())
    }

    /// The top-level agent. Its settings are the gate's, and asks go to its session.
    pub fn root(&self) -> &Self {
        self.lineage().last().unwrap_or(self)
    }

    /// This agent, and then those above it.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |agent| agent.parent.as_deref())
    }

    pub fn caller(&self) -> Caller {
        Caller { session: self.root().session.id.clone(), agent: self.session.id.clone() }
    }

    /// The trust and rules of the folder, with the `trust` setting applied.
    pub fn folder(&self) -> Result<Stored> {
        let root = self.root();
        let stored = self.core.folders.lookup(&root.session.cwd());
        let stored = stored.map_err(|error| Error::new(code::STORAGE, format!("{error:#}")))?;
        Ok(Stored { trusted: root.settings().trust.or(stored.trusted), ..stored })
    }

    pub fn log_dir(&self) -> PathBuf {
        self.core.log_dir(&self.session.id, self.session.parent_id.as_deref())
    }

    /// Counts a request for this agent and those above it.
    pub fn add_usage(&self, provider: &str, usage: Usage, is_estimate: bool) -> Result<()> {
        let estimated = is_estimate.then_some(true);
        let added = UsageAdded { provider: provider.into(), usage, estimated, child_id: None };
        self.record_request(provider, usage);
        self.transaction()?.emit(added.clone())?;
        let mut passed_up = added;
        passed_up.child_id = Some(self.session.id.to_string());
        self.lineage()
            .skip(1)
            .try_for_each(|agent| agent.transaction()?.emit(passed_up.clone()).map(drop))
    }

    fn record_request(&self, provider: &str, usage: Usage) {
        let worktree = self.root().session.state().origin.worktree.clone();
        let cwd = &worktree.map_or_else(|| self.session.cwd(), |worktree| worktree.source);
        let instance = self.config().providers.get(provider);
        let model = instance.and_then(|instance| instance.model_in(&self.env).ok());
        self.core.history.record(Fact::Request {
            project: repository_root(cwd).unwrap_or(cwd).display().to_string(),
            model: model.filter(|model| !model.is_empty()).unwrap_or_else(|| provider.into()),
            agent_type: self.agent_type(),
            usage,
        });
    }

    fn agent_type(&self) -> String {
        self.session.state().origin.agent_type.as_deref().unwrap_or(MAIN_AGENT).into()
    }

    /// Ends the turn, and gives what must run next.
    pub fn finish(&self, ending: TurnOutcome) -> Option<StartedTurn> {
        let agent_type = self.agent_type();
        let finished = self.session.transaction().and_then(|mut transaction| {
            let next = transaction.finish(ending)?;
            if let Some(past) = transaction.turns.past.get(&self.request.turn_id) {
                self.core.history.record(Fact::Turn { agent_type, outcome: past.outcome });
            }
            Ok(next)
        });
        // If the turn can't be closed now, the registry closes it when it loads the session again.
        finished.inspect_err(|error| self.session.abandon(error)).ok().flatten()
    }

    /// Adds to what the turns of this agent and those above it report when they end.
    pub fn report(&self, entry: &PrivateEntry) -> Result<()> {
        let mut turns = self.lineage().filter(|agent| agent.turn_id().is_some());
        turns.try_for_each(|agent| agent.transaction()?.append_private(entry.clone()))
    }

    /// Whether the budget of this work, or of any above it, has no tokens left.
    pub fn is_out_of_tokens(&self) -> bool {
        self.lineage().any(|Self { session, request, .. }| {
            request.budget.tokens.is_some_and(|budget| {
                session.state().spent.get(request.budget_id()).copied().unwrap_or(0) >= budget
            })
        })
    }
}
