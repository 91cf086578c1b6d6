//! `cxagent setup`.

use std::io;

use anyhow::{Context, Result};
use cxagent_protocol::{ApplySetup, FindProviders, Offer, code};

use super::import;
use crate::daemon::{Daemon, DaemonClient};
use crate::exit::Exit;
use crate::output::{self, BOLD, DIM, GREEN, Line, PLAIN};
use crate::render;

/// A wrong key fails with every model, and an endpoint may list hundreds.
const MODELS_TRIED: usize = 3;
const CHOICES_SHOWN: usize = 20;

/// Find an API key or a local model server, try a model, and write the config
#[derive(clap::Args, Default)]
#[command(after_help = "Example:\n  OLLAMA_HOST=gpu-box cxagent setup --auto")]
pub struct Setup {
    /// Ask nothing, and take the first model that works
    #[arg(long)]
    auto: bool,
}

impl Setup {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        self.configure(&daemon.connect().await?).await?;
        output::note("Try it: `cxagent`, or `cxagent run 'what is in this folder?'`");
        Ok(Exit::Success)
    }

    pub(super) async fn configure(&self, client: &DaemonClient) -> Result<()> {
        let mut found = client.call(FindProviders { env: client.environment() }).await?;
        found.offers.retain(|offer| !offer.models.is_empty());
        if found.offers.is_empty() {
            let tried: String = found.missing.iter().map(|place| format!("\n  {place}")).collect();
            return Err(Exit::Usage.because(format!(
                "found no model:{tried}\nSet a key or start a server, then run `cxagent setup` again.\n\
                 To look around without a model, run `cxagent --mock`."
            )));
        }
        if self.auto {
            take_first_that_works(client, &found.offers).await?;
        } else {
            take_what_the_user_chooses(client, &found.offers).await?;
        }
        // The model is set up, whatever becomes of this.
        if let Err(error) = import::offer(client, !self.auto).await {
            output::notes(render::warning(&format!("{error:#}")));
        }
        Ok(())
    }
}

async fn take_first_that_works(client: &DaemonClient, offers: &[Offer]) -> Result<()> {
    for offer in offers {
        for model in offer.models.iter().take(MODELS_TRIED) {
            if apply(client, offer, model).await? {
                return Ok(());
            }
        }
    }
    Err(Exit::Usage.because("no model that was tried works; `cxagent setup` lets you pick another"))
}

async fn take_what_the_user_chooses(client: &DaemonClient, offers: &[Offer]) -> Result<()> {
    let names: Vec<_> = offers.iter().map(|offer| (&*offer.name, &*offer.base_url)).collect();
    loop {
        let offer = &offers[if offers.len() == 1 { 0 } else { choose("Provider", &names)? }];
        let models: Vec<_> = offer.models.iter().map(|model| (&**model, "")).collect();
        output::note(format!("Models of {} at {}:", offer.name, offer.base_url));
        if apply(client, offer, &offer.models[choose("Model", &models)?]).await? {
            return Ok(());
        }
    }
}

/// Returns whether the model works, and so was written to the config.
async fn apply(client: &DaemonClient, offer: &Offer, model: &str) -> Result<bool> {
    output::note(Line::new(DIM, format!("Trying {model} of {}…", offer.name)));
    let offer = offer.name.clone();
    let model = model.to_owned();
    match client.call(ApplySetup { offer, model, env: client.environment() }).await {
        Ok(report) => {
            output::notes(report.warnings.iter().flat_map(|warning| render::warning(warning)));
            output::note(Line::new(GREEN, format!("It works. Wrote {}.", report.path.display())));
            Ok(true)
        }
        Err(error) if error.code() == Some(code::CONFIG) => {
            output::notes(render::warning(&error.to_string()));
            Ok(false)
        }
        Err(error) => Err(error.into()),
    }
}

/// Takes names with their descriptions, and returns the index of the one that the user picks.
fn choose(what: &str, choices: &[(&str, &str)]) -> Result<usize> {
    output::notes((1..=CHOICES_SHOWN).zip(choices).map(|(number, (name, description))| {
        let line = Line::new(BOLD, format!("{number:>4}. ")).then(PLAIN, *name);
        line.then(DIM, format!("  {description}").trim_end())
    }));
    if let Some(hidden @ 1..) = choices.len().checked_sub(CHOICES_SHOWN) {
        output::note(Line::new(DIM, format!("      and {hidden} more, which you can name")));
    }
    loop {
        output::prompt(&format!("{what}, by number or name [1]:"));
        let Some(line) = io::stdin().lines().next() else {
            output::note("");
            return Err(Exit::Usage.because("nothing was chosen; in a script, use `setup --auto`"));
        };
        let line = line.context("can't read stdin")?;
        let typed = if line.trim().is_empty() { "1" } else { line.trim() };
        let by_name = choices.iter().position(|(name, _)| name.eq_ignore_ascii_case(typed));
        let by_number = typed.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        match by_name.or(by_number).filter(|index| *index < choices.len()) {
            Some(index) => return Ok(index),
            None => output::note(format!("`{typed}` is not among them.")),
        }
    }
}
