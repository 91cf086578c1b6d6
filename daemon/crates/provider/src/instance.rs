//! An instance in use: its connection, its server, and what that server has told about itself.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cxagent_os::Env;
use parking_lot::Mutex;

use crate::codec::{Format, RESERVED_KEYS};
use crate::config::{Concurrency, ProviderConfig};
use crate::connection::Connection;
use crate::discover;
use crate::discover::Facts;
use crate::error::ProviderError;
use crate::providers::Server;

/// A server can be restarted with other settings, so what it said is checked now and then.
const FACTS_LIFETIME: Duration = Duration::from_secs(60);

pub struct Instance {
    pub connection: Connection,
    pub server: Arc<Server>,
    /// Names the format, host and model, between which reasoning is never passed. It is stored.
    pub producer: String,
    /// Set once the server has refused an image, which would otherwise fail every later request.
    pub rejects_images: AtomicBool,
    facts: Mutex<Facts>,
    /// When the server was last asked, unless there is reason to doubt its answer.
    learned_at: Mutex<Option<Instant>>,
    asking: tokio::sync::Mutex<()>,
}

impl Instance {
    pub fn new(connection: Connection, server: Arc<Server>) -> Self {
        let target = &connection.target;
        let route = target.format.path();
        let host = target.address.host();
        let producer = format!("{host}/{route} {}", target.config.model);
        let (rejects_images, facts, learned_at, asking) = Default::default();
        Self { connection, server, producer, rejects_images, facts, learned_at, asking }
    }

    pub fn config(&self) -> &Arc<ProviderConfig> {
        &self.connection.target.config
    }

    /// Starts the server if the instance has a `command` and nothing answers.
    pub async fn ensure_server(&self, env: &Env) -> Result<(), ProviderError> {
        if self.server.process.ensure(&self.connection, env).await? {
            self.doubt_facts();
        }
        Ok(())
    }

    /// Brings the facts up to date. It waits for that only if a turn can't start without them.
    pub async fn learn(self: &Arc<Self>) {
        let target = &self.connection.target;
        let may_be_ollama = target.format != Format::Ollama && !target.address.is_hosted();
        let are_needed = may_be_ollama
            || self.configured_window().is_none()
            || self.config().concurrency == Concurrency::Auto;
        if are_needed && self.learned_at.lock().is_none() {
            self.ask().await;
        } else if !self.has_fresh_facts() {
            let instance = self.clone();
            tokio::spawn(async move { instance.ask().await });
        }
    }

    /// Asks the server about itself, unless its last answer is fresh.
    pub async fn ask(&self) {
        let _asking = self.asking.lock().await;
        if self.has_fresh_facts() {
            return;
        }
        if let Some(facts) = discover::facts(&self.connection).await {
            let mut known = self.facts.lock();
            // A busy server may not answer in time, and has not changed for that.
            if facts != Facts::default() {
                *known = facts;
            }
            *self.learned_at.lock() = Some(Instant::now());
        }
        if self.config().concurrency == Concurrency::Auto {
            self.server.slots.set_limit(self.config(), self.slots().unwrap_or(1));
        }
    }

    pub fn doubt_facts(&self) {
        *self.learned_at.lock() = None;
        self.rejects_images.store(false, Relaxed);
    }

    fn has_fresh_facts(&self) -> bool {
        // A hosted model keeps its window, and the list that tells it can be megabytes long.
        let is_settled =
            self.connection.target.address.is_hosted() && self.facts.lock().window.is_some();
        is_settled || self.learned_at.lock().is_some_and(|time| time.elapsed() < FACTS_LIFETIME)
    }

    /// The format of requests. Ollama always gets its own, since its other APIs drop the start of a
    /// long conversation without a word, and can't be told not to.
    pub fn format(&self) -> Format {
        if self.facts.lock().is_ollama { Format::Ollama } else { self.connection.target.format }
    }

    /// The window that a request really gets.
    pub fn window(&self) -> Option<u64> {
        let facts = *self.facts.lock();
        self.configured_window().or(facts.window_to_ask_for).into_iter().chain(facts.window).min()
    }

    fn configured_window(&self) -> Option<u64> {
        let config = self.config();
        let is_ollama = self.format() == Format::Ollama;
        let options = config.extra_body.get("options").filter(|_| is_ollama);
        options.and_then(|options| options["num_ctx"].as_u64()).or(config.context_window)
    }

    pub fn slots(&self) -> Option<u32> {
        self.facts.lock().slots
    }

    pub fn warnings(&self) -> Vec<String> {
        let config = self.config();
        let facts = *self.facts.lock();
        let key = |name: &str| format!("providers.{}.{name}", config.name);
        let mut warnings = Vec::new();
        if let Some((configured, real)) = self.configured_window().zip(facts.window)
            && configured > real
        {
            warnings.push(format!(
                "{} is {configured}, but the server gives a request only {real} tokens, so that is used.",
                key("contextWindow")
            ));
        }
        let has_answered = self.learned_at.lock().is_some();
        if config.concurrency == Concurrency::Auto && facts.slots.is_none() && has_answered {
            warnings.push(format!(
                "{} is \"auto\", but the server doesn't tell its slot count, so 1 is used. Set a number.",
                key("maxConcurrentAgents")
            ));
        }
        if facts.calls_tools == Some(false) {
            warnings.push(format!(
                "The server says that {} can't call tools, so it may only talk. Change {}.",
                config.model,
                key("model")
            ));
        }
        let reserved = RESERVED_KEYS.iter().filter(|name| config.extra_body.contains_key(**name));
        warnings.extend(reserved.map(|name| {
            format!("{}.{name} is ignored, because it holds the conversation.", key("extraBody"))
        }));
        warnings
    }
}
