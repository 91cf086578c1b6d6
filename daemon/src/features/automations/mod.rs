//! Automations: Rhai scripts that react to a session's events and to the clock, with no client
//! attached.

mod body;
pub mod commands;
mod dry_run;
mod event;
mod firing;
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
mod watcher;

pub use self::header::{AutomationChecker, DIALECT};
pub use self::methods::{arm, disarm, history, list, validate};
pub use self::registry::{ArmedEnvs, Automations};
pub use self::tool::AutomationTool;
pub use self::watcher::recover;
