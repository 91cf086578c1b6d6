//! Usage statistics over all sessions.

pub mod commands;
mod methods;

pub use self::methods::{clear, get};
