//! Lua plugins. Each session has instances of its own, so a plugin that fails in one session
//! costs the others nothing. The disk is read at the start of every turn.

mod command;
mod equipment;
mod instance;
mod lua;
mod methods;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cxagent_protocol::{ScriptKind, ScriptPlace};
use parking_lot::Mutex;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub use self::command::{Command, cancel_commands, commands};
use self::instance::Instance;
use self::lua::Manifest;
pub use self::lua::{RUN_LUA, run_lua};
pub use self::methods::{check, list, reload};
use super::process::Process;
use super::source::Source;
use super::{Catalog, Script};
use crate::agent::{Equipment, Host, Scope};

/// After this long without use, a session's instances end.
const KEPT_FOR: Duration = Duration::from_mins(10);
const MAX_REMEMBERED: usize = 256;

#[derive(Default)]
pub struct Plugins {
    /// By name and digest, so that a session needs no process until a handler runs.
    manifests: Mutex<HashMap<(String, String), Loaded>>,
    sessions: Arc<Mutex<HashMap<Arc<str>, InSession>>>,
}

type Loaded = Result<Arc<Manifest>, String>;

#[derive(Default)]
struct InSession {
    instances: Vec<Arc<Instance>>,
    /// Ends the commands that are running.
    stop: CancellationToken,
    expiry: Option<AbortOnDropHandle<()>>,
}

impl Plugins {
    pub async fn equip(&self, scope: &Arc<Scope>, equipment: &mut Equipment) {
        for plugin in self.of_session(scope, &mut equipment.warnings).await {
            equipment::add(plugin, scope, equipment);
        }
    }

    pub fn release(&self, session_id: &str) {
        if let Some(session) = self.sessions.lock().remove(session_id) {
            session.stop.cancel();
        }
    }

    /// A running turn keeps the instances that it has.
    fn forget_all(&self) {
        self.manifests.lock().clear();
        self.sessions.lock().values_mut().for_each(|session| session.instances.clear());
    }

    /// An instance goes on, with its variables, for as long as its files stay the same.
    async fn of_session(&self, scope: &Scope, warnings: &mut Vec<String>) -> Vec<Arc<Instance>> {
        let session = &scope.root().session;
        let mut instances = self.load_all(&scope.host, Some(&session.cwd), warnings).await;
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

    /// Without a folder, only the personal ones.
    async fn load_all(
        &self,
        host: &Host,
        cwd: Option<&Path>,
        warnings: &mut Vec<String>,
    ) -> Vec<Arc<Instance>> {
        let scripts = block_in_place(|| scripts(host, cwd, warnings));
        let mut instances = Vec::new();
        for script in scripts {
            match self.load(&script).await {
                Ok(instance) => instances.push(instance.into()),
                Err(why) => warnings.push(format!("Plugin {} is not loaded: {why}", script.name)),
            }
        }
        instances
    }

    async fn load(&self, script: &Script) -> Result<Instance, String> {
        let source = script.runnable().map_err(|error| error.message)?;
        let key = (script.name.clone(), source.digest());
        let known = self.manifests.lock().get(&key).cloned();
        let manifest = match known {
            Some(known) => known,
            None => {
                let loaded = inspect(&script.name, source, true).await?.map(Arc::new);
                let mut manifests = self.manifests.lock();
                if manifests.len() >= MAX_REMEMBERED {
                    manifests.clear();
                }
                manifests.entry(key).or_insert(loaded).clone()
            }
        };
        Ok(Instance::new(script.name.clone(), script.path.clone(), source.clone(), manifest?))
    }
}

/// A repository must not switch off the user's own guard, by taking its name or by a folder that
/// can't be read. So a personal plugin runs until one that hides it is approved.
fn scripts(host: &Host, cwd: Option<&Path>, warnings: &mut Vec<String>) -> Vec<Script> {
    let mut read = |place| {
        let catalog = Catalog::of(host, ScriptKind::Plugin, cwd.unwrap_or("/".as_ref()));
        catalog.and_then(|catalog| catalog.within(&[place])).unwrap_or_else(|error| {
            warnings.push(format!("No {place} plugin is loaded: {error}."));
            Vec::new()
        })
    };
    let mut scripts = read(ScriptPlace::Personal);
    for script in cwd.map(|_| read(ScriptPlace::Project)).unwrap_or_default() {
        scripts.retain(|personal| !script.is_approved || personal.name != script.name);
        scripts.push(script);
    }
    scripts.sort_by(|left, right| left.name.cmp(&right.name));
    scripts
}

/// Loads a plugin in a process that ends at once. The outer error is not the plugin's fault.
async fn inspect(
    name: &str,
    source: &Source,
    may_run: bool,
) -> Result<Result<Manifest, String>, String> {
    let mut process = Process::start(RUN_LUA)?;
    Ok(instance::load(&mut process, name, source, may_run).await)
}
