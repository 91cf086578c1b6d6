//! Instruction files such as `CXAGENT.md`.

pub mod commands;
mod files;
mod project;

pub use self::files::add;
pub use self::project::{LinkBoundary, Project};
