//! Compiles a workflow and checks its header, which is the map `meta`.

use anyhow::Result;
use async_trait::async_trait;
use cxagent_protocol::ScriptKind;
use serde::Deserialize;

use crate::features::scripts::rhai::{Dialect, Program};
use crate::features::scripts::{Script, ScriptChecker, Source};

const DEFAULT_MAX_AGENTS: u32 = 128;
const HIGHEST_MAX_AGENTS: u32 = 1024;

pub const DIALECT: Dialect = Dialect {
    kind: ScriptKind::Workflow,
    variables: &["args"],
    functions: &[
        ("agent", 1),
        ("agent", 2),
        ("parallel", 1),
        ("tool", 1),
        ("tool", 2),
        ("phase", 1),
        ("log", 1),
        ("scratch", 2),
        ("budget", 0),
        ("json_encode", 1),
        ("complete", 0),
        ("complete", 1),
    ],
    register_types: |_| {},
    custom_to_json: |_| None,
    custom_from_json: |_| None,
};

pub struct CompiledWorkflow {
    pub program: Program,
    pub header: Header,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Header {
    name: String,
    description: String,
    #[serde(default = "default_max_agents")]
    pub max_agents: u32,
}

fn default_max_agents() -> u32 {
    DEFAULT_MAX_AGENTS
}

/// Compiles a workflow. None of it runs.
pub async fn compile(name: &str, source: &Source) -> Result<CompiledWorkflow> {
    let program = Program::compile(&DIALECT, source).await?;
    let header: Header = program.header()?;
    program.check_name(&header.name, name)?;
    if !(1..=HIGHEST_MAX_AGENTS).contains(&header.max_agents) {
        let problem = format!("max_agents must be from 1 to {HIGHEST_MAX_AGENTS}");
        return Err(program.header_error(problem));
    }
    Ok(CompiledWorkflow { program, header })
}

pub struct WorkflowChecker;

#[async_trait]
impl ScriptChecker for WorkflowChecker {
    fn kind(&self) -> ScriptKind {
        ScriptKind::Workflow
    }

    async fn check(&self, script: &Script) -> Result<String> {
        let workflow = compile(&script.name, script.source()?).await?;
        Ok(workflow.header.description)
    }
}
