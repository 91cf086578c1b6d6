//! Showing what a session changed, taking turns back and bringing them back, and forking a session.

mod changes;
pub mod commands;
mod disk;
mod methods;
mod patch;
mod plan;
mod restore;
mod revert;
mod telling;
mod turn_list;

pub use self::changes::changes;
pub use self::methods::{fork, redo, rewind};
pub use self::revert::revert;
