//! Assembles what an agent is given for a turn.

use std::sync::Arc;

use cxagent_protocol::{Level, Withholder};

use super::{Error, Result, Service};
use crate::agent::{AGENT, Equipment, Halt, Scope, instructions};
use crate::subagent::AgentTool;
use crate::tools;

const NO_FAN_OUT: &str = "The tool agent is withheld, so the mode is single: no sub-agents start.";

impl Service {
    pub async fn equip(self: &Arc<Self>, scope: &Arc<Scope>) -> Result<Equipment, Halt> {
        let mut equipment = Equipment::new(scope);
        for tool in tools::built_in() {
            equipment.offer(scope, tool);
        }
        self.offer_agent(scope, &mut equipment)?;
        self.add_skills(scope, &mut equipment).await?;
        self.add_mcp_servers(scope, &mut equipment).await?;
        self.extension.equip(self, scope, &mut equipment).await?;
        instructions::add(scope, &mut equipment)?;
        equipment.conclude(scope);
        Ok(equipment)
    }

    pub async fn equip_outside_turn(self: &Arc<Self>, scope: &Arc<Scope>) -> Result<Equipment> {
        self.equip(scope).await.map_err(|halt| match halt {
            Halt::Failed(error) => Error::config(error.message),
            Halt::Stopped => Error::config("the daemon is stopping; start it again"),
        })
    }

    fn offer_agent(self: &Arc<Self>, scope: &Arc<Scope>, equipment: &mut Equipment) -> Result<()> {
        equipment
            .offer(scope, Arc::new(AgentTool { employer: self.clone(), parent: scope.clone() }));
        let is_deselected = matches!(
            scope.withholder(AGENT),
            Some(Withholder::Config | Withholder::Session | Withholder::Prompt)
        );
        if is_deselected && scope.turn_id().is_some() {
            let mut edit = scope.edit()?;
            if !edit.notices.contains(NO_FAN_OUT) {
                edit.notice(Level::Info, NO_FAN_OUT)?;
            }
        }
        Ok(())
    }
}
