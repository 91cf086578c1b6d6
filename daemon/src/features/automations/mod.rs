//! Automations: scripts that react to a session's events and to the clock.

mod body;
pub mod commands;
mod event;
mod fire;
mod format;
mod handle;
mod header;
mod http;
mod message;
mod methods;
mod rate;
mod registry;
mod state;
#[cfg(test)]
mod tests;
mod tool;
mod trigger;
mod untrusted;
mod watch;

pub use self::methods::{arm, disarm, history, list, validate};
pub use self::registry::{Automations, DIALECT, check, recover};
pub use self::tool::AutomationTool;
