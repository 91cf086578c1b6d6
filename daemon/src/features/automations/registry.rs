//! Automations: Rhai scripts that react to a session's events, with no client attached.

use std::collections::HashMap;
use std::sync::{Arc, Once};

use cxagent_core::session::{Change, Inbox, Result};
use cxagent_protocol::ScriptKind;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::handle::AutomationHandle;
use super::header::Header;
use super::{handle, untrusted, watch};
use crate::daemon::Daemon;
use crate::features::scripts::Source;
use crate::features::scripts::rhai::Dialect;

pub const DIALECT: Dialect = Dialect {
    kind: ScriptKind::Automation,
    variables: &["event", "args", "state"],
    functions: &[
        ("disarm", 0),
        ("http", 1),
        ("log", 1),
        ("message", 1),
        ("message", 2),
        ("notify", 1),
        ("now", 0),
        ("secret", 1),
        ("skip", 1),
        ("start_workflow", 1),
        ("start_workflow", 2),
    ],
    extend: untrusted::register,
    own_to_json: untrusted::to_json,
    own_from_json: untrusted::from_json,
};

/// The sessions that have something armed. Until one has, no task runs.
pub struct Automations {
    posts: Mutex<HashMap<Arc<str>, Arc<AutomationHandle>>>,
    relay: Once,
}

impl Default for Automations {
    fn default() -> Self {
        Self { posts: Mutex::default(), relay: Once::new() }
    }
}

/// Gives the description, or else what is wrong.
pub async fn check(name: &str, source: &Source) -> Result<String, String> {
    Ok(Header::load(name, source).await?.0.description)
}

pub fn recover(daemon: &Arc<Daemon>) -> Result<()> {
    daemon.automations.start(daemon)
}

impl Automations {
    /// Takes up what was armed when the last daemon ended.
    pub fn start(&self, daemon: &Arc<Daemon>) -> Result<()> {
        for id in daemon.sessions.store().with_automation_state()? {
            let mut agenda = handle::stored(daemon, &id)?;
            for arming in agenda.armed.iter_mut() {
                arming.wake(Timestamp::now(), true);
            }
            self.open(daemon, AutomationHandle::new(id.into(), agenda));
        }
        Ok(())
    }

    pub fn all(&self) -> Vec<Arc<AutomationHandle>> {
        self.posts.lock().values().cloned().collect()
    }

    /// Gives the session's post, which is `post` if it has none.
    pub fn open(&self, daemon: &Arc<Daemon>, post: AutomationHandle) -> Arc<AutomationHandle> {
        self.relay.call_once(|| spawn(daemon, relay(daemon.clone(), daemon.sessions.subscribe())));
        let mut posts = self.posts.lock();
        let entry = posts.entry(post.session_id.clone()).or_insert_with(|| {
            let post = Arc::new(post);
            spawn(daemon, watch::watch(daemon.clone(), post.clone()));
            post
        });
        entry.clone()
    }

    /// Gives up a post at which nothing is armed.
    pub fn retire(&self, post: &Arc<AutomationHandle>) -> bool {
        let mut posts = self.posts.lock();
        // Any holder but the table and the watch may be about to arm.
        let is_over = Arc::strong_count(post) == 2 && post.agenda.lock().armed.is_empty();
        is_over && posts.remove(&post.session_id).is_some()
    }
}

/// A firing that a stop cuts short has committed nothing, so the next daemon runs it again.
fn spawn(daemon: &Daemon, work: impl Future<Output = ()> + Send + 'static) {
    daemon.background.spawn(daemon.stopping.clone().run_until_cancelled_owned(work));
}

async fn relay(daemon: Arc<Daemon>, inbox: Arc<Inbox>) {
    loop {
        let (Change::Updated(changed) | Change::Deleted(changed)) = inbox.next().await;
        if let Some(post) = daemon.automations.posts.lock().get(&changed) {
            post.news.notify_one();
        }
    }
}
