//! Sub-agents: the `agent` tool, and the types of agent.

mod child;
pub mod commands;
mod methods;
mod plan;
mod tool;

pub use self::child::{Assignment, Child};
pub use self::methods::{get_type, list_tools, list_types};
pub use self::tool::add_tool;
