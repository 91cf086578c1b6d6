//! A model that is ready to answer requests.

use std::sync::Arc;

use cxagent_os::Env;

use crate::config::ProviderConfig;
use crate::error::ProviderError;
use crate::facts::ModelFacts;
use crate::http_model::HttpModel;
use crate::instance::Instance;
use crate::message::{Caller, OnProgress, Reply, Request};
use crate::pricing::Pricing;
use crate::profile::ModelProfile;
use crate::responder::Responder;

#[derive(Clone)]
pub struct Model {
    config: Arc<ProviderConfig>,
    profile: ModelProfile,
    backend: Backend,
}

#[derive(Clone)]
enum Backend {
    Http(HttpModel),
    InProcess(Arc<dyn Responder>),
}

impl Model {
    pub fn in_process(config: Arc<ProviderConfig>, responder: Arc<dyn Responder>) -> Self {
        let profile = ModelProfile::choose("", &config.model);
        Self { config, profile, backend: Backend::InProcess(responder) }
    }

    pub(crate) fn over_http(instance: Arc<Instance>, env: Env) -> Self {
        Self {
            config: instance.config().clone(),
            profile: instance.connection.target.profile,
            backend: Backend::Http(HttpModel { instance, env }),
        }
    }

    /// Waits for a slot, sends the request, and retries it where that can help. Dropping the
    /// future closes the stream and frees the slot.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        caller: &Caller,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ProviderError> {
        let result = match &self.backend {
            Backend::Http(model) => model.complete(request, caller, on_progress).await,
            Backend::InProcess(responder) => responder.respond(request, on_progress).await,
        };
        match &result {
            Ok(reply) => {
                tracing::debug!(stop = ?reply.stop, calls = reply.calls.len(), "request answered");
            }
            Err(error) => tracing::warn!("request failed: {}", error.log_summary()),
        }
        result
    }

    pub fn config(&self) -> &ProviderConfig {
        &self.config
    }

    pub fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    /// The tokens that a request really gets, if that is known.
    pub fn window(&self) -> Option<u64> {
        self.facts().window
    }

    /// The most tokens that a reply can have, if that is known.
    pub fn output_limit(&self) -> Option<u64> {
        self.config.max_output_tokens.or(self.facts().max_output)
    }

    /// The prices from the config, or else the server's, or else the catalogue's.
    pub fn pricing(&self) -> Option<Pricing> {
        self.facts().pricing
    }

    /// Whether the model has a server that was not found to run it itself.
    pub fn is_hosted(&self) -> bool {
        self.facts().is_hosted
    }

    /// How many requests the server takes at once, if it says.
    pub fn slots(&self) -> Option<u32> {
        self.instance()?.slots()
    }

    /// Warnings about the instance's config. With a configured window the server is asked in the
    /// background, so more may come later.
    pub fn warnings(&self) -> Vec<String> {
        self.instance().map(Instance::warnings).unwrap_or_default()
    }

    /// Waits until the window, the slots and the warnings are final.
    pub async fn discovered(&self) {
        if let Some(instance) = self.instance() {
            instance.query_server().await;
        }
    }

    fn facts(&self) -> ModelFacts {
        self.instance().map_or_else(|| ModelFacts::of_config(&self.config), Instance::facts)
    }

    fn instance(&self) -> Option<&Instance> {
        match &self.backend {
            Backend::Http(model) => Some(&model.instance),
            Backend::InProcess(_) => None,
        }
    }
}
