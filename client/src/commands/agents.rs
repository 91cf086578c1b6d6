//! `cxagent agents`.

use anyhow::Result;
use cxagent_protocol::{AgentTypeInfo, GetAgentType, ListAgentTypes};

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::output::{self, Line, Table};
use crate::{input, render};

/// List the types of sub-agent, or describe one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent agents planner")]
pub struct Agents {
    /// Show this type's settings, description and briefing
    #[arg(value_parser = input::id)]
    name: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Agents {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let cwd = Some(input::folder(None)?);
        let client = daemon.connect().await?;
        if let Some(name) = self.name {
            let found = client.call(GetAgentType { name, cwd }).await?;
            if self.json { output::json(&found.info) } else { output::text(&found.text) }?;
            return Ok(Exit::Success);
        }
        let listed = client.call(ListAgentTypes { session_id: None, cwd }).await?;
        if self.json {
            output::json(&listed.types)?;
        } else {
            let rows = listed.types.iter().map(row).collect();
            Table { heading: ["TYPE", "DESCRIPTION"], rows, when_empty: "" }.print()?;
        }
        if listed.withheld_by.is_some() {
            output::notes(render::warning("llmAgent.tools withholds the tool that starts them"));
        }
        Ok(Exit::Success)
    }
}

fn row(AgentTypeInfo { name, description, .. }: &AgentTypeInfo) -> [Line; 2] {
    [Line::from(name), description.as_deref().unwrap_or_default().replace('\n', " ").into()]
}
