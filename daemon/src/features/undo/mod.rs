//! Taking turns and their edits back, and forking a session.

pub mod commands;
mod methods;
mod restore;

pub use self::methods::{fork, rewind};
