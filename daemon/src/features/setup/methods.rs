//! Finds a provider, tries it, and writes it to the config.

use std::sync::Arc;

use anyhow::{anyhow, ensure};
use cxagent_core::session::{Error, Result};
use cxagent_os::Env;
use cxagent_protocol::{ApplySetup, ConfigReport, FindProviders, Offer, Offers, code};
use futures_util::future::join_all;

use super::ranking;
use super::sources::{SOURCES, Source};
use crate::daemon::Daemon;
use crate::features::doctor;
use crate::params::env_or_own;

pub async fn find_providers(daemon: Arc<Daemon>, request: FindProviders) -> Result<Offers> {
    let env = env_or_own(request.env)?;
    let outcomes = join_all(SOURCES.iter().map(|source| offer_of(&daemon, source, &env))).await;
    let mut found = Offers::default();
    for (source, outcome) in SOURCES.iter().zip(outcomes) {
        match outcome {
            Ok(offer) => found.offers.push(offer),
            Err(reason) => found.missing.push(format!("{}: {reason}", source.name)),
        }
    }
    Ok(found)
}

async fn offer_of(daemon: &Daemon, source: &Source, env: &Env) -> anyhow::Result<Offer> {
    let instance = source.addition("any", env)?.instance()?;
    let listed = daemon.core.providers.models(instance.clone(), env).await;
    let listed = listed.map_err(|error| anyhow!(error.cause))?;
    let models = ranking::best_first(listed, source.favourite);
    ensure!(!models.is_empty(), "{} has no model", source.base_url(env));
    Ok(Offer {
        name: source.name.into(),
        kind: instance.kind.to_string(),
        base_url: source.base_url(env),
        models,
    })
}

pub async fn apply_setup(daemon: Arc<Daemon>, request: ApplySetup) -> Result<ConfigReport> {
    let env = env_or_own(request.env)?;
    let path = daemon.core.paths.config_file();
    let Some(source) = SOURCES.iter().find(|source| source.name == request.offer) else {
        let asked = request.offer;
        let names = SOURCES.map(|source| source.name).join(", ");
        return Err(Error::not_found(format!("there is no offer {asked:?}; use one of {names}")));
    };
    // The error code tells a client that another model would fare no better.
    let unwritable = |error| Error::new(code::STORAGE, format!("{error:#}"));
    let mut addition = source.addition(&request.model, &env).map_err(Error::config)?;
    let instance = addition.instance().map_err(Error::config)?;
    addition.check(&path).map_err(unwritable)?;

    let model = daemon.core.providers.try_out(instance, &env).await.map_err(|error| {
        Error::config(format!("{} of {} doesn't work: {}", request.model, source.name, error.cause))
    })?;
    if let Some(slots) = source.slots(&model, &env) {
        addition.keys.insert("maxConcurrentAgents".into(), slots.into());
    }
    addition.write(&path).map_err(unwritable)?;

    let mut report = daemon.core.reload_config().report();
    if let Some(advice) = doctor::window_advice(&model) {
        report.warnings.push(advice);
    }
    Ok(report)
}
