//! The configured providers, and the servers that they share.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_os::Env;
use cxagent_protocol::Endpoint;
use parking_lot::Mutex;

use crate::config::{Concurrency, ProviderConfig};
use crate::connection::{Connection, Target};
use crate::error::ProviderError;
use crate::instance::Instance;
use crate::message::Caller;
use crate::model::Model;
use crate::{connection, discover, http, local, slots};

/// Sessions can each bring a key of their own, so the oldest instances are forgotten.
const MAX_INSTANCES: usize = 64;

pub struct Providers {
    pub state_dir: PathBuf,
    pub clients: http::Clients,
    /// By origin.
    servers: Mutex<BTreeMap<String, Arc<Server>>>,
    pub instances: Mutex<VecDeque<Arc<Instance>>>,
}

/// What the instances on one scheme, host and port share.
pub struct Server {
    pub slots: slots::Slots,
    pub process: local::LocalServer,
}

impl Providers {
    pub fn new(state_dir: &Path) -> Self {
        Self {
            state_dir: state_dir.into(),
            clients: http::Clients::default(),
            servers: Mutex::default(),
            instances: Mutex::default(),
        }
    }

    /// Applies the limits at once, also to requests that already wait.
    pub fn configure(&self, providers: &BTreeMap<String, Arc<ProviderConfig>>) {
        let is_current = |instance: &ProviderConfig| {
            let Some(current) = providers.get(&instance.name) else { return false };
            // An instance in use has the variables in its model's name replaced.
            let model = if current.model.contains("${") { &current.model } else { &instance.model };
            **current == ProviderConfig { model: model.clone(), ..instance.clone() }
        };
        self.instances.lock().retain(|instance| is_current(instance.config()));
        // An address that needs a session's variables is added when that session uses it.
        let env = Env::of_daemon();
        let known: Vec<_> = (providers.values())
            .filter_map(|config| {
                let address =
                    connection::address(config, connection::format(config)?, &env).ok()?;
                Some(self.server(address.origin(), config))
            })
            .collect();
        self.servers.lock().retain(|_, server| {
            server.slots.retain_limits(is_current);
            Arc::strong_count(server) > 1
        });
        drop(known);
    }

    /// Makes an instance ready for a turn. After the first time this is normally instant.
    pub async fn model(
        &self,
        config: Arc<ProviderConfig>,
        env: &Env,
    ) -> Result<Model, ProviderError> {
        let Some(instance) = self.instance(&config, env).await? else {
            return Ok(Model::mock(config));
        };
        instance.learn().await;
        Ok(Model::served(instance, env.clone()))
    }

    /// The names of the models that a running server offers. It doesn't become an endpoint by this.
    pub async fn models(
        &self,
        config: Arc<ProviderConfig>,
        env: &Env,
    ) -> Result<Vec<String>, ProviderError> {
        let Some(format) = connection::format(&config) else { return Ok(Vec::new()) };
        let connection = Connection::new(Target::resolve(config, format, env)?, &self.clients)?;
        discover::models(&connection).await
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

    /// An instance with its key at hand and its server running, or nothing for the mock.
    pub async fn instance(
        &self,
        config: &Arc<ProviderConfig>,
        env: &Env,
    ) -> Result<Option<Arc<Instance>>, ProviderError> {
        let Some(format) = connection::format(config) else { return Ok(None) };
        let instance = self.instance_for(Target::resolve(config.clone(), format, env)?)?;
        instance.connection.ensure_key(env).await?;
        instance.ensure_server(env).await?;
        Ok(Some(instance))
    }

    fn instance_for(&self, target: Target) -> Result<Arc<Instance>, ProviderError> {
        let mut instances = self.instances.lock();
        if let Some(known) = instances.iter().find(|known| known.connection.target == target) {
            return Ok(known.clone());
        }
        let server = self.server(target.address.origin(), &target.config);
        let instance = Arc::new(Instance::new(Connection::new(target, &self.clients)?, server));
        instances.truncate(MAX_INSTANCES - 1);
        instances.push_front(instance.clone());
        Ok(instance)
    }

    /// The server at `origin`, with the limit of `config` added to it.
    pub fn server(&self, origin: String, config: &Arc<ProviderConfig>) -> Arc<Server> {
        let new = || {
            let process = local::LocalServer::new(&self.state_dir);
            Arc::new(Server { slots: slots::Slots::default(), process })
        };
        let server = self.servers.lock().entry(origin).or_insert_with(new).clone();
        if let Concurrency::Limit(limit @ 1..) = config.concurrency {
            server.slots.set_limit(config, limit);
        }
        server
    }
}
