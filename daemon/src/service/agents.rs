//! The service as the employer of sub-agents, and the list of a session's tools.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_protocol::*;

use super::{Result, Service};
use crate::agent::{Equipment, Halt, Scope};
use crate::session::{Order, Registry};
use crate::subagent::Employer;

#[async_trait]
impl Employer for Service {
    fn sessions(&self) -> &Registry {
        &self.sessions
    }

    async fn equipment(self: Arc<Self>, scope: Arc<Scope>) -> Result<Equipment, Halt> {
        self.equip(&scope).await
    }
}

impl Service {
    pub async fn list_tools(self: &Arc<Self>, request: ListTools) -> Result<Tools> {
        let session = self.open_top_level(&request.session_id)?;
        let overrides = build!(Settings { tools: request.tools });
        let overrides = self.check_settings(overrides, &session.cwd)?;
        let scope = Arc::new(Scope {
            order: Order { overrides, ..Order::default() }.into(),
            ..Scope::outside_turn(self.host.clone(), session)
        });
        let equipment = self.equip_outside_turn(&scope).await?;
        let offered = equipment.specs().into_iter();
        let offered = offered
            .map(|spec| build!(ToolInfo { name: spec.name, description: Some(spec.description) }));
        let withheld = equipment.withheld.into_iter();
        let withheld =
            withheld.map(|name| build!(ToolInfo { withheld_by: scope.withholder(&name), name }));
        Ok(build!(Tools { tools: offered.chain(withheld).collect() }))
    }
}
