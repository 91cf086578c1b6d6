//! Automations: Rhai scripts that react to a session's events, with no client attached.

mod agenda;
mod alarm;
mod body;
mod event;
mod fire;
mod header;
mod http;
mod message;
mod methods;
mod post;
mod rate;
#[cfg(test)]
mod tests;
mod tool;
mod trigger;
mod untrusted;
mod watch;
mod words;

use std::collections::HashMap;
use std::sync::{Arc, Once};

use cxagent_protocol::ScriptKind;
use jiff::Timestamp;
use parking_lot::Mutex;

use self::header::Header;
pub use self::methods::{arm, disarm, history, list, validate};
use self::post::Post;
pub use self::tool::AutomationTool;
pub use self::words::{armed_text, history_text, validation_text};
use super::Scripts;
use super::rhai::Dialect;
use super::source::Source;
use crate::service::{Result, Service};
use crate::session::{Change, Inbox};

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
    posts: Mutex<HashMap<Arc<str>, Arc<Post>>>,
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

impl Automations {
    /// Takes up what was armed when the last daemon ended.
    pub fn start(&self, service: &Arc<Service>) -> Result<()> {
        for id in service.sessions.store().with_agenda()? {
            let mut agenda = post::stored(service, &id)?;
            agenda.armed.iter_mut().for_each(|arming| arming.wake(Timestamp::now(), true));
            self.open(service, Post::new(id.into(), agenda));
        }
        Ok(())
    }

    fn all(&self) -> Vec<Arc<Post>> {
        self.posts.lock().values().cloned().collect()
    }

    /// Gives the session's post, which is `post` if it has none.
    fn open(&self, service: &Arc<Service>, post: Post) -> Arc<Post> {
        self.relay
            .call_once(|| spawn(service, relay(service.clone(), service.sessions.subscribe())));
        let mut posts = self.posts.lock();
        let entry = posts.entry(post.session_id.clone()).or_insert_with(|| {
            let post = Arc::new(post);
            spawn(service, watch::watch(service.clone(), post.clone()));
            post
        });
        entry.clone()
    }

    /// Gives up a post at which nothing is armed.
    fn retire(&self, post: &Arc<Post>) -> bool {
        let mut posts = self.posts.lock();
        // Any holder but the table and the watch may be about to arm.
        let is_over = Arc::strong_count(post) == 2 && post.agenda.lock().armed.is_empty();
        is_over && posts.remove(&post.session_id).is_some()
    }
}

/// A firing that a stop cuts short has committed nothing, so the next daemon runs it again.
fn spawn(service: &Service, work: impl Future<Output = ()> + Send + 'static) {
    service.background.spawn(service.stopping.clone().run_until_cancelled_owned(work));
}

async fn relay(service: Arc<Service>, inbox: Arc<Inbox>) {
    loop {
        let (Change::Updated(changed) | Change::Deleted(changed)) = inbox.next().await;
        if let Some(post) = Scripts::of(&service).automations.posts.lock().get(&changed) {
            post.news.notify_one();
        }
    }
}
