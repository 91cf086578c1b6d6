//! Lua plugins, which add tools, hooks and slash commands.

pub mod commands;
mod guards;
mod instance;
mod loading;
mod lua;
mod methods;
mod plugin_command;
mod registry;
mod toolset;

pub use self::lua::{RUN_LUA, run_lua};
pub use self::methods::{check, keep_if_guard, list, reload};
pub use self::plugin_command::{Command, cancel_commands, commands};
pub use self::registry::Plugins;
