//! Workflows: Rhai scripts that run sub-agents in the background.

pub mod commands;
mod dry_run;
mod format;
mod header;
mod journal;
mod methods;
mod recovery;
mod registry;
mod run;
mod script;
mod task;
mod tool;

pub use self::header::{DIALECT, WorkflowChecker};
pub use self::methods::{get, list, resume, start, stop, validate, wait};
pub use self::recovery::recover;
pub use self::registry::Workflows;
pub use self::run::stop_all;
pub use self::tool::WorkflowTool;
