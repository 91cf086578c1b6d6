//! The methods `account/*`.

use std::sync::Arc;

use anyhow::Context;
use cxagent_core::agent::Core;
use cxagent_core::config::Addition;
use cxagent_core::session::{Error, Result};
use cxagent_protocol::{Done, LogOut, LoggedOut, StartLogin, StartedLogin, WaitForLogin, code};
use cxagent_provider::{AuthSetting, ChatGpt, Network, PendingLogin, Service};
use reqwest::Url;

use super::callback::{Callback, parameter};
use super::pending::Login;
use crate::daemon::Daemon;
use crate::params::env_or_own;

const USUAL_PORT: u16 = 1455;
const CALLBACK_PATH: &str = "/auth/callback";

pub async fn start_login(daemon: Arc<Daemon>, request: StartLogin) -> Result<StartedLogin> {
    check_service(&request.service)?;
    let network = Network::of(&env_or_own(request.env)?);
    let earlier = daemon.login.lock().take();
    if let Some(earlier) = earlier {
        earlier.give_way().await;
    }
    // Other agents use the same port, and OpenAI takes any.
    let callback = match Callback::listen(USUAL_PORT, CALLBACK_PATH).await {
        Ok(callback) => callback,
        Err(_) => Callback::listen(0, CALLBACK_PATH).await.map_err(|error| failed(error.into()))?,
    };
    let chatgpt = daemon.core.providers.chatgpt.clone();
    let pending = chatgpt.begin_login(&callback.url, &network).await.map_err(failed)?;
    let url = pending.url.to_string();
    let core = daemon.core.clone();
    let finishing = async move {
        finish(chatgpt, pending, callback).await?;
        add_instance(&core).context("you are logged in, but the config has no instance for that")
    };
    let login = Login::start(url, finishing, failed);
    *daemon.login.lock() = Some(login.clone());
    Ok(StartedLogin { login_id: login.id, url: login.url })
}

async fn finish(chatgpt: ChatGpt, pending: PendingLogin, callback: Callback) -> anyhow::Result<()> {
    let (chatgpt, pending) = (&chatgpt, &pending);
    let exchange = |code: String, redirect: Url| async move {
        chatgpt.finish_login(pending, &code, parameter(&redirect, "client_id")).await
    };
    callback.receive(&pending.state, exchange).await
}

/// Adds an instance that uses the plan to the config, unless it has one.
fn add_instance(core: &Core) -> anyhow::Result<()> {
    let snapshot = core.config();
    let mut instances = snapshot.config.providers.values();
    if instances.any(|instance| instance.auth == Some(AuthSetting::ChatGpt)) {
        return Ok(());
    }
    let model = Service::named("openai").context("OpenAI is unknown")?.instance(None).model;
    let keys = [("kind", "openai"), ("auth", "chatgpt"), ("model", model.as_str())];
    let keys = keys.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect();
    let addition = Addition { name: "chatgpt".into(), keys, replaces_default: false };
    addition.write(&core.paths.config_file())?;
    core.reload_config();
    Ok(())
}

pub async fn wait_for_login(daemon: Arc<Daemon>, request: WaitForLogin) -> Result<Done> {
    let newest = daemon.login.lock().clone();
    let Some(login) = newest.filter(|login| login.id == request.login_id) else {
        return Err(Error::not_found("there is no such login; `account/login` begins one"));
    };
    login.outcome.await?;
    Ok(Done::default())
}

pub async fn log_out(daemon: Arc<Daemon>, request: LogOut) -> Result<LoggedOut> {
    check_service(&request.service)?;
    let network = Network::of(&env_or_own(request.env)?);
    let warning = daemon.core.providers.chatgpt.log_out(&network).await;
    let warning = warning.map_err(|error| Error::new(code::STORAGE, format!("{error:#}")))?;
    Ok(LoggedOut { warning })
}

fn check_service(service: &str) -> Result<()> {
    if service == "chatgpt" {
        return Ok(());
    }
    Err(Error::invalid("the only service with a login is chatgpt; the others take a key"))
}

fn failed(error: anyhow::Error) -> Error {
    let cause = format!("{error:#}");
    Error::config(format!("the login to ChatGPT failed: {cause:.1000}"))
}
