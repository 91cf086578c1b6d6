//! `cxagent config`.

use anyhow::Result;
use cxagent_protocol::{ConfigReport, ReloadConfig};

use super::import::Import;
use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::output::{self, Line, Table};
use crate::render;

/// Check the config file, or import other agents' settings into it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cxagent config check\n  cxagent config import --dry-run")]
pub struct Config {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Report every problem in config.json, and exit with 2 if one is an error
    Check {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Add your rules, hooks, MCP servers, agents and instructions from Claude Code, Codex and opencode
    Import(Import),
}

impl Config {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let json = match self.action {
            Action::Check { json } => json,
            Action::Import(import) => return import.execute(daemon).await,
        };
        let mut report = daemon.connect().await?.call(ReloadConfig::default()).await?;
        if !report.exists && report.errors.is_empty() {
            report
                .errors
                .push(format!("{} doesn't exist; run `cxagent setup`", report.path.display()));
        }
        if json {
            output::json(&report)?;
        } else {
            describe(&report)?;
        }
        Ok(if report.errors.is_empty() { Exit::Success } else { Exit::Usage })
    }
}

fn describe(report: &ConfigReport) -> Result<()> {
    output::notes(report.warnings.iter().flat_map(|warning| render::warning(warning)));
    output::notes(report.errors.iter().flat_map(|error| render::error(error)));
    if !report.errors.is_empty() {
        return Ok(());
    }
    output::note(format!("{} is valid.", report.path.display()));
    let rows = report.providers.iter().map(|provider| {
        let is_default = report.default_provider.as_ref() == Some(&provider.name);
        let mark = if is_default { "default" } else { "" };
        [&*provider.name, &provider.kind, &provider.model, mark].map(Line::from)
    });
    let heading = ["PROVIDER", "KIND", "MODEL", ""];
    let when_empty = "It names no provider; `cxagent setup` adds one.";
    Table { heading, rows: rows.collect(), when_empty }.print()
}
