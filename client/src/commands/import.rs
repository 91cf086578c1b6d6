//! `cxagent config import`, and the offer of it in `setup`.

use std::io::{self, IsTerminal};

use anyhow::Result;
use cxagent_protocol::{ConfigImport, ImportConfig, ImportedFile, ImportedSetting};
use serde_json::Value;

use crate::daemon::{Daemon, DaemonClient};
use crate::exit::Exit;
use crate::input;
use crate::output::{self, BOLD, DIM, GREEN, Line, PLAIN, RED, YELLOW};

const QUESTION: &str = "Add these to your config?";

#[derive(clap::Args)]
pub struct Import {
    /// Show what would be added, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON, and ask nothing
    #[arg(long)]
    json: bool,
}

impl Import {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let client = daemon.connect().await?;
        let asks = !self.dry_run && !self.json && io::stdin().is_terminal();
        let mut import = call(&client, self.dry_run || asks).await?;
        if self.json {
            output::json(&import)?;
        } else {
            output::print(import.files.iter().flat_map(describe))?;
        }
        if import.files.is_empty() {
            output::note("Found no settings of Claude Code, Codex or opencode.");
        } else if !adds_anything(&import) {
            output::note("There is nothing to add.");
        } else if self.dry_run {
            output::note("Nothing was changed. Without --dry-run, these are added.");
        } else {
            if asks {
                if !input::confirm(QUESTION)? {
                    return Err(Exit::Failed.because("nothing was imported"));
                }
                import = call(&client, false).await?;
            }
            report_success(&import);
        }
        let is_whole = import.files.iter().all(|file| file.problem.is_none());
        Ok(if is_whole { Exit::Success } else { Exit::Failed })
    }
}

/// Offers the import if it would add anything. Where nobody can be asked, it only names the command.
pub async fn offer(client: &DaemonClient, may_ask: bool) -> Result<()> {
    let import = call(client, true).await?;
    if !adds_anything(&import) {
        return Ok(());
    }
    output::note(Line::new(BOLD, "You have settings for another agent."));
    if may_ask && io::stdin().is_terminal() {
        output::notes(import.files.iter().flat_map(describe));
        if input::confirm(QUESTION)? {
            report_success(&call(client, false).await?);
            return Ok(());
        }
    }
    output::note("`cxagent config import` brings them over.");
    Ok(())
}

async fn call(client: &DaemonClient, dry_run: bool) -> Result<ConfigImport> {
    Ok(client.call(ImportConfig { dry_run: Some(dry_run), env: client.environment() }).await?)
}

fn adds_anything(import: &ConfigImport) -> bool {
    import.files.iter().any(|file| !file.added.is_empty())
}

fn report_success(import: &ConfigImport) {
    let path = import.path.display();
    output::note(Line::new(GREEN, format!("Imported. Your config is {path}.")));
}

fn describe(file: &ImportedFile) -> Vec<Line> {
    let mut lines = vec![Line::new(BOLD, file.path.display().to_string())];
    if let Some(problem) = &file.problem {
        lines.push(Line::new(RED, "  unreadable  ").then(PLAIN, problem));
    }
    for setting in &file.added {
        let text = format!("{}: {}", setting.key, shown_value(setting));
        lines.push(Line::new(GREEN, "  add   ").then(PLAIN, text));
    }
    for note in &file.notes {
        lines.push(Line::new(YELLOW, "  note  ").then(PLAIN, note));
    }
    if lines.len() == 1 {
        lines.push(Line::new(DIM, "  nothing new"));
    }
    lines
}

/// All that grants or runs something is shown whole. An agent's text is too long for that.
fn shown_value(setting: &ImportedSetting) -> String {
    match &setting.value {
        Value::String(text) => text.clone(),
        agent if setting.key.starts_with("agents.") => {
            format!("{:.80}", agent["description"].as_str().unwrap_or("a type of sub-agent"))
        }
        value => value.to_string(),
    }
}
