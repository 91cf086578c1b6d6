//! `cxagent login` and `cxagent logout`.

use anyhow::Result;
use cxagent_protocol::{GetConfig, LogOut, StartLogin, WaitForLogin};

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::output::{self, GREEN, Line};
use crate::{browser, render};

const SERVICES: [&str; 1] = ["chatgpt"];

/// Log in to ChatGPT in the browser, to use its plan in place of a key
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cxagent login chatgpt")]
pub struct Login {
    /// The service
    #[arg(value_parser = SERVICES)]
    service: String,
}

/// Delete and revoke the tokens of a login
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cxagent logout chatgpt")]
pub struct Logout {
    /// The service
    #[arg(value_parser = SERVICES, default_value = "chatgpt")]
    service: String,
}

impl Login {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let client = daemon.connect().await?;
        let known = client.call(GetConfig::default()).await?.providers;
        let login =
            client.call(StartLogin { service: self.service, env: client.environment() }).await?;
        output::note(
            "This login is built from OpenAI's description, and is untried against the service.",
        );
        output::note("To log in to ChatGPT, open this address:");
        output::text(&login.url)?;
        browser::open(&login.url);
        client.call(WaitForLogin { login_id: login.login_id }).await?;
        output::note(Line::new(GREEN, "Logged in to ChatGPT."));
        let config = client.call(GetConfig::default()).await?;
        for added in config.providers.iter().filter(|instance| !known.contains(instance)) {
            let (name, model, path) = (&added.name, &added.model, config.path.display());
            output::note(format!("Added the instance {name}, with the model {model}, to {path}."));
            if config.default_provider.as_ref() != Some(name) {
                output::note(format!("Choose it with `--model {name}` or `/model {name}`."));
            }
        }
        Ok(Exit::Success)
    }
}

impl Logout {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let client = daemon.connect().await?;
        let outcome =
            client.call(LogOut { service: self.service, env: client.environment() }).await?;
        if let Some(warning) = &outcome.warning {
            output::notes(render::warning(warning));
        }
        output::note("Logged out of ChatGPT.");
        Ok(Exit::Success)
    }
}
