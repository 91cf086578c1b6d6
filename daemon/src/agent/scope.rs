//! One agent at work: its session, its turn, and the agent that started it.

use std::path::PathBuf;
use std::sync::Arc;

use cxagent_protocol::{Settings, Usage, UsageAdded, build, code};
use tokio_util::sync::CancellationToken;

use super::Host;
use crate::config::{Config, Snapshot};
use crate::permission::Stored;
use crate::process::Env;
use crate::provider::Caller;
use crate::session::{self, Aside, Edit, Error, Handle, Order, Result, Run};

pub struct Scope {
    pub host: Arc<Host>,
    pub session: Arc<Handle>,
    /// Without a turn, its id is empty.
    pub order: Arc<Order>,
    /// Edits to the config apply from the next turn.
    pub snapshot: Arc<Snapshot>,
    pub env: Env,
    pub cancel: CancellationToken,
    /// Set for a sub-agent, which works under its parent's rules and budget.
    pub parent: Option<Arc<Scope>>,
}

impl Scope {
    pub fn new(host: Arc<Host>, session: Arc<Handle>, run: Run) -> Self {
        let Run { order, cancel, env } = run;
        let env = env.unwrap_or_else(|| session.env());
        Self { snapshot: host.config(), host, session, order, env, cancel, parent: None }
    }

    /// For work that belongs to no turn.
    pub fn outside_turn(host: Arc<Host>, session: Arc<Handle>) -> Self {
        Self::new(
            host,
            session,
            Run { order: Arc::default(), cancel: CancellationToken::new(), env: None },
        )
    }

    pub fn config(&self) -> &Config {
        &self.snapshot.config
    }

    pub fn turn_id(&self) -> Option<&str> {
        Some(self.order.turn_id.as_str()).filter(|id| !id.is_empty())
    }

    /// Appends events of this turn.
    pub fn edit(&self) -> Result<Edit<'_>> {
        Ok(self.session.edit()?.in_turn(self.turn_id()))
    }

    /// The session's settings as they are now, under the turn's overrides.
    pub fn settings(&self) -> Settings {
        session::overridden(self.session.state().settings.clone(), self.order.overrides.clone())
    }

    /// The top-level agent. Its settings are the gate's, and asks go to its session.
    pub fn root(&self) -> &Self {
        self.lineage().last().unwrap_or(self)
    }

    /// This agent, and then those above it.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    pub fn caller(&self) -> Caller {
        Caller { session: self.root().session.id.clone(), agent: self.session.id.clone() }
    }

    /// The trust and rules of the folder, with the `trust` setting applied.
    pub fn folder(&self) -> Result<Stored> {
        let root = self.root();
        let stored = self.host.folders.lookup(&root.session.cwd);
        let stored = stored.map_err(|error| Error::new(code::STORAGE, format!("{error:#}")))?;
        Ok(Stored { trusted: root.settings().trust.or(stored.trusted), ..stored })
    }

    pub fn log_dir(&self) -> PathBuf {
        self.host.log_dir(&self.session.id, self.session.parent_id.as_deref())
    }

    /// Counts a request for this agent and those above it.
    pub fn add_usage(&self, provider: &str, usage: Usage, is_estimate: bool) -> Result<()> {
        let estimated = is_estimate.then_some(true);
        let added = build!(UsageAdded { provider: provider.into(), usage, estimated });
        self.lineage().try_for_each(|scope| scope.edit()?.emit(added.clone()).map(drop))
    }

    /// Adds to what the turns of this agent and those above it report when they end.
    pub fn report(&self, aside: &Aside) -> Result<()> {
        let mut turns = self.lineage().filter(|scope| scope.turn_id().is_some());
        turns.try_for_each(|scope| scope.edit()?.aside(aside.clone()))
    }

    /// Whether this turn, or one above it, has used up its tokens.
    pub fn is_out_of_tokens(&self) -> bool {
        self.lineage().any(|scope| {
            let spent =
                scope.session.state().turns.running.as_ref().map(|turn| turn.usage.tokens());
            scope.order.budget.tokens.zip(spent).is_some_and(|(budget, spent)| spent >= budget)
        })
    }
}
