//! One agent at work: its session, its turn, and the agent that started it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use cxagent_os::Env;
use cxagent_permission::{Stored, project_root};
use cxagent_protocol::repository::repository_root;
use cxagent_protocol::{Settings, Usage, UsageAdded, code};
use cxagent_provider::{Caller, Model, PromptProfile, ProviderConfig, Providers};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tracing::Span;

use super::abort::TurnAbort;
use super::core::Core;
use crate::config::{Config, Snapshot};
use crate::session;
use crate::session::{
    ChangeSet, Error, Hold, PrivateEntry, Result, Section, SessionHandle, StartedTurn, Transaction,
    TurnOutcome, TurnRequest,
};
use crate::store::{Fact, MAIN_AGENT};

pub struct AgentContext {
    pub core: Arc<Core>,
    pub session: Arc<SessionHandle>,
    /// What the turn was asked to do. Outside a turn, its id is empty.
    pub request: Arc<TurnRequest>,
    /// The config, with the project's settings, as it was when the turn started.
    pub snapshot: Arc<Snapshot>,
    pub env: Env,
    pub cancel: CancellationToken,
    /// The parent of a sub-agent, which works under that parent's rules and budget.
    pub parent: Option<Arc<AgentContext>>,
    pub role: Role,
    /// The model that the turn began with. It is a fallback if its own model's server did not start.
    pub first_model: OnceLock<Model>,
    /// How many of its sub-agents wait for a provider to come back.
    pub parked_children: Mutex<u32>,
}

/// What sets a sub-agent apart.
#[derive(Default)]
pub struct Role {
    /// The end of its system prompt.
    pub sections: Vec<Section>,
    pub is_read_only: bool,
    /// The names of the MCP servers that it may have, if its type chooses.
    pub mcp_servers: Option<Vec<String>>,
    /// A workflow's own context has its run here, since its script can call tools.
    pub run_id: Option<String>,
}

impl AgentContext {
    pub fn new(core: Arc<Core>, session: Arc<SessionHandle>, turn: StartedTurn) -> Self {
        let StartedTurn { request, cancel, env } = turn;
        let env = env.unwrap_or_else(|| session.env());
        let snapshot = core.config_in(&session.cwd());
        Self {
            snapshot,
            core,
            session,
            request,
            env,
            cancel,
            parent: None,
            role: Role::default(),
            first_model: OnceLock::new(),
            parked_children: Mutex::default(),
        }
    }

    /// Makes the context of a sub-agent, which has its parent's config and environment.
    pub fn for_subagent(
        parent: Arc<Self>,
        session: Arc<SessionHandle>,
        turn: StartedTurn,
        role: Role,
    ) -> Self {
        let core = parent.core.clone();
        let snapshot = parent.snapshot.clone();
        let StartedTurn { request, cancel, .. } = turn;
        let env = parent.env.clone();
        Self {
            core,
            session,
            request,
            snapshot,
            env,
            cancel,
            parent: Some(parent),
            role,
            first_model: OnceLock::new(),
            parked_children: Mutex::default(),
        }
    }

    /// Makes the context of work that belongs to no turn.
    pub fn outside_turn(core: Arc<Core>, session: Arc<SessionHandle>) -> Self {
        let turn =
            StartedTurn { request: Arc::default(), cancel: CancellationToken::new(), env: None };
        Self::new(core, session, turn)
    }

    pub fn config(&self) -> &Config {
        &self.snapshot.config
    }

    pub fn turn_id(&self) -> Option<&str> {
        let id = &self.request.turn_id;
        if id.is_empty() { None } else { Some(id) }
    }

    /// The span that marks lines in the daemon's log with this session and turn. Like all spans, it
    /// has the highest level, so that it shows whichever level is logged.
    pub(super) fn span(&self) -> Span {
        let parent_id = self.session.parent_id.as_deref().map(tracing::field::display);
        let session =
            tracing::error_span!(parent: None, "session", id = %self.session.id, parent_id);
        tracing::error_span!(parent: &session, "turn", id = %self.request.turn_id)
    }

