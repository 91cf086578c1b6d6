//! Lua plugins. Each session has instances of its own, so a plugin that fails in one session
//! costs the others nothing. The disk is read at the start of every turn.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use cxagent_core::agent::{AgentContext, Toolset};
use cxagent_os::Process;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::instance::Instance;
use super::lua::{Manifest, RUN_LUA};
use super::{instance, toolset};
use crate::features::scripts::Source;

/// After this long without use, a session's instances end.
const KEPT_FOR: Duration = Duration::from_mins(10);
const MAX_REMEMBERED: usize = 256;

#[derive(Default)]
pub struct Plugins {
    /// By name and digest, so that a session needs no process until a handler runs.
    manifests: Mutex<HashMap<(String, String), Loaded>>,
    pub sessions: Arc<Mutex<HashMap<Arc<str>, InSession>>>,
}

type Loaded = Result<Arc<Manifest>, String>;

#[derive(Default)]
pub struct InSession {
    pub instances: Vec<Arc<Instance>>,
    /// Ends the commands that are running.
    pub stop: CancellationToken,
    expiry: Option<AbortOnDropHandle<()>>,
}

impl Plugins {
    pub async fn add_to_toolset(&self, agent: &Arc<AgentContext>, toolset: &mut Toolset) {
        for plugin in self.of_session(agent, &mut toolset.warnings).await {
            toolset::add(plugin, agent, toolset);
        }
    }

    pub fn release(&self, session_id: &str) {
        if let Some(session) = self.sessions.lock().remove(session_id) {
            session.stop.cancel();
        }
    }

    /// A running turn keeps the instances that it has.
    pub fn forget_all(&self) {
        self.manifests.lock().clear();
        for session in self.sessions.lock().values_mut() {
            session.instances.clear();
        }
    }

    /// An instance goes on, with its variables, for as long as its files stay the same.
    pub async fn of_session(
        &self,
        agent: &AgentContext,
        warnings: &mut Vec<String>,
    ) -> Vec<Arc<Instance>> {
        let session = &agent.root().session;
        let mut instances = self.load_all(&agent.core, Some(&session.cwd()), warnings).await;
        let mut sessions = self.sessions.lock();
        let kept = sessions.entry(session.id.clone()).or_default();
        for fresh in &mut instances {
            let is_same = |old: &&Arc<Instance>| {
                old.name == fresh.name && old.source.digest() == fresh.source.digest()
            };
            if let Some(old) = kept.instances.iter().find(is_same) {
                *fresh = old.clone();
            }
        }
        kept.instances.clone_from(&instances);
        kept.expiry = Some(self.expiry(session.id.clone()));
        instances
    }

    fn expiry(&self, session_id: Arc<str>) -> AbortOnDropHandle<()> {
        let sessions = self.sessions.clone();
        let is_unused = |session: &InSession| {
            session.instances.iter().all(|instance| Arc::strong_count(instance) == 1)
        };
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                tokio::time::sleep(KEPT_FOR).await;
                let mut sessions = sessions.lock();
                if sessions.get(&session_id).is_none_or(is_unused) {
                    sessions.remove(&session_id);
                    return;
                }
            }
        }))
    }

    pub async fn manifest(&self, name: &str, source: &Source) -> Loaded {
        let key = (name.to_owned(), source.digest());
        if let Some(known) = self.manifests.lock().get(&key) {
            return known.clone();
        }
        let loaded = inspect(name, source, true).await?.map(Arc::new);
        let mut manifests = self.manifests.lock();
        if manifests.len() >= MAX_REMEMBERED {
            manifests.clear();
        }
        manifests.entry(key).or_insert(loaded).clone()
    }
}

/// Loads a plugin in a process that ends at once. The outer error is not the plugin's fault.
pub async fn inspect(
    name: &str,
    source: &Source,
    may_run: bool,
) -> Result<Result<Manifest, String>, String> {
    let mut process = Process::start(RUN_LUA)?;
    Ok(instance::load(&mut process, name, source, may_run).await)
}
