//! Workflows: scripts that direct sub-agents.

mod director;
mod header;
mod journal;
mod methods;
mod run;
mod task;
mod tool;
mod trial;
pub mod words;

pub use self::header::{DIALECT, check};
pub use self::methods::{get, list, resume, start, stop, validate, wait};
pub use self::run::{Runs, recover, stop_all};
pub use self::tool::WorkflowTool;
