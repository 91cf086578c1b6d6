//! Gives an agent the tools and instructions of its MCP servers.

use std::collections::HashSet;
use std::time::Duration;

use cxagent_protocol::Level;
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::agent::{Equipment, Scope};
use crate::mcp::Member;
use crate::service::{Result, Service};

/// A shorter wait is not worth a notice.
const UNNOTICED_WAIT: Duration = Duration::from_millis(500);

impl Service {
    pub(in crate::service) async fn add_mcp_servers(
        &self,
        scope: &Scope,
        equipment: &mut Equipment,
    ) -> Result<()> {
        if scope.role.is_read_only {
            return Ok(());
        }
        let (owner, cwd) = (&scope.root().session, scope.session.cwd.clone());
        let is_trusted = scope.folder()?.trusted == Some(true);
        let place = super::place(scope.config(), Some(owner), cwd, is_trusted, scope.env.clone());
        let members = self.mcp.members(&place);
        wait_for(&members, scope).await?;
        equipment.warnings.extend(owner.mcp_warning().map(Into::into));
        for member in &members {
            add_tools(member, equipment);
            equipment.sections.extend(member.section());
            equipment.warnings.extend(member.warnings());
        }
        // A sub-agent's tools keep their servers for as long as it runs, which is enough.
        if scope.parent.is_none() {
            scope.session.hold(Some(Box::new(members)));
        }
        Ok(())
    }
}

/// A plugin's tool may have any name.
fn add_tools(member: &Member, equipment: &mut Equipment) {
    let taken: HashSet<_> = equipment.tools.iter().map(|tool| tool.name().to_owned()).collect();
    for tool in member.tools() {
        if taken.contains(tool.name()) {
            let (server, name) = (&member.name, tool.name());
            let warning =
                format!("MCP server {server}: {name} is left out, as another tool has that name.");
            equipment.warnings.push(warning);
        } else {
            equipment.tools.push(tool);
        }
    }
}

async fn wait_for(members: &[Member], scope: &Scope) -> Result<()> {
    let all_settled = || join_all(members.iter().map(Member::settled));
    if timeout(UNNOTICED_WAIT, all_settled()).await.is_ok() {
        return Ok(());
    }
    let awaited = members.iter().filter(|member| member.is_awaited());
    let names: Vec<_> = awaited.map(|member| member.name.as_str()).collect();
    if scope.turn_id().is_some() && !names.is_empty() {
        let text = format!("Waiting for MCP servers: {}.", names.join(", "));
        scope.edit()?.notice(Level::Info, text)?;
    }
    all_settled().await;
    Ok(())
}
