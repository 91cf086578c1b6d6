//! What a workflow's file is before it runs.

use cxagent_protocol::ScriptKind;
use serde::Deserialize;

use crate::features::scripts::Source;
use crate::features::scripts::rhai::{Dialect, Program};

pub const DIALECT: Dialect = Dialect {
    kind: ScriptKind::Workflow,
    variables: &["args"],
    functions: &[
        ("agent", 1),
        ("agent", 2),
        ("parallel", 1),
        ("phase", 1),
        ("log", 1),
        ("scratch", 2),
        ("budget", 0),
        ("json_encode", 1),
        ("complete", 0),
        ("complete", 1),
    ],
    extend: |_| {},
    own_to_json: |_| None,
    own_from_json: |_| None,
};

const USUAL_AGENTS: u32 = 128;
const MOST_AGENTS: u32 = 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Header {
    name: String,
    pub description: String,
    #[serde(default = "usual_agents")]
    pub max_agents: u32,
}

fn usual_agents() -> u32 {
    USUAL_AGENTS
}

pub struct Loaded {
    pub program: Program,
    pub header: Header,
}

pub async fn load(name: &str, source: &Source) -> Result<Loaded, String> {
    let program = Program::load(&DIALECT, source).await?;
    let header: Header = program.header()?;
    program.check_name(&header.name, name)?;
    if !(1..=MOST_AGENTS).contains(&header.max_agents) {
        return Err(program.header_fault(format!("max_agents must be from 1 to {MOST_AGENTS}")));
    }
    Ok(Loaded { program, header })
}

/// Gives the description.
pub async fn check(name: &str, source: &Source) -> Result<String, String> {
    load(name, source).await.map(|loaded| loaded.header.description)
}
