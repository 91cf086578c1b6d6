//! `cxagent plugins`.

use anyhow::Result;
use cxagent_protocol::{ListPlugins, PluginInfo, ReloadPlugins, ScriptKind};

use super::{Flags, Shared, row};
use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::input;
use crate::output::{self, Line, PLAIN, Table};

/// List, approve and reload the Lua scripts that add tools, commands and hooks
#[derive(clap::Args)]
pub struct Plugins {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Action {
    #[command(flatten)]
    Shared(Shared),
    /// Load them afresh in every session; exits with 1 if one is invalid
    Reload,
}

impl Plugins {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let Self { action, flags } = self;
        let is_reload = match action {
            None | Some(Action::Shared(Shared::List)) => false,
            Some(Action::Reload) => true,
            Some(Action::Shared(action)) => {
                return action.execute(daemon, ScriptKind::Plugin, flags).await;
            }
        };
        let cwd = input::folder(flags.cwd.as_deref())?;
        let client = daemon.connect().await?;
        let plugins = if is_reload {
            client.call(ReloadPlugins { cwd }).await?.plugins
        } else {
            client.call(ListPlugins { cwd }).await?.plugins
        };
        if flags.json {
            output::json(&plugins)?;
        } else {
            let heading = ["NAME", "FROM", "STATE", "ADDS", "DESCRIPTION"];
            let rows = plugins.iter().map(row_with_additions).collect();
            Table { heading, rows, when_empty: "There are none." }.print()?;
        }
        let is_any_invalid = plugins.iter().any(|plugin| plugin.info.problem.is_some());
        Ok(if is_reload && is_any_invalid { Exit::Failed } else { Exit::Success })
    }
}

fn row_with_additions(plugin: &PluginInfo) -> [Line; 5] {
    let [name, place, state, about] = row(&plugin.info);
    [name, place, state, Line::new(PLAIN, plugin.additions()), about]
}
