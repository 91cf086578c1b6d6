//! The names of tools that features other than their own refer to.

/// The tool that starts a sub-agent.
pub const AGENT: &str = "agent";

/// Every built-in tool, whether or not a session is offered it.
pub const BUILT_IN: &[&str] = &[
    AGENT,
    "apply_patch",
    "ask_user",
    "automation",
    "glob",
    "grep",
    "http_request",
    "job",
    "load_tool",
    "read_file",
    "recall",
    "replace_in_file",
    "run_shell",
    "skill",
    "todowrite",
    "use_tool",
    "web_fetch",
    "workflow",
    "write_file",
];
