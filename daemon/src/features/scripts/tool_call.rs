//! The function `tool`, with which a workflow or an automation calls a tool as an agent would.

use std::sync::Arc;

use anyhow::{Result, bail};
use cxagent_core::agent::{AgentContext, ToolRunner};
use cxagent_core::tool::ToolCaller;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::daemon::Daemon;
use crate::tool_names::AGENT;

/// Scripts have functions of their own for these, which count against their limits.
const NOT_FOR_SCRIPTS: [&str; 3] = [AGENT, "workflow", "automation"];

#[derive(Serialize)]
pub struct ToolRequest {
    pub name: String,
    pub arguments: Map<String, Value>,
}

/// What the script gets. A refusal is a result too.
#[derive(Serialize, Deserialize)]
pub struct ToolOutcome {
    pub ok: bool,
    pub output: String,
    pub exit_code: Option<i32>,
}

impl ToolRequest {
    pub fn parse(given: &[Value]) -> Result<Self> {
        let (name, arguments) = match given {
            [Value::String(name)] => (name.clone(), Map::new()),
            [Value::String(name), Value::Object(arguments)] => (name.clone(), arguments.clone()),
            _ => bail!(r#"give a name and a map, like tool("run_shell", #{{ command: "make" }})"#),
        };
        if NOT_FOR_SCRIPTS.contains(&name.as_str()) {
            bail!("{name} is a tool for the model alone; use the script's own functions");
        }
        Ok(Self { name, arguments })
    }

    /// What the call gives in a dry run.
    pub fn sample(&self) -> ToolOutcome {
        let exit_code = if self.name == cxagent_permission::RUN_SHELL { Some(0) } else { None };
        ToolOutcome { ok: true, output: "A canned result.".into(), exit_code }
    }

    /// Takes the call through the hooks and the gate. Dropping the future cancels it.
    pub async fn send(
        self,
        daemon: &Arc<Daemon>,
        agent: &Arc<AgentContext>,
        caller: String,
    ) -> Result<ToolOutcome> {
        let toolset = Arc::new(daemon.build_toolset_outside_turn(agent).await?);
        let cancel = agent.cancel.child_token();
        let _cancel_on_drop = cancel.clone().drop_guard();
        let runner = ToolRunner::new(agent.clone(), toolset, cancel);
        // In a task of its own, a cancelled call can still withdraw its ask and end its command.
        let call = async move { runner.call_tool(&caller, &self.name, self.arguments).await };
        let result = daemon.background.spawn(call).await?;
        Ok(ToolOutcome { ok: !result.is_error, output: result.text, exit_code: result.exit_code })
    }
}
