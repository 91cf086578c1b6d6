//! The core of the daemon: its config, its storage, sessions and the turn loop. It knows no tool.

pub mod agent;
pub mod config;
pub mod lines;
pub mod session;
pub mod store;
pub mod tool;
