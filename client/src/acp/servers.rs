//! The editor's MCP servers as a session's own.

use agent_client_protocol::v1::schema as acp;
use cxagent_protocol::{McpServer, McpServers};

use super::editor::invalid;

pub fn convert(servers: &[acp::McpServer]) -> Result<McpServers, acp::Error> {
    servers.iter().cloned().map(entry).collect()
}

fn entry(server: acp::McpServer) -> Result<(String, McpServer), acp::Error> {
    match server {
        acp::McpServer::Stdio(server) => {
            let program = server.command.to_string_lossy().into_owned();
            let command = Some([vec![program], server.args].concat());
            let env = Some(server.env.into_iter().map(|pair| (pair.name, pair.value)).collect());
            Ok((server.name, McpServer { command, env, ..Default::default() }))
        }
        acp::McpServer::Http(server) => {
            let headers =
                Some(server.headers.into_iter().map(|pair| (pair.name, pair.value)).collect());
            Ok((server.name, McpServer { url: Some(server.url), headers, ..Default::default() }))
        }
        _ => Err(invalid("an MCP server must use stdio or streamable HTTP; remove the others")),
    }
}