    /// Makes the model that the settings choose ready for requests.
    pub(super) async fn model(&self) -> Result<Model, TurnAbort> {
        if let Some(model) = self.first_model.get() {
            return Ok(model.clone());
        }
        let provider = self.snapshot.provider(self.settings().provider.as_deref());
        let provider = provider.map_err(Error::config)?;
        let env = self.env_for(&provider);
        let model = self.core.providers.model(provider, &env).await?;
        Ok(self.first_model.get_or_init(|| model).clone())
    }

    /// A key's command runs outside the sandbox, so it takes no program from the project.
    pub(super) fn env_for(&self, provider: &ProviderConfig) -> Env {
        if !provider.may_run_key_command() {
            return self.env.clone();
        }
        self.env.clone().without_programs_in(&[project_root(&self.session.cwd()).to_owned()])
    }

    /// The model's context window in tokens, if that is known. Only a turn asks the server.
    pub async fn window(&self) -> Result<Option<u64>, TurnAbort> {
        if self.turn_id().is_some() {
            return Ok(self.model().await?.window());
        }
        let provider = self.snapshot.provider(self.settings().provider.as_deref());
        let configured = provider.ok().and_then(|provider| provider.context_window);
        Ok(configured.or(self.session.state().context.window))
    }

    /// The most tools that the model and each of its fallbacks take in a request. A fallback gets
    /// the tools that the turn began with.
    pub fn max_tools(&self) -> Option<usize> {
        let own = self.snapshot.provider(self.settings().provider.as_deref()).ok()?;
        let fallbacks =
            own.fallback.iter().filter_map(|name| self.snapshot.provider(Some(name)).ok());
        let limit = |provider| Providers::profile_of(provider, &self.env)?.max_tools;
        fallbacks.chain([own.clone()]).filter_map(limit).min()
    }

    /// How much the system prompt and the tools' descriptions say to this agent's model.
    pub fn profile(&self, window: Option<u64>) -> PromptProfile {
        let provider = self.snapshot.provider(self.settings().provider.as_deref());
        provider.map_or(PromptProfile::Small, |provider| provider.profile_for(window))
    }

    /// The name of the model that the settings choose, as far as the config tells it.
    pub fn model_name(&self) -> Option<String> {
        let provider = self.snapshot.provider(self.settings().provider.as_deref()).ok()?;
        provider.model_in(&self.env).ok()
    }

