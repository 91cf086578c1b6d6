//! The configured providers, and the servers that they share.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_os::Env;
use cxagent_protocol::Endpoint;
use parking_lot::Mutex;

use crate::codec::Format;
use crate::config::{Concurrency, Origin, ProviderConfig};
use crate::connection::{Connection, Target, resolve_address};
use crate::credentials::chatgpt::ChatGpt;
use crate::discover;
use crate::error::{Failure, ProviderError};
use crate::http::Clients;
use crate::instance::Instance;
use crate::message::Caller;
use crate::mock::Mock;
use crate::model::Model;
use crate::profile::ModelProfile;
use crate::server::Server;
use crate::services;

/// Sessions can each bring a key of their own, so the oldest instances are forgotten.
const MAX_INSTANCES: usize = 64;

pub struct Providers {
    pub clients: Clients,
    pub chatgpt: ChatGpt,
    state_dir: PathBuf,
    /// The servers, by their origin.
    servers: Mutex<BTreeMap<String, Arc<Server>>>,
    /// The instances in use, the newest first.
    instances: Mutex<VecDeque<Arc<Instance>>>,
}

impl Providers {
    pub fn new(state_dir: &Path) -> Self {
        Self {
            state_dir: state_dir.into(),
            clients: Clients::default(),
            chatgpt: ChatGpt::new(state_dir),
            servers: Mutex::default(),
            instances: Mutex::default(),
        }
    }

    /// Adopts a new config. Its limits apply at once, also to requests that already wait.
    pub fn configure(&self, providers: &BTreeMap<String, Arc<ProviderConfig>>) {
        let is_current = |instance: &ProviderConfig| {
            let Some(current) = providers.get(instance.instance_name()) else { return false };
            if instance.origin != Origin::Config {
                return current.with_model(&instance.model) == *instance;
            }
            // An instance in use has the variables in its model's name replaced.
            let model = if current.model.contains("${") { &current.model } else { &instance.model };
            **current == ProviderConfig { model: model.clone(), ..instance.clone() }
        };
        self.instances.lock().retain(|instance| is_current(instance.config()));
        // An address that needs a session's variables is added when that session uses it.
        let env = Env::of_daemon();
        let mut configured_servers = Vec::new();
        for config in providers.values() {
            if let Some(format) = Format::of_kind(config.kind)
                && let Ok(address) = resolve_address(config, format, &env)
            {
                configured_servers.push(self.server(address.origin(), config));
            }
        }
        // A server stays while the list above, an instance or a running turn refers to it.
        self.servers.lock().retain(|_, server| {
            server.slots.retain_limits(is_current);
            Arc::strong_count(server) > 1
        });
    }

    /// Makes an instance ready for a turn. After the first time this is normally instant.
    pub async fn model(
        &self,
        config: Arc<ProviderConfig>,
        env: &Env,
    ) -> Result<Model, ProviderError> {
        let Some(instance) = self.idle_instance(config.clone(), env)? else {
            return Ok(Model::in_process(config, Arc::new(Mock)));
        };
        // A failure that may pass is left to the request, which tries again and can wait.
        if let Err(error) = instance.connection.ensure_key(None, env).await
            && error.kind != Failure::Transient
        {
            return Err(error);
        }
        instance.ensure_server(env).await?;
        instance.refresh_server_info().await;
        Ok(Model::over_http(instance, env.clone()))
    }

    /// The names of the models that a running server offers. It doesn't become an endpoint by this.
    pub async fn models(
        &self,
        config: Arc<ProviderConfig>,
        env: &Env,
    ) -> Result<Vec<String>, ProviderError> {
        let Some(format) = Format::of_kind(config.kind) else { return Ok(Vec::new()) };
        let connection = self.connect(Target::resolve(config, format, env)?)?;
        let models = discover::models(&connection).await?;
        Ok(models.into_iter().map(|(name, _)| name).collect())
    }

    /// Where an instance's requests would go with this environment, if they can be made at all.
    pub fn address(&self, config: Arc<ProviderConfig>, env: &Env) -> Option<String> {
        let instance = self.idle_instance(config, env).ok()??;
        Some(instance.connection.target.address.api("").to_string())
    }

    /// The profile that an instance will have. What is wrong with it is reported when it is used.
    pub fn profile_of(config: Arc<ProviderConfig>, env: &Env) -> Option<ModelProfile> {
        let config = services::completed(config, env).ok()?;
        let format = Format::of_kind(config.kind)?;
        Some(Target::resolve(config, format, env).ok()?.profile)
    }

    pub fn endpoints(&self) -> Vec<Endpoint> {
        self.servers.lock().iter().map(|(origin, server)| server.slots.status(origin)).collect()
    }

    /// Gives up a slot that lingers for this caller, who won't be back soon.
    pub fn release(&self, caller: &Caller) {
        for server in self.servers.lock().values() {
            server.slots.release(caller);
        }
    }

    /// Stops the servers that the daemon started.
    pub async fn shutdown(&self) {
        let servers: Vec<_> = self.servers.lock().values().cloned().collect();
        futures_util::future::join_all(servers.iter().map(|server| server.process.stop())).await;
    }

    pub(crate) fn instances(&self) -> Vec<Arc<Instance>> {
        self.instances.lock().iter().cloned().collect()
    }

    /// The instance, without a key's command being run or a server started. The mock has none.
    pub(crate) fn idle_instance(
        &self,
        config: Arc<ProviderConfig>,
        env: &Env,
    ) -> Result<Option<Arc<Instance>>, ProviderError> {
        let config = services::completed(config, env)?;
        let Some(format) = Format::of_kind(config.kind) else { return Ok(None) };
        self.instance_for(Target::resolve(config, format, env)?).map(Some)
    }

    fn connect(&self, target: Target) -> Result<Connection, ProviderError> {
        Connection::new(target, &self.clients, &self.chatgpt)
    }

    fn instance_for(&self, target: Target) -> Result<Arc<Instance>, ProviderError> {
        let mut instances = self.instances.lock();
        if let Some(known) = instances.iter().find(|known| known.connection.target == target) {
            return Ok(known.clone());
        }
        let server = self.server(target.address.origin(), &target.config);
        let instance = Arc::new(Instance::new(self.connect(target)?, server));
        instances.truncate(MAX_INSTANCES - 1);
        instances.push_front(instance.clone());
        Ok(instance)
    }

    /// The server at `origin`, with the limit of `config` added to it.
    fn server(&self, origin: String, config: &Arc<ProviderConfig>) -> Arc<Server> {
        let new_server = || Arc::new(Server::new(&self.state_dir, &origin));
        let server = self.servers.lock().entry(origin.clone()).or_insert_with(new_server).clone();
        if let Concurrency::Limit(limit @ 1..) = config.concurrency {
            server.slots.set_limit(config, limit);
        }
        server
    }
}
