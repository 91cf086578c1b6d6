//! An instance in use: its connection, its server, and what that server has told about itself.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cxagent_os::Env;
use parking_lot::Mutex;

use crate::codec::Format;
use crate::config::{Concurrency, ProviderConfig};
use crate::connection::Connection;
use crate::discover::{self, ServerInfo};
use crate::error::ProviderError;
use crate::facts::{ModelFacts, Told};
use crate::lessons::{self, Lesson, Lessons};
use crate::server::Server;
use crate::wire::encoding::RESERVED_KEYS;

/// A server can be restarted with other settings, so what it said is checked now and then.
const SERVER_INFO_LIFETIME: Duration = Duration::from_secs(60);

pub struct Instance {
    pub connection: Connection,
    pub server: Arc<Server>,
    /// Names the host, format and model. Reasoning is stored with this, and goes to no other.
    pub producer: String,
    /// This is set once the server has refused an image, which would fail every later request.
    pub rejects_images: AtomicBool,
    pub lessons: Lessons,
    info: Mutex<ServerInfo>,
    /// The last facts that were gathered, and from what. Gathering searches the whole catalogue.
    gathered: Mutex<Option<(Told, ModelFacts)>>,
    /// When the server last answered, unless there is reason to doubt that answer.
    queried_at: Mutex<Option<Instant>>,
    /// This is held during a query, so that several turns share one.
    query_lock: tokio::sync::Mutex<()>,
}

impl Instance {
    pub fn new(connection: Connection, server: Arc<Server>) -> Self {
        let target = &connection.target;
        let route = target.format.wire().route();
        let producer = format!("{}/{route} {}", target.address.host(), target.config.model);
        let subject = format!("{} {producer}", target.address.origin());
        Self {
            lessons: Lessons::load(&server.state_dir, &subject),
            connection,
            server,
            producer,
            rejects_images: AtomicBool::new(false),
            info: Mutex::default(),
            gathered: Mutex::default(),
            queried_at: Mutex::default(),
            query_lock: Default::default(),
        }
    }

    pub fn config(&self) -> &Arc<ProviderConfig> {
        &self.connection.target.config
    }

    /// Starts the server if the instance has a `command` and nothing answers.
    pub async fn ensure_server(&self, env: &Env) -> Result<(), ProviderError> {
        let was_started = self.server.process.ensure(&self.connection, env).await?;
        if was_started {
            self.invalidate_server_info();
        }
        Ok(())
    }

    /// Queries the server if that is due. It waits only if a turn can't start without the answer.
    pub async fn refresh_server_info(self: &Arc<Self>) {
        let target = &self.connection.target;
        let may_be_ollama = target.format != Format::Ollama && !target.profile.is_hosted;
        let is_needed = may_be_ollama
            || self.configured_window().is_none()
            || self.config().concurrency == Concurrency::Auto;
        if is_needed && self.queried_at.lock().is_none() {
            self.query_server().await;
        } else if !self.has_fresh_info() {
            let instance = self.clone();
            tokio::spawn(async move { instance.query_server().await });
        }
    }

    /// Asks the server about itself, unless its last answer is fresh.
    pub async fn query_server(&self) {
        let _guard = self.query_lock.lock().await;
        if self.has_fresh_info() {
            return;
        }
        if let Ok(info) = discover::server_info(&self.connection).await {
            // A busy server may not answer in time, which doesn't mean that it has changed.
            if info != ServerInfo::default() {
                *self.info.lock() = info;
            }
            *self.queried_at.lock() = Some(Instant::now());
        }
        if self.config().concurrency == Concurrency::Auto {
            self.server.slots.set_limit(self.config(), self.slots().unwrap_or(1));
        }
    }

    /// Has the server queried again, because it may have been restarted with another model.
    pub fn invalidate_server_info(&self) {
        *self.queried_at.lock() = None;
        self.rejects_images.store(false, Relaxed);
    }

    fn has_fresh_info(&self) -> bool {
        // A hosted model keeps its window, and the list that tells it can be megabytes long.
        if self.connection.target.profile.is_hosted && self.info.lock().model.window.is_some() {
            return true;
        }
        self.queried_at.lock().is_some_and(|time| time.elapsed() < SERVER_INFO_LIFETIME)
    }

    /// The format of requests. Ollama always gets its own, since its other APIs drop the start of a
    /// long conversation without a word, and can't be told not to.
    pub fn format(&self) -> Format {
        if self.info.lock().is_ollama { Format::Ollama } else { self.connection.target.format }
    }

    /// The window that a request really gets.
    pub fn window(&self) -> Option<u64> {
        self.facts().window
    }

    /// All that is known of the model by now.
    pub fn facts(&self) -> ModelFacts {
        let info = *self.info.lock();
        let mut told = info.model;
        told.is_self_run |= self.format() == Format::Ollama;
        let mut facts = self.gather(told);
        let wanted = self.configured_window().or(info.window_to_ask_for);
        let learnt = self.lessons.window().filter(|_| facts.is_hosted);
        let windows = [wanted, told.window, learnt];
        facts.window = windows.into_iter().flatten().min().or(facts.window);
        lessons::apply(&self.lessons.all(), &mut facts);
        self.format().narrow(facts)
    }

    fn gather(&self, told: Told) -> ModelFacts {
        let mut gathered = self.gathered.lock();
        if let Some((earlier, facts)) = *gathered
            && earlier == told
        {
            return facts;
        }
        let facts = ModelFacts::gather(self.config(), self.connection.target.address.host(), told);
        *gathered = Some((told, facts));
        facts
    }

    fn configured_window(&self) -> Option<u64> {
        let config = self.config();
        if self.format() == Format::Ollama
            && let Some(options) = config.extra_body.get("options")
            && let Some(window) = options["num_ctx"].as_u64()
        {
            return Some(window);
        }
        config.context_window
    }

    pub fn slots(&self) -> Option<u32> {
        self.info.lock().slots
    }

    pub fn warnings(&self) -> Vec<String> {
        let config = self.config();
        let info = *self.info.lock();
        let mut warnings = Vec::new();
        if let Some(configured) = self.configured_window()
            && let Some(real) = self.window()
            && configured > real
        {
            warnings.push(format!(
                "{} is {configured}, but the server gives a request only {real} tokens, so that is used.",
                config.key_path("contextWindow")
            ));
        }
        let has_answered = self.queried_at.lock().is_some();
        if config.concurrency == Concurrency::Auto && info.slots.is_none() && has_answered {
            warnings.push(format!(
                "{} is \"auto\", but the server doesn't tell its slot count, so 1 is used. Set a number.",
                config.key_path("maxConcurrentAgents")
            ));
        }
        if info.calls_tools == Some(false) {
            warnings.push(format!(
                "The server says that {} can't call tools, so it may only talk. Change {}.",
                config.model,
                config.key_path("model")
            ));
        }
        if config.reasoning.is_some() && self.lessons.all().contains(&Lesson::NoReasoning) {
            let key = config.key_path("reasoning");
            warnings.push(format!("{key} is ignored, because the server refuses it."));
        }
        for key in RESERVED_KEYS {
            if config.extra_body.contains_key(key) {
                warnings.push(format!(
                    "{}.{key} is ignored, because it holds the conversation.",
                    config.key_path("extraBody")
                ));
            }
        }
        warnings
    }
}
