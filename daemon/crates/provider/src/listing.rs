//! The models that an instance can be used with, and what is known of each.

use std::sync::Arc;

use cxagent_os::Env;
use cxagent_protocol::{Effort, ModelInfo, ModelPrices};
use futures_util::future::join;

use crate::catalogue;
use crate::config::{Origin, ProviderConfig, ReasoningSetting};
use crate::discover;
use crate::error::ProviderError;
use crate::facts::{ModelFacts, Told};
use crate::instance::Instance;
use crate::providers::Providers;
use crate::services::Service;

pub struct Listing {
    /// The instance's own model comes first, and then the best for an agent.
    pub models: Vec<ModelInfo>,
    /// Why the server's own list is missing.
    pub problem: Option<ProviderError>,
}

impl Providers {
    /// Asks the instance's server for its models. Without an answer, the catalogue's are listed.
    pub async fn list(&self, config: Arc<ProviderConfig>, env: &Env) -> Listing {
        let instance = match self.idle_instance(config.clone(), env) {
            Ok(Some(instance)) => instance,
            outcome => {
                let models = vec![describe(&config, ModelFacts::of_config(&config))];
                return Listing { models, problem: outcome.err() };
            }
        };
        let mut listed = Ok(Vec::new());
        if has_key_at_hand(&instance) {
            let query = instance.query_server();
            ((), listed) = join(query, discover::models(&instance.connection)).await;
        }
        let problem = listed.as_ref().err().cloned();
        let mut models = vec![describe(instance.config(), instance.facts())];
        models.extend(other_models(&instance, listed.unwrap_or_default()));
        Listing { models, problem }
    }

    /// What a request at this effort is sent as its reasoning, as far as is known by now.
    pub async fn reasoning_at(
        &self,
        config: Arc<ProviderConfig>,
        effort: Option<Effort>,
        env: &Env,
    ) -> Result<(Option<ReasoningSetting>, Vec<Effort>), ProviderError> {
        let mut facts = ModelFacts::UNKNOWN;
        if let Some(instance) = self.idle_instance(config.clone(), env)? {
            if has_key_at_hand(&instance) {
                instance.query_server().await;
            }
            facts = instance.facts();
        }
        let wanted = config.reasoning_at(effort);
        Ok((facts.thinking.fit(wanted.as_ref()), facts.thinking.choices()))
    }
}

/// A look at the models must not make a password manager ask.
fn has_key_at_hand(instance: &Instance) -> bool {
    !instance.connection.can_renew_key() || instance.connection.key().is_some()
}

fn other_models(instance: &Instance, mut listed: Vec<(String, Told)>) -> Vec<ModelInfo> {
    let config = instance.config();
    let host = instance.connection.target.address.host();
    let service = match config.origin {
        Origin::Service(name) => Service::named(name),
        _ => None,
    };
    let ranking_host = service.map_or(host, |service| service.host());
    if listed.is_empty() {
        let entries = catalogue::models_at(ranking_host).iter();
        listed.extend(entries.map(|entry| (entry.name.to_owned(), Told::default())));
    }
    catalogue::sort_best_first(&mut listed, ranking_host, |(name, _)| name);
    listed.retain(|(name, _)| *name != config.model);
    let is_self_run = !instance.facts().is_hosted;
    let describe_other = |(name, mut told): (String, Told)| {
        let other = config.with_model(&name);
        told.is_self_run |= is_self_run;
        describe(&other, instance.format().narrow(ModelFacts::gather(&other, host, told)))
    };
    listed.into_iter().map(describe_other).collect()
}

fn describe(config: &ProviderConfig, facts: ModelFacts) -> ModelInfo {
    ModelInfo {
        name: config.name.clone(),
        provider: config.instance_name().into(),
        model: config.model.clone(),
        window: facts.window,
        max_output_tokens: config.max_output_tokens.or(facts.max_output),
        pricing: facts.pricing.map(|pricing| ModelPrices {
            input: pricing.input,
            output: pricing.output,
            cached_input: pricing.cached_input,
            cache_write: pricing.cache_write,
            currency: pricing.currency.to_string(),
        }),
        efforts: facts
            .is_known
            .then(|| facts.thinking.choices().iter().map(Effort::to_string).collect()),
    }
}
