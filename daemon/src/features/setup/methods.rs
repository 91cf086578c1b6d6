//! Finds a provider, tries it, and writes it to the config. Also imports other agents' settings.

use std::sync::Arc;

use anyhow::{anyhow, ensure};
use cxagent_core::config::import;
use cxagent_core::session::{Error, Result};
use cxagent_os::Env;
use cxagent_protocol::{
    ApplySetup, ConfigImport, ConfigReport, FindProviders, ImportConfig, Offer, Offers, code,
};
use futures_util::future::join_all;
use tokio::task::block_in_place;

use super::sources::Source;
use crate::daemon::Daemon;
use crate::features::doctor;
use crate::params::env_or_own;

pub async fn find_providers(daemon: Arc<Daemon>, request: FindProviders) -> Result<Offers> {
    let env = env_or_own(request.env)?;
    let sources: Vec<_> = Source::all().collect();
    let outcomes = join_all(sources.iter().map(|source| offer_of(&daemon, source, &env))).await;
    let mut found = Offers::default();
    for (source, outcome) in sources.iter().zip(outcomes) {
        match outcome {
            Ok(offer) => found.offers.push(offer),
            Err(reason) => found.missing.push(format!("{}: {reason}", source.name())),
        }
    }
    Ok(found)
}

async fn offer_of(daemon: &Daemon, source: &Source, env: &Env) -> anyhow::Result<Offer> {
    let instance = source.addition("any", env)?.instance()?;
    let listed = daemon.core.providers.models(instance.clone(), env).await;
    let mut models = listed.map_err(|error| anyhow!(error.cause))?;
    source.sort_best_first(&mut models);
    let base_url = instance.base_url.clone().map(|url| url.0).unwrap_or_default();
    ensure!(!models.is_empty(), "{base_url} has no model");
    Ok(Offer { name: source.name().into(), kind: instance.kind.to_string(), base_url, models })
}

pub async fn apply_setup(daemon: Arc<Daemon>, request: ApplySetup) -> Result<ConfigReport> {
    let env = env_or_own(request.env)?;
    let path = daemon.core.paths.config_file();
    let Some(source) = Source::all().find(|source| source.name() == request.offer) else {
        let asked = request.offer;
        let names = Source::all().map(|source| source.name()).collect::<Vec<_>>().join(", ");
        return Err(Error::not_found(format!("there is no offer {asked:?}; use one of {names}")));
    };
    // The error code tells a client that another model would fare no better.
    let unwritable = |error| Error::new(code::STORAGE, format!("{error:#}"));
    let mut addition = source.addition(&request.model, &env).map_err(Error::config)?;
    let instance = addition.instance().map_err(Error::config)?;
    addition.check(&path).map_err(unwritable)?;

    let model = daemon.core.providers.try_out(instance, &env).await.map_err(|error| {
        Error::config(format!(
            "{} of {} doesn't work: {}",
            request.model,
            source.name(),
            error.cause
        ))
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

pub async fn import_config(daemon: Arc<Daemon>, request: ImportConfig) -> Result<ConfigImport> {
    let env = env_or_own(request.env)?;
    let paths = &daemon.core.paths;
    let files = block_in_place(|| import(paths, &env, request.dry_run == Some(true)));
    let files = files.map_err(|error| Error::config(format!("{error:#}")))?;
    Ok(ConfigImport { path: paths.config_file(), files })
}
