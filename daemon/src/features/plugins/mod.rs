//! Lua plugins, which add tools, hooks and slash commands.

pub mod commands;
mod guards;
mod hooks;
mod instance;
mod loading;
mod lua;
mod manifests;
mod methods;
mod plugin_command;
mod process;
mod registry;
mod toolset;

pub use self::lua::messages::RUN_LUA;
pub use self::lua::run_lua;
pub use self::methods::{PluginChecker, list, reload};
pub use self::plugin_command::{Command, cancel_commands, commands};
pub use self::registry::Plugins;
