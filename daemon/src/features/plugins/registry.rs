//! The plugins that each session has loaded.
//!
//! Each session has instances of its own, so a plugin that fails in one session costs the others
//! nothing. The disk is read at the start of every turn.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use cxagent_core::agent::{AgentContext, Core, Toolset};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::instance::Instance;
use super::loading::load_all;
use super::manifests::ManifestCache;
use super::toolset::add_plugin;

/// After this long without use, a session's instances end.
const IDLE_LIFETIME: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Plugins {
    manifests: ManifestCache,
    sessions: Arc<Mutex<HashMap<Arc<str>, SessionPlugins>>>,
}

#[derive(Default)]
struct SessionPlugins {
    instances: Vec<Arc<Instance>>,
    /// Cancels the plugins' slash commands that are running.
    cancel_commands: CancellationToken,
    idle_timer: Option<AbortOnDropHandle<()>>,
}

impl Plugins {
    pub async fn add_to_toolset(&self, agent: &Arc<AgentContext>, toolset: &mut Toolset) {
        for plugin in self.load_for_session(agent, &mut toolset.warnings).await {
            add_plugin(plugin, agent, toolset);
        }
    }

    /// Lets go of a session's plugins, and cancels their slash commands.
    pub fn release(&self, session_id: &str) {
        if let Some(session) = self.sessions.lock().remove(session_id) {
            session.cancel_commands.cancel();
        }
    }

    /// Makes every plugin load afresh. A running turn keeps the instances that it has.
    pub(super) fn forget_all(&self) {
        self.manifests.clear();
        for session in self.sessions.lock().values_mut() {
            session.instances.clear();
        }
    }

    /// Loads the user's own plugins, for no session.
    pub(super) async fn load_personal(
        &self,
        core: &Core,
        warnings: &mut Vec<String>,
    ) -> Vec<Arc<Instance>> {
        load_all(core, &self.manifests, None, warnings).await
    }

    /// An instance goes on, with its variables, for as long as its files stay the same.
    pub(super) async fn load_for_session(
        &self,
        agent: &AgentContext,
        warnings: &mut Vec<String>,
    ) -> Vec<Arc<Instance>> {
        let session = &agent.root().session;
        let cwd = session.cwd();
        let mut instances = load_all(&agent.core, &self.manifests, Some(&cwd), warnings).await;
        let mut sessions = self.sessions.lock();
        let plugins = sessions.entry(session.id.clone()).or_default();
        for instance in &mut instances {
            if let Some(old) = plugins.instances.iter().find(|old| old.is_same_version(instance)) {
                *instance = old.clone();
            }
        }
        plugins.instances.clone_from(&instances);
        plugins.idle_timer = Some(self.start_idle_timer(session.id.clone()));
        instances
    }

    /// Returns what cancels a slash command in this session, unless its plugins were released.
    pub(super) fn command_token(&self, session_id: &str) -> Option<CancellationToken> {
        let sessions = self.sessions.lock();
        Some(sessions.get(session_id)?.cancel_commands.clone())
    }

    /// The same for a command that is no plugin's, in a session that may have none.
    pub fn custom_command_token(&self, session_id: &Arc<str>) -> CancellationToken {
        let mut sessions = self.sessions.lock();
        sessions.entry(session_id.clone()).or_default().cancel_commands.clone()
    }

    /// Cancels the slash commands that are running. Later ones get a new token.
    pub fn cancel_commands(&self, session_id: &str) {
        if let Some(session) = self.sessions.lock().get_mut(session_id) {
            session.cancel_commands.cancel();
            session.cancel_commands = CancellationToken::new();
        }
    }

    fn start_idle_timer(&self, session_id: Arc<str>) -> AbortOnDropHandle<()> {
        let sessions = self.sessions.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                tokio::time::sleep(IDLE_LIFETIME).await;
                let mut sessions = sessions.lock();
                if !sessions.get(&session_id).is_some_and(SessionPlugins::is_in_use) {
                    sessions.remove(&session_id);
                    return;
                }
            }
        }))
    }
}

impl SessionPlugins {
    /// Whether a turn or a slash command holds one of the instances.
    fn is_in_use(&self) -> bool {
        self.instances.iter().any(|instance| Arc::strong_count(instance) > 1)
    }
}
