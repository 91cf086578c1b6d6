//! Workflows: scripts that direct sub-agents.

pub mod commands;
mod director;
mod format;
mod header;
mod journal;
mod methods;
mod run;
mod task;
mod tool;
mod trial;

pub use self::header::{DIALECT, check};
pub use self::methods::{get, list, resume, start, stop, validate, wait};
pub use self::run::{Workflows, recover, stop_all};
pub use self::tool::WorkflowTool;
