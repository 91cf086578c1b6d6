//! Workflows: scripts that direct sub-agents.

mod header;

pub use self::header::{DIALECT, check};
