//! `model/list`.

use std::sync::Arc;

use cxagent_core::session::{Error, Result};
use cxagent_os::Env;
use cxagent_protocol::{ListModels, Models};
use futures_util::future::join_all;

use crate::daemon::Daemon;
use crate::params::env_or_own;

pub async fn list(daemon: Arc<Daemon>, request: ListModels) -> Result<Models> {
    list_in(&daemon, request.provider.as_deref(), &env_or_own(request.env)?).await
}

/// Lists the models of one instance or of all, as a turn with this environment would find them.
pub async fn list_in(daemon: &Daemon, provider: Option<&str>, env: &Env) -> Result<Models> {
    let snapshot = daemon.core.config();
    let instances = match provider {
        Some(name) => vec![snapshot.provider_by_prefix(name).map_err(Error::config)?],
        None => snapshot.instances(env),
    };
    let default = snapshot.default_provider(env).map(|instance| instance.name.clone());
    let mut listed = Models { default, ..Models::default() };
    if instances.is_empty()
        && let Err(advice) = snapshot.provider(None)
    {
        listed.warnings.push(advice.to_string());
    }
    let listings = instances.into_iter().map(|config| daemon.core.providers.list(config, env));
    for listing in join_all(listings).await {
        listed.models.extend(listing.models);
        if let Some(problem) = listing.problem {
            listed.warnings.push(problem.message);
        }
    }
    Ok(listed)
}
