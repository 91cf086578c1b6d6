//! The state that all methods and features share.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use cxagent_core::agent::{AgentContext, Core, Toolset, TurnAbort};
use cxagent_core::session::{Error, Registry, Result, SessionHandle};
use cxagent_core::store::Store;
use cxagent_os::Env;
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::features::automations::Automations;
use crate::features::client_tools::OpenCalls;
use crate::features::login::NewestLogin;
use crate::features::mcp::McpPool;
use crate::features::network::Forwards;
use crate::features::plugins::Plugins;
use crate::features::skills::SummaryCache;
use crate::features::workflows::Workflows;
use crate::locks::Locks;

/// Builds an agent's toolset. A toolset has tools that start agents, and those need a toolset in
/// turn. Passing the function in keeps that recursion out of the imports.
pub type BuildToolset =
    fn(Arc<Daemon>, Arc<AgentContext>) -> BoxFuture<'static, Result<Toolset, TurnAbort>>;

/// The daemon that is to take over.
#[derive(Clone, Serialize, Deserialize)]
pub struct Successor {
    pub program: PathBuf,
    /// Without one, it gets this daemon's.
    pub env: Option<Env>,
}

pub struct Daemon {
    pub core: Arc<Core>,
    pub sessions: Registry,
    pub mcp: McpPool,
    pub login: NewestLogin,
    pub skills: SummaryCache,
    pub workflows: Workflows,
    pub automations: Automations,
    pub plugins: Plugins,
    pub forwards: Forwards,
    pub client_calls: Arc<OpenCalls>,
    toolset_builder: BuildToolset,
    /// Fires when the daemon is to stop. Every running turn is then interrupted.
    pub stopping: CancellationToken,
    /// This is set once the work is frozen for a restart.
    pub successor: watch::Sender<Option<Successor>>,
    /// Why the new program did not start, if this daemon stands in for it.
    pub restart_failure: OnceLock<String>,
    /// Tracks the work that runs outside turns. That work ends once `stopping` fires, and the daemon waits for that.
    pub background: TaskTracker,
    /// Tracks the open connections.
    pub connections: TaskTracker,
    /// Counts the sessions that are running a turn.
    pub running: watch::Sender<u32>,
    /// The lock of a worktree's name is held while it is made or removed.
    pub worktree_locks: Locks<String>,
    /// Merges into one branch of a repository take turns, so each is checked with those before it.
    pub merge_locks: Locks<(PathBuf, String)>,
    pub started_at: Timestamp,
    pub start_warnings: Vec<String>,
}

impl Daemon {
    pub fn new(
        core: Core,
        store: Store,
        toolset_builder: BuildToolset,
        start_warnings: Vec<String>,
    ) -> Arc<Self> {
        let stopping = CancellationToken::new();
        Arc::new(Self {
            mcp: McpPool::new(&core.paths.state_dir),
            core: core.into(),
            sessions: Registry::new(store, stopping.clone()),
            stopping,
            successor: watch::Sender::new(None),
            restart_failure: OnceLock::new(),
            login: NewestLogin::default(),
            skills: SummaryCache::default(),
            workflows: Workflows::default(),
            automations: Automations::default(),
            plugins: Plugins::default(),
            forwards: Forwards::default(),
            client_calls: Arc::default(),
            toolset_builder,
            background: TaskTracker::new(),
            connections: TaskTracker::new(),
            running: watch::Sender::new(0),
            worktree_locks: Locks::default(),
            merge_locks: Locks::default(),
            started_at: Timestamp::now(),
            start_warnings,
        })
    }

    /// Builds the tools and the prompt for an agent's turn.
    pub async fn build_toolset(
        self: &Arc<Self>,
        agent: &Arc<AgentContext>,
    ) -> Result<Toolset, TurnAbort> {
        (self.toolset_builder)(self.clone(), agent.clone()).await
    }

    /// Builds a toolset for a method or a slash command, which answers with an error if that fails.
    pub async fn build_toolset_outside_turn(
        self: &Arc<Self>,
        agent: &Arc<AgentContext>,
    ) -> Result<Toolset> {
        self.build_toolset(agent).await.map_err(|abort| match abort {
            TurnAbort::Stopped => Error::config("the daemon is stopping; start it again"),
            abort => Error::config(abort.into_message()),
        })
    }

    /// Waits until no session is running a turn.
    pub async fn until_idle(&self) {
        // The sender is a field of the daemon, so it can't be gone.
        _ = self.running.subscribe().wait_for(|running| *running == 0).await;
    }

    /// Opens a session that clients may drive. Only its parent drives a sub-agent.
    pub fn open_top_level(&self, id_or_name: &str) -> Result<Arc<SessionHandle>> {
        let session = self.sessions.open(id_or_name)?;
        match &session.parent_id {
            None => Ok(session),
            Some(parent) => Err(Error::invalid(format!(
                "{id_or_name} is a sub-agent; use its parent, {parent}"
            ))),
        }
    }
}
