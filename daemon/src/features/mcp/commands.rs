//! The slash command `/mcp`.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{
    CommandOutput, EndMcpLogin, Level, ListMcpServers, McpPlace, McpServerInfo, McpStatus,
    McpToolInfo, ReloadMcpServers, StartMcpLogin, WaitForMcpLogin,
};

use super::methods;
use crate::invocation::{Invocation, columns, report, say};

/// A server that hangs must not keep the others from being listed.
const WAIT_MS: Option<u64> = Some(5000);
/// The list of all servers shows this many lines of a failed server's stderr.
const LINES_SHOWN: usize = 5;

pub async fn run(invocation: Invocation) -> Result<CommandOutput> {
    let Invocation { daemon, argument, .. } = &invocation;
    let place = McpPlace { session_id: Some(invocation.session_id()), cwd: None, env: None };
    let (verb, rest) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
    let name = if rest.trim().is_empty() { None } else { Some(rest.trim().to_owned()) };
    let listed = match (verb, name) {
        ("login" | "logout", None) => {
            return Err(Error::invalid(format!("/mcp {verb} needs a server's name")));
        }
        ("login", Some(name)) => {
            return log_in(invocation, StartMcpLogin { place, name }).await;
        }
        ("logout", Some(name)) => {
            let done = format!("Logged out of {name}.");
            methods::end_mcp_login(daemon.clone(), EndMcpLogin { place, name }).await?;
            return say(done);
        }
        ("reload", name) => {
            let request = ReloadMcpServers { place, name, wait_ms: WAIT_MS };
            methods::reload_mcp_servers(daemon.clone(), request).await?
        }
        ("", _) => {
            let request = ListMcpServers { place, name: None, wait_ms: WAIT_MS };
            methods::list_mcp_servers(daemon.clone(), request).await?
        }
        _ => {
            let request = ListMcpServers { place, name: Some(argument.clone()), wait_ms: WAIT_MS };
            let listed = methods::list_mcp_servers(daemon.clone(), request).await?;
            return report(listed.servers.iter().map(details).collect::<String>(), &listed);
        }
    };
    report(overview(&listed.servers), &listed)
}

async fn log_in(invocation: Invocation, request: StartMcpLogin) -> Result<CommandOutput> {
    let Invocation { daemon, session, .. } = invocation;
    let name = request.name.clone();
    let login = methods::start_mcp_login(daemon.clone(), request).await?;
    let text = format!("To log in to {name}, open this address:\n{}", login.url);
    let waiting = WaitForMcpLogin { login_id: login.login_id.clone() };
    tokio::spawn(async move {
        let (level, text) = match methods::wait_for_mcp_login(daemon, waiting).await {
            Ok(_) => (Level::Info, format!("Logged in to {name}.")),
            Err(error) => (Level::Warning, error.message),
        };
        // The session may have been deleted meanwhile.
        _ = session.transaction().and_then(|mut transaction| transaction.notice(level, text));
    });
    report(text, &login)
}

fn overview(servers: &[McpServerInfo]) -> String {
    if servers.is_empty() {
        return "There are no MCP servers. Add them under mcp in the config.".into();
    }
    let mut text = columns(servers.iter().map(row));
    for server in servers {
        let name = &server.name;
        for warning in &server.warnings {
            text += &format!("\n{name}: {warning}");
        }
        if server.reason.is_some()
            && let Some(stderr) = &server.stderr
        {
            let lines: Vec<_> = stderr.lines().collect();
            let end = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n  ");
            text += &format!("\n\nThe stderr of {name} ends:\n  {end}");
        }
    }
    text
}

fn details(server: &McpServerInfo) -> String {
    let describe = |tool: &McpToolInfo| {
        let summary = tool.description.lines().next().unwrap_or_default();
        [tool.offered_as.clone(), format!("{summary:.100}")]
    };
    let mut parts = vec![
        columns([row(server)]),
        columns(server.tools.iter().map(describe)),
        server.warnings.join("\n"),
    ];
    if let Some(stderr) = &server.stderr {
        parts.push(format!("Its stderr ends:\n{stderr}"));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

fn row(server: &McpServerInfo) -> [String; 3] {
    let detail = match (&server.reason, server.tools.len()) {
        (Some(reason), _) => reason.clone(),
        _ if server.status != McpStatus::Ready => String::new(),
        (None, 1) => "1 tool".into(),
        (None, count) => format!("{count} tools"),
    };
    [server.name.clone(), server.status.to_string(), detail]
}