    /// Opens a transaction whose events belong to this turn.
    pub fn transaction(&self) -> Result<Transaction<'_>> {
        Ok(self.session.transaction()?.in_turn(self.turn_id()))
    }

    /// The session's settings as they are now, under the turn's overrides.
    pub fn settings(&self) -> Settings {
        let overrides = self.overrides();
        session::overridden(self.session.state().settings.clone(), overrides)
    }

    /// The turn's overrides as they are now, since the approval of a plan takes some away.
    pub fn overrides(&self) -> Settings {
        let state = self.session.state();
        let changed = state.turns.overrides_after_plan.get(&self.request.turn_id);
        changed.unwrap_or(&self.request.overrides).clone()
    }

    /// The top-level agent. Its settings are the gate's, and asks go to its session.
    pub fn root(&self) -> &Self {
        self.lineage().last().unwrap_or(self)
    }

    /// This agent, and then those above it.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |agent| agent.parent.as_deref())
    }

    /// Gives a hold for this agent's next piece of work. During a restart it waits, unless the
    /// restart itself waits for this agent.
    pub async fn hold(&self) -> Hold {
        let pause = self.session.pause();
        if self.lineage().any(|agent| pause.is_held(&agent.session.id)) {
            return pause.hold_now();
        }
        pause.hold().await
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
        let estimated = if is_estimate { Some(true) } else { None };
        let mut added = UsageAdded { provider: provider.into(), usage, estimated, child_id: None };
        self.record_in_history(provider, usage);
        self.transaction()?.emit(added.clone())?;
        added.child_id = Some(self.session.id.to_string());
        for ancestor in self.lineage().skip(1) {
            ancestor.transaction()?.emit(added.clone())?;
        }
        Ok(())
    }

    fn record_in_history(&self, provider: &str, usage: Usage) {
        let worktree = self.root().session.state().origin.worktree.clone();
        let folder = match worktree {
            Some(worktree) => worktree.source,
            None => self.session.cwd(),
        };
        let project = repository_root(&folder).unwrap_or(&folder).display().to_string();
        let mut model = provider.to_owned();
        if let Ok(instance) = self.snapshot.provider(Some(provider))
            && let Ok(name) = instance.model_in(&self.env)
            && !name.is_empty()
        {
            model = name;
        }
        let agent_type = self.agent_type();
        self.core.history.record(Fact::Request { project, model, agent_type, usage });
    }

    fn agent_type(&self) -> String {
        self.session.state().origin.agent_type.as_deref().unwrap_or(MAIN_AGENT).into()
    }

    /// Ends the turn, and returns the turn that must run next.
    pub fn finish(&self, outcome: TurnOutcome) -> Option<StartedTurn> {
        let _span = self.span().entered();
        if let TurnOutcome::Failed(error) = &outcome {
            // The message is only for the session, because it may quote a prompt or a reply.
            tracing::warn!(kind = %error.kind, "turn failed");
        }
        if let Some(parent) = &self.parent {
            // A workflow's agent may outlast its parent, but never the top-level session.
            let is_working = |agent: &&Self| agent.session.state().turns.running.is_some();
            let heir = parent.lineage().find(is_working).unwrap_or(self.root());
            self.root().session.jobs().hand_over(&self.session.id, &heir.session.id);
        }
        match self.close_turn(outcome) {
            Ok(next) => next,
            Err(error) => {
                // The registry closes the turn when it loads the session again.
                self.session.abandon(&error);
                None
            }
        }
    }

    fn close_turn(&self, outcome: TurnOutcome) -> Result<Option<StartedTurn>> {
        let agent_type = self.agent_type();
        let mut transaction = self.session.transaction()?;
        let next = transaction.finish(outcome)?;
        let ended = transaction.turns.past.get(&self.request.turn_id);
        if let Some(outcome) = ended.map(|turn| turn.outcome) {
            // The line is written under the lock, so that it is there once a client sees the end.
            tracing::info!(%outcome, "turn ended");
            self.core.history.record(Fact::Turn { agent_type, outcome });
        }
        Ok(next)
    }

    /// Adds to what the turns of this agent and those above it report when they end.
    pub fn report(&self, entry: &PrivateEntry) -> Result<()> {
        for agent in self.lineage() {
            if agent.turn_id().is_some() {
                agent.transaction()?.append_private(entry.clone())?;
            }
        }
        Ok(())
    }

    /// Adds changes to the record of this agent and those above it. The top-level session undoes
    /// them, so their contents must have been stored there.
    pub fn record_changes(&self, set: ChangeSet) -> Result<()> {
        let set = ChangeSet { run_id: self.run_id(), ..set };
        for agent in self.lineage() {
            agent.transaction()?.record_changes(set.clone())?;
        }
        Ok(())
    }

    /// The run of a workflow that this agent works for.
    pub fn run_id(&self) -> Option<String> {
        if self.role.run_id.is_some() {
            return self.role.run_id.clone();
        }
        let outermost = self.lineage().filter(|agent| agent.parent.is_some()).last()?;
        let state = self.root().session.state();
        Some(state.workflows.run_of(&outermost.session.id)?.run.id.clone())
    }

    /// Whether the budget of this agent, or of any above it, has no tokens left.
    pub fn is_out_of_tokens(&self) -> bool {
        self.lineage().any(Self::has_spent_own_budget)
    }

    fn has_spent_own_budget(&self) -> bool {
        self.request.budget.tokens.is_some_and(|budget| self.spent_of_budget().tokens() >= budget)
    }

    pub(super) fn spent_of_budget(&self) -> Usage {
        self.session.state().spent.get(self.request.budget_id()).copied().unwrap_or_default()
    }
}
