//! An automation's `meta`: what a person agrees to by arming it.

use cxagent_permission::OriginPattern;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::registry::DIALECT;
use super::trigger::Trigger;
use crate::features::scripts::Source;
use crate::features::scripts::rhai::Program;

const MAX_TRIGGERS: usize = 16;
const MAX_FIRINGS_PER_HOUR: usize = 3600;
/// For `state` and for `args`, as JSON.
const MAX_STORED_BYTES: usize = 64_000;
const MAX_STORED_DEPTH: usize = 64;

pub struct Header {
    pub description: String,
    pub triggers: Vec<Trigger>,
    /// Each with its default, which is null if it must be given.
    args: Map<String, Value>,
    pub firings_per_hour: usize,
    /// Each as it is written, and as it is compared.
    pub network: Vec<(String, OriginPattern)>,
    pub secrets: Vec<String>,
    pub workflows: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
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
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Limits {
    firings_per_hour: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { firings_per_hour: 12 }
    }
}

impl Header {
    /// Compiles a script. None of it runs.
    pub async fn load(name: &str, source: &Source) -> Result<(Self, Program), String> {
        let program = Program::load(&DIALECT, source).await?;
        let written: Written = program.header()?;
        program.check_name(&written.name, name)?;
        Ok((Self::check(written).map_err(|reason| program.header_fault(reason))?, program))
    }

    fn check(written: Written) -> Result<Self, String> {
        let Written { description, triggers, args, limits, network, secrets, workflows, .. } =
            written;
        let Limits { firings_per_hour } = limits;
        if !(1..=MAX_FIRINGS_PER_HOUR).contains(&firings_per_hour) {
            return Err(format!("limits.firings_per_hour must be 1 to {MAX_FIRINGS_PER_HOUR}"));
        }
        if !(1..=MAX_TRIGGERS).contains(&triggers.len()) {
            return Err(format!(r#"triggers must list 1 to {MAX_TRIGGERS}, like ["idle"]"#));
        }
        let trigger = |written| match Trigger::read(written)? {
            Trigger::Schedule(it) => it.check(firings_per_hour).map(|()| Trigger::Schedule(it)),
            other => Ok(other),
        };
        let numbered = |(index, written)| {
            trigger(written).map_err(|reason: String| format!("triggers[{index}]: {reason}"))
        };
        let triggers = triggers.iter().enumerate().map(numbered).collect::<Result<_, _>>()?;
        let origin = |text: String| match text.parse() {
            Ok(pattern) => Ok((text, pattern)),
            Err(error) => Err(format!("network: {text:?}: {error}")),
        };
        let network = network.into_iter().map(origin).collect::<Result<_, _>>()?;
        Ok(Self { description, triggers, args, firings_per_hour, network, secrets, workflows })
    }

    /// Checks given arguments against the declared ones, and fills in the defaults.
    pub fn arguments(&self, given: Map<String, Value>) -> Result<Map<String, Value>, String> {
        let mut args = self.args.clone();
        for (name, value) in given {
            let Some(default) = args.get_mut(&name) else {
                let declared = Value::from(self.args.clone());
                return Err(format!("it has no argument {name:?}; it declares {declared}"));
            };
            if !default.is_null()
                && std::mem::discriminant(default) != std::mem::discriminant(&value)
            {
                return Err(format!("the argument {name} must be of the same type as {default}"));
            }
            *default = value;
        }
        match args.iter().find(|(_, value)| value.is_null()) {
            Some((name, _)) => {
                Err(format!(r#"it needs the argument {name}; give {{"{name}": …}}"#))
            }
            None => storable("args", args.into()),
        }
    }
}

/// Gives the fields of a map that is small enough to be kept.
pub fn storable(name: &str, value: Value) -> Result<Map<String, Value>, String> {
    let size = value.to_string().len();
    match value {
        _ if size > MAX_STORED_BYTES => {
            Err(format!("{name} takes {size} bytes, over the limit of 64 kB; keep less in it"))
        }
        _ if depth(&value) > MAX_STORED_DEPTH => {
            Err(format!("{name} is nested over {MAX_STORED_DEPTH} levels deep"))
        }
        Value::Object(fields) => Ok(fields),
        _ => Err(format!("{name} must stay a map; set its fields, as in `{name}.count = 1`")),
    }
}

fn depth(value: &Value) -> usize {
    let items = value.as_array().into_iter().flatten();
    let fields = value.as_object().into_iter().flat_map(Map::values);
    items.chain(fields).map(|inner| depth(inner) + 1).max().unwrap_or(0)
}
