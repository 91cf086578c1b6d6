//! `cxagent models`.

use anyhow::Result;
use cxagent_protocol::{GetConfig, ListModels, ModelInfo};

use crate::daemon::{Daemon, DaemonClient};
use crate::exit::Exit;
use crate::output::{self, Line, Table};
use crate::{input, render};

/// List the models that can be used, with their windows and prices
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent models anthropic")]
pub struct Models {
    /// List only this instance's models
    #[arg(value_parser = input::id)]
    instance: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Models {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let client = daemon.connect().await?;
        let request = ListModels { provider: self.instance, env: client.environment() };
        let listed = client.call(request).await?;
        if self.json {
            output::json(&listed.models)?;
        } else {
            let rows = listed.models.iter().map(|model| row(model, listed.default.as_ref()));
            let heading = ["NAME", "MODEL", "WINDOW", "PRICE IN / OUT", "EFFORTS", ""];
            Table { heading, rows: rows.collect(), when_empty: "There is no model." }.print()?;
        }
        output::notes(listed.warnings.iter().flat_map(|warning| render::warning(warning)));
        Ok(Exit::Success)
    }
}

fn row(model: &ModelInfo, default: Option<&String>) -> [Line; 6] {
    let own_model = if model.name == model.provider { model.model.as_str() } else { "" };
    let prices = model.pricing.as_ref();
    let prices =
        prices.map(|prices| format!("{} / {} {}", prices.input, prices.output, prices.currency));
    [
        model.name.clone(),
        own_model.into(),
        model.window.map(render::tokens).unwrap_or_default(),
        prices.unwrap_or_default(),
        model.efforts.as_deref().unwrap_or_default().join(" "),
        if default == Some(&model.name) { "default".into() } else { String::new() },
    ]
    .map(Line::from)
}

/// Tells the user which model a turn gets, unless their config names it.
pub async fn note_unconfigured(client: &DaemonClient, provider: &str) -> Result<()> {
    if let Some((url, model)) = provider.split_once('#')
        && url.contains("://")
    {
        let model = if model.is_empty() { "the model" } else { model };
        output::note(format!("Using {model} at {url}."));
    } else if provider.contains('/') && !client.call(GetConfig::default()).await?.exists {
        output::note(format!("Using {provider}. There is no config; `cxagent setup` writes one."));
    }
    Ok(())
}
