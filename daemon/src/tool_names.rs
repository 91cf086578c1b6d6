//! The names of tools that features other than their own refer to.

/// The tool that starts a sub-agent.
pub const AGENT: &str = "agent";
