//! MCP servers, which the sessions share.

mod arguments;
mod catalog;
mod choice;
pub mod commands;
mod connection;
mod contained;
mod doctor;
mod failure;
mod http;
mod leases;
mod login;
mod meter;
mod methods;
mod names;
mod oauth;
mod on_demand;
mod own;
mod place;
mod pool;
mod result;
mod schema;
mod server;
mod server_spec;
mod session_server;
mod stdio;
mod tool;
mod toolset;
mod unicode;
mod untrusted;

pub use self::doctor::check_mcp_servers;
pub use self::methods::{
    call_mcp_tool, end_mcp_login, list_mcp_servers, reload_mcp_servers, start_mcp_login,
    wait_for_mcp_login,
};
pub use self::names::is_tool_name;
pub use self::own::OwnServers;
pub use self::pool::McpPool;
pub use self::schema::{Portable, adapt as adapt_schema};
pub use self::toolset::add_mcp_servers;
