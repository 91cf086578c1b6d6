//! What the protocol's methods do.
//!
//! A method makes its change before its first `await`. That is what keeps the changes of one
//! connection in the order in which they were sent. One that must wait first uses [`hold_order`].

mod agents;
mod asks;
mod attachments;
mod capacity;
mod changes;
mod daemon;
mod doctor;
mod equipment;
mod extension;
mod files;
mod folders;
mod mcp;
mod order;
mod output;
mod prompt_history;
mod prompts;
mod retention;
mod sessions;
mod settings;
mod setup;
mod skills;
mod strictness;
mod undo;
mod upkeep;
mod worktree_contents;
mod worktrees;

use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::capacity::raise_descriptor_limit;
pub use self::extension::Extension;
pub use self::order::{Stage, hold_changes, hold_order, with_stage};
pub use self::sessions::real_folder;
pub use self::settings::check_env;
pub use self::skills::SKILL_LIST;
use crate::agent::Host;
use crate::mcp::Pool;
use crate::session::Registry;
pub use crate::session::{Error, Result};
use crate::store::Store;

pub struct Service {
    pub host: Arc<Host>,
    pub sessions: Registry,
    mcp: Pool,
    /// Fires when the daemon is to stop. Every running turn is then interrupted.
    pub stopping: CancellationToken,
    pub extension: Box<dyn Extension>,
    /// Work beside turns. It ends once `stopping` fires, and the daemon waits for that.
    pub background: TaskTracker,
    /// The open connections.
    pub connections: TaskTracker,
    /// How many sessions are running a turn.
    running: watch::Sender<u32>,
    /// Held while a worktree is made or removed.
    worktree_work: tokio::sync::Mutex<()>,
    started_at: Timestamp,
    start_warnings: Vec<String>,
}

impl Service {
    pub fn new(
        host: Host,
        store: Store,
        extension: Box<dyn Extension>,
        start_warnings: Vec<String>,
    ) -> Arc<Self> {
        let stopping = CancellationToken::new();
        Arc::new(Self {
            mcp: Pool::new(&host.paths.state_dir),
            host: host.into(),
            sessions: Registry::new(store, stopping.clone()),
            stopping,
            extension,
            background: TaskTracker::new(),
            connections: TaskTracker::new(),
            running: watch::Sender::new(0),
            worktree_work: Default::default(),
            started_at: Timestamp::now(),
            start_warnings,
        })
    }
}
