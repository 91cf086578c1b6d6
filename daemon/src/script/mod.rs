//! Workflows, automations and plugins: the three ways to extend the daemon with a script.

pub mod automation;
mod catalog;
mod methods;
pub mod plugin;
mod process;
pub mod rhai;
mod source;
mod words;
pub mod workflow;

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use cxagent_protocol::ScriptKind;

pub use self::catalog::{Catalog, Script, require_switch};
pub use self::methods::{approve, get, list};
pub use self::words::{parse_args, standing};
use crate::agent::{Equipment, Halt, Scope};
use crate::service::{Extension, Service};

/// What the scripts of a daemon share.
#[derive(Default)]
pub struct Scripts {
    automations: automation::Automations,
    plugins: plugin::Plugins,
    workflows: workflow::Runs,
}

impl Scripts {
    fn of(service: &Service) -> &Self {
        let extension: &dyn Any = &*service.extension;
        extension.downcast_ref().expect("the daemon has one extension")
    }
}

#[async_trait]
impl Extension for Scripts {
    fn start(&self, service: &Arc<Service>) {
        workflow::recover(service);
        if let Err(error) = self.automations.start(service) {
            tracing::error!("can't take up the armed automations: {error}");
        }
    }

    async fn equip(
        &self,
        service: &Arc<Service>,
        scope: &Arc<Scope>,
        equipment: &mut Equipment,
    ) -> Result<(), Halt> {
        let is_on = |kind| scope.config().experimental.contains(&kind);
        if is_on(ScriptKind::Workflow) {
            let tool = workflow::WorkflowTool { service: service.clone(), scope: scope.clone() };
            equipment.offer(scope, Arc::new(tool));
        }
        if is_on(ScriptKind::Automation) {
            let (service, session) = (service.clone(), scope.session.clone());
            equipment.offer(scope, Arc::new(automation::AutomationTool { service, session }));
        }
        if is_on(ScriptKind::Plugin) {
            self.plugins.equip(scope, equipment).await;
        }
        Ok(())
    }

    async fn release(&self, service: &Arc<Service>, session_id: &str) {
        workflow::stop_all(service, session_id).await;
        self.plugins.release(session_id);
    }
}
