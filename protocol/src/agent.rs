//! The methods on the types of sub-agent, and on the tools that a session offers its model.

use macro_rules_attribute::apply;

/// Lists the types of sub-agent: the shipped ones, and then the user's own.
#[apply(params)]
pub struct ListAgentTypes {
    /// Asks whether this session can start them, and adds the types of its project.
    pub session_id: Option<String>,
    /// Without a session, adds the types of this folder's project.
    pub cwd: Option<std::path::PathBuf>,
}

#[apply(shape)]
pub struct AgentTypes {
    pub types: Vec<AgentTypeInfo>,
    /// Set when no sub-agent can be started, because the tool `agent` is withheld.
    pub withheld_by: Option<Withholder>,
    /// The same for people.
    pub text: String,
}

/// Describes one type of sub-agent.
#[apply(params)]
pub struct GetAgentType {
    pub name: String,
    /// Also looks among the types of this folder's project.
    pub cwd: Option<std::path::PathBuf>,
}

#[apply(shape)]
pub struct AgentTypeReport {
    #[serde(flatten)]
    pub info: AgentTypeInfo,
    /// The same for people.
    pub text: String,
}

#[apply(shape)]
pub struct AgentTypeInfo {
    pub name: String,
    pub shipped: bool,
    /// What the parent reads, and chooses the type by.
    pub description: Option<String>,
    /// What the child reads.
    pub briefing: Option<String>,
    /// Absent when it is the parent's, as with `maxTurns` and `tools`.
    pub provider: Option<String>,
    pub max_turns: Option<u32>,
    /// A tool selection.
    pub tools: Option<Vec<String>>,
    /// Whether the gate lets it change nothing, other than a planner's plan.
    #[serde(default)]
    pub read_only: bool,
}

/// Lists the tools that a session's next turn would offer, and then those that are withheld.
#[apply(params)]
pub struct ListTools {
    pub session_id: String,
    /// A selection to try, as a prompt would give it in `overrides`.
    pub tools: Option<Vec<String>>,
}

#[apply(shape)]
pub struct Tools {
    pub tools: Vec<ToolInfo>,
}

#[apply(shape)]
pub struct ToolInfo {
    pub name: String,
    /// What the model is told of a tool on offer.
    pub description: Option<String>,
    pub withheld_by: Option<Withholder>,
}

/// What keeps a tool from a model.
#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Withholder {
    /// The key `llmAgent.tools`.
    #[default]
    Config,
    /// The session's `tools`.
    Session,
    /// The `tools` in a prompt's `overrides`.
    Prompt,
    /// Being a sub-agent of that type.
    AgentType,
    /// The delegation `single`.
    Mode,
    /// The conversation began with nobody there to answer.
    Unattended,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}
