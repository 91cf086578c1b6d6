//! Compiles an automation and checks its header, which is the map `meta`. The header is what a
//! person agrees to by arming the automation.

use std::mem::discriminant;

use anyhow::{Context, Result, anyhow, bail};
use async_trait::async_trait;
use cxagent_permission::OriginPattern;
use cxagent_protocol::ScriptKind;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::trigger::Trigger;
use super::untrusted;
use crate::features::scripts::rhai::{Dialect, Program};
use crate::features::scripts::{Script, ScriptChecker, Source};

const MAX_TRIGGERS: usize = 16;
const DEFAULT_FIRINGS_PER_HOUR: usize = 12;
const MAX_FIRINGS_PER_HOUR: usize = 3600;
/// This limit is for `state` and for `args`, as JSON.
const MAX_STORED_BYTES: usize = 64_000;
const MAX_STORED_DEPTH: usize = 64;

pub const DIALECT: Dialect = Dialect {
    kind: ScriptKind::Automation,
    variables: &["event", "args", "state"],
    functions: &[
        ("disarm", 0),
        ("http", 1),
        ("log", 1),
        ("message", 1),
        ("message", 2),
        ("notify", 1),
        ("now", 0),
        ("secret", 1),
        ("skip", 1),
        ("start_workflow", 1),
        ("start_workflow", 2),
        ("tool", 1),
        ("tool", 2),
    ],
    register_types: untrusted::register,
    custom_to_json: untrusted::to_json,
    custom_from_json: untrusted::from_json,
};

pub struct Header {
    description: String,
    pub triggers: Vec<Trigger>,
    /// Each argument with its default, which is null if the argument must be given.
    args: Map<String, Value>,
    pub firings_per_hour: usize,
    /// Each allowed origin as it is written, and as it is compared.
    pub network: Vec<(String, OriginPattern)>,
    pub secrets: Vec<String>,
    pub workflows: Vec<String>,
    pub tools: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawHeader {
    name: String,
    description: String,
    triggers: Vec<Value>,
    #[serde(default)]
    args: Map<String, Value>,
    #[serde(default)]
    limits: Limits,
    #[serde(default)]
    network: Vec<String>,
    #[serde(default)]
    secrets: Vec<String>,
    #[serde(default)]
    workflows: Vec<String>,
    #[serde(default)]
    tools: Vec<String>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Limits {
    firings_per_hour: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { firings_per_hour: DEFAULT_FIRINGS_PER_HOUR }
    }
}

/// Compiles an automation. None of it runs.
pub async fn compile(name: &str, source: &Source) -> Result<(Header, Program)> {
    let program = Program::compile(&DIALECT, source).await?;
    let raw: RawHeader = program.header()?;
    program.check_name(&raw.name, name)?;
    let header = Header::from_raw(raw).map_err(|error| program.header_error(error))?;
    Ok((header, program))
}

impl Header {
    fn from_raw(raw: RawHeader) -> Result<Self> {
        let firings_per_hour = raw.limits.firings_per_hour;
        if !(1..=MAX_FIRINGS_PER_HOUR).contains(&firings_per_hour) {
            bail!("limits.firings_per_hour must be 1 to {MAX_FIRINGS_PER_HOUR}");
        }
        if !(1..=MAX_TRIGGERS).contains(&raw.triggers.len()) {
            bail!(r#"triggers must list 1 to {MAX_TRIGGERS}, like ["idle"]"#);
        }
        let mut triggers = Vec::new();
        for (index, written) in raw.triggers.iter().enumerate() {
            let trigger = check_trigger(written, firings_per_hour);
            triggers.push(trigger.with_context(|| format!("triggers[{index}]"))?);
        }
        let mut network = Vec::new();
        for text in raw.network {
            let pattern = text.parse().map_err(|error| anyhow!("network: {text:?}: {error}"))?;
            network.push((text, pattern));
        }
        let RawHeader { description, args, secrets, workflows, tools, .. } = raw;
        Ok(Self {
            description,
            triggers,
            args,
            firings_per_hour,
            network,
            secrets,
            workflows,
            tools,
        })
    }

    /// Checks given arguments against the declared ones, and fills in the defaults.
    pub fn resolve_args(&self, given: Map<String, Value>) -> Result<Map<String, Value>> {
        let mut args = self.args.clone();
        for (name, value) in given {
            let Some(default) = args.get_mut(&name) else {
                let declared = Value::from(self.args.clone());
                bail!("it has no argument {name:?}; it declares {declared}");
            };
            if !default.is_null() && discriminant(default) != discriminant(&value) {
                bail!("the argument {name} must be of the same type as {default}");
            }
            *default = value;
        }
        if let Some((name, _)) = args.iter().find(|(_, value)| value.is_null()) {
            bail!(r#"it needs the argument {name}; give {{"{name}": …}}"#);
        }
        check_storable("args", args.into())
    }
}

fn check_trigger(written: &Value, firings_per_hour: usize) -> Result<Trigger> {
    let trigger = Trigger::parse(written)?;
    if let Trigger::Schedule(schedule) = &trigger {
        schedule.check(firings_per_hour)?;
    }
    Ok(trigger)
}

/// Returns the fields of the variable `name`, if it is a map that is small enough to be stored.
pub fn check_storable(name: &str, value: Value) -> Result<Map<String, Value>> {
    let size = value.to_string().len();
    if size > MAX_STORED_BYTES {
        bail!("{name} takes {size} bytes, over the limit of 64 kB; keep less in it");
    }
    if depth(&value) > MAX_STORED_DEPTH {
        bail!("{name} is nested over {MAX_STORED_DEPTH} levels deep");
    }
    match value {
        Value::Object(fields) => Ok(fields),
        _ => bail!("{name} must stay a map; set its fields, as in `{name}.count = 1`"),
    }
}

fn depth(value: &Value) -> usize {
    let deepest_child = match value {
        Value::Array(items) => items.iter().map(depth).max(),
        Value::Object(fields) => fields.values().map(depth).max(),
        _ => None,
    };
    deepest_child.map_or(0, |depth| depth + 1)
}

pub struct AutomationChecker;

#[async_trait]
impl ScriptChecker for AutomationChecker {
    fn kind(&self) -> ScriptKind {
        ScriptKind::Automation
    }

    async fn check(&self, script: &Script) -> Result<String> {
        let (header, _) = compile(&script.name, script.source()?).await?;
        Ok(header.description)
    }
}
