//! Usage statistics over all sessions.

pub mod commands;
mod format;
mod methods;

pub use self::methods::{clear, get};
