//! How the layer above takes part in what the service does.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;

use super::Service;
use crate::agent::{Equipment, Halt, Scope};

#[async_trait]
pub trait Extension: Any + Send + Sync {
    /// The daemon has started, and has closed the turns that the last one left open.
    fn start(&self, service: &Arc<Service>);

    /// Adds to what an agent is given for a turn.
    async fn equip(
        &self,
        service: &Arc<Service>,
        scope: &Arc<Scope>,
        equipment: &mut Equipment,
    ) -> Result<(), Halt>;

    /// A session is being closed or deleted, so its work in the background must end.
    async fn release(&self, service: &Arc<Service>, session_id: &str);
}
