//! The types of sub-agent: the shipped ones, and what the keys under `agents` make of them.

use std::sync::Arc;

use cxagent_protocol::Effort;

use super::section::Section;
use super::{selection, value};

/// Each shipped type has a name, a step cap and a text. The text's first paragraph is the
/// description, and the rest is the briefing.
const SHIPPED: [(&str, Option<u32>, &str); 6] = [
    (AgentType::DEFAULT, None, include_str!("general.md")),
    ("explore", Some(30), include_str!("explore.md")),
    ("review", None, include_str!("review.md")),
    ("test", None, include_str!("test.md")),
    (AgentType::PLANNER, Some(40), include_str!("planner.md")),
    ("builder", None, include_str!("builder.md")),
];

/// The shipped types whose briefing says that they change nothing.
const READ_ONLY: [&str; 3] = ["explore", "review", AgentType::PLANNER];

/// A type of sub-agent. A field that is not set is inherited from the parent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentType {
    pub name: String,
    pub is_shipped: bool,
    /// Only the parent reads this.
    pub description: Option<String>,
    /// Only the child reads this.
    pub briefing: Option<String>,
    pub provider: Option<String>,
    pub effort: Option<Effort>,
    pub max_turns: Option<u32>,
    pub tools: Option<Vec<String>>,
    /// The names of the MCP servers that it gets.
    pub mcp: Option<Vec<String>>,
    /// The gate lets it change nothing, other than a planner's plan.
    pub is_read_only: bool,
}

impl AgentType {
    pub const DEFAULT: &str = "general";
    pub const PLANNER: &str = "planner";

    pub(super) fn is_shipped_name(name: &str) -> bool {
        SHIPPED.iter().any(|(shipped, ..)| *shipped == name)
    }

    fn shipped() -> impl Iterator<Item = Self> {
        SHIPPED.into_iter().map(|(name, max_turns, text)| {
            let mut parts = text.splitn(2, "\n\n").map(|part| part.trim().to_owned());
            let description = parts.next();
            let briefing = parts.next();
            Self {
                name: name.into(),
                is_shipped: true,
                description,
                briefing,
                max_turns,
                is_read_only: READ_ONLY.contains(&name),
                ..Self::default()
            }
        })
    }
}

/// The shipped types, and then the user's own.
pub fn read(root: &mut Section, providers: &[String]) -> Vec<Arc<AgentType>> {
    let mut types: Vec<_> = AgentType::shipped().collect();
    for (name, configured) in root.sections("agents", |name, keys| read_type(name, keys, providers))
    {
        if !selection::is_name(&name) {
            let name = format!("{name:.80}");
            let problem =
                format!("can't have a type {name:?}: use up to 64 letters, digits, _ and -");
            root.error("agents", problem);
        }
        match types.iter_mut().find(|known| known.name == name) {
            Some(shipped) => *shipped = configured,
            None => types.push(configured),
        }
    }
    types.into_iter().map(Arc::new).collect()
}

fn read_type(name: &str, keys: &mut Section, providers: &[String]) -> AgentType {
    let base = match AgentType::shipped().find(|shipped| shipped.name == name) {
        Some(shipped) => {
            for key in ["description", "briefing"] {
                if keys.get(key, |_| Ok(())).is_some() {
                    keys.warn(key, "is ignored, as this type is shipped; give yours another name");
                }
            }
            shipped
        }
        None => AgentType {
            name: name.into(),
            description: keys.get("description", value::text),
            briefing: keys.require("briefing", value::text),
            ..AgentType::default()
        },
    };
    // An error would put the whole config out of use, for a type that may never be called.
    let provider = keys.get("provider", value::text);
    if provider
        .as_ref()
        .is_some_and(|name| value::instance_name(providers)(&name.as_str().into()).is_err())
    {
        let names = providers.join(", ");
        keys.warn("provider", format!("names no instance, so this type fails; use one of {names}"));
    }
    let is_read_only = keys.get("readOnly", value::boolean).unwrap_or(base.is_read_only);
    let chooses_servers = keys.has("mcp");
    let servers = keys.list("mcp", value::text);
    if is_read_only && !servers.is_empty() {
        keys.warn("mcp", "is ignored, as a read-only type gets no MCP tools");
    }
    AgentType {
        provider,
        effort: keys.get("effort", value::effort),
        mcp: chooses_servers.then_some(servers),
        max_turns: keys.get("maxTurns", value::count(0)).or(base.max_turns),
        tools: selection::read(keys),
        is_read_only,
        ..base
    }
}
