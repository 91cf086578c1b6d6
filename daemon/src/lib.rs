//! The cxagent daemon. `docs/architecture.md` describes its layers.

mod agent;
mod app;
mod commands;
mod config;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod mcp;
mod permission;
mod process;
mod provider;
mod rpc;
mod script;
mod service;
mod session;
mod skills;
mod store;
mod subagent;
mod tools;

pub use app::main;
