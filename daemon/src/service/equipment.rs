//! Assembles what an agent is given for a turn.

use std::sync::Arc;

use super::Service;
use crate::agent::{Equipment, Halt, Scope, instructions};
use crate::tools;

impl Service {
    pub async fn equip(&self, scope: &Arc<Scope>) -> Result<Equipment, Halt> {
        let mut equipment = Equipment::new(scope);
        equipment.tools = tools::built_in();
        instructions::add(scope, &mut equipment)?;
        Ok(equipment)
    }
}
