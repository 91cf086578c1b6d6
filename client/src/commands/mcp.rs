//! `cxagent mcp`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cxagent_protocol::{
    CallMcpTool, EndMcpLogin, ListMcpServers, McpPlace, McpReport, McpServerInfo, McpStatus,
    ReloadMcpServers, StartMcpLogin, WaitForMcpLogin,
};
use serde_json::{Map, Value};

use crate::daemon::{Daemon, DaemonClient};
use crate::exit::Exit;
use crate::output::{self, DIM, GREEN, Line, RED, Table, YELLOW};
use crate::{browser, input, render};

const EXAMPLES: &str = "\
Examples:
  cxagent mcp
  cxagent mcp files
  cxagent mcp call files read_text_file '{\"path\": \"README.md\"}'
  cxagent mcp login tracker";

/// List the MCP servers, reload them, log in to one, or call a tool by hand
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Mcp {
    #[command(subcommand)]
    action: Option<Action>,
    /// List this server's tools
    name: Option<String>,
    /// The folder [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Use this session's servers, folder and environment
    #[arg(long, global = true, value_name = "ID", value_parser = input::id, conflicts_with = "cwd")]
    session: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the servers, or the tools of one; this is the default
    List { name: Option<String> },
    /// Apply the config now, and try failed servers again
    Reload {
        /// Also restart this server
        name: Option<String>,
    },
    /// Call a tool, and print its result
    Call {
        name: String,
        tool: String,
        /// The arguments, as a JSON object; - reads them from stdin
        #[arg(value_name = "JSON")]
        arguments: Option<String>,
    },
    /// Log in to a server in the browser
    Login { name: String },
    /// Delete a server's tokens
    Logout { name: String },
}

impl Mcp {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let client = daemon.connect().await?;
        let place = match self.session {
            Some(session) => McpPlace { session_id: Some(session), cwd: None, env: None },
            None => {
                let cwd = Some(input::folder(self.cwd.as_deref())?);
                McpPlace { cwd, env: client.environment(), session_id: None }
            }
        };
        if output::has_status_line() {
            output::status(&Line::new(DIM, "Waiting for MCP servers…"));
        }
        match self.action.unwrap_or(Action::List { name: self.name }) {
            Action::List { name } => {
                let print = if name.is_some() { print_tools } else { print_servers };
                let report = client.call(ListMcpServers { place, name, wait_ms: None }).await?;
                show(&report, self.json, print)?;
            }
            Action::Reload { name } => {
                let report = client.call(ReloadMcpServers { place, name, wait_ms: None }).await?;
                show(&report, self.json, print_servers)?;
            }
            Action::Call { name, tool, arguments } => {
                let arguments = arguments.as_deref().map(read_arguments).transpose()?;
                let result = client.call(CallMcpTool { place, name, tool, arguments }).await?;
                if self.json { output::json(&result) } else { output::text(&result.text) }?;
                return Ok(if result.is_error { Exit::Failed } else { Exit::Success });
            }
            Action::Login { name } => log_in(&client, place, name).await?,
            Action::Logout { name } => {
                client.call(EndMcpLogin { place, name: name.clone() }).await?;
                output::note(format!("Logged out of {name}."));
            }
        }
        Ok(Exit::Success)
    }
}

fn read_arguments(given: &str) -> Result<Map<String, Value>> {
    let text = if given == input::STDIN { input::text(Path::new(given))? } else { given.into() };
    match input::json(&text, "the arguments")? {
        Value::Object(arguments) => Ok(arguments),
        _ => Err(Exit::Usage.because(r#"the arguments must be an object, as in {"path": "."}"#)),
    }
}

async fn log_in(client: &DaemonClient, place: McpPlace, name: String) -> Result<()> {
    let login = client.call(StartMcpLogin { place, name: name.clone() }).await?;
    output::note(format!("To log in to {name}, open this address:"));
    output::text(&login.url)?;
    browser::open(&login.url);
    client.call(WaitForMcpLogin { login_id: login.login_id }).await?;
    output::note(Line::new(GREEN, format!("Logged in to {name}.")));
    Ok(())
}

fn show(report: &McpReport, json: bool, print: fn(&[McpServerInfo]) -> Result<()>) -> Result<()> {
    if json {
        return output::json(&report.servers);
    }
    print(&report.servers)?;
    for McpServerInfo { name, warnings, stderr, reason, .. } in &report.servers {
        output::notes(warnings.iter().flat_map(|text| render::warning(&format!("{name}: {text}"))));
        if let Some(stderr) = stderr
            && reason.is_some()
        {
            output::note(format!("The stderr of {name} ends:"));
            output::notes(render::labelled(DIM, "  ", stderr));
        }
    }
    Ok(())
}

fn print_servers(servers: &[McpServerInfo]) -> Result<()> {
    let row = |server: &McpServerInfo| {
        [
            Line::from(&server.name),
            status(server),
            Line::from(server.tools.len().to_string()),
            Line::from(server.reason.clone().unwrap_or_default()),
        ]
    };
    Table {
        heading: ["NAME", "STATUS", "TOOLS", "REASON"],
        rows: servers.iter().map(row).collect(),
        when_empty: "There are no MCP servers. Add them under mcp in the config.",
    }
    .print()
}

fn print_tools(servers: &[McpServerInfo]) -> Result<()> {
    let mut rows = Vec::new();
    for server in servers {
        let reason = server.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        output::note(
            Line::from(format!("{} ", server.name)).join(status(server)).then(DIM, reason),
        );
        rows.extend(server.tools.iter().map(|tool| {
            let summary = tool.description.lines().next().unwrap_or_default();
            [
                Line::from(&tool.name),
                Line::from(&tool.offered_as),
                Line::new(DIM, format!("{summary:.80}")),
            ]
        }));
    }
    Table { heading: ["TOOL", "OFFERED AS", "DESCRIPTION"], rows, when_empty: "It has no tools." }
        .print()
}

fn status(server: &McpServerInfo) -> Line {
    let style = match server.status {
        McpStatus::Ready => GREEN,
        McpStatus::Failed => RED,
        McpStatus::Disabled => DIM,
        _ => YELLOW,
    };
    Line::new(style, server.status.to_string())
}
