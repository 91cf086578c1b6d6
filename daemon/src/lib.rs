//! The cxagent daemon. `docs/architecture.md` describes its parts.
// A sub-agent's turn is a deeply nested future.
#![recursion_limit = "256"]

mod app;
mod capacity;
mod daemon;
mod features;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod invocation;
mod lifecycle;
mod locks;
mod order;
mod params;
mod parcels;
mod peer;
mod rpc;
mod slash;
mod tool_names;
mod toolset;

pub use self::app::main;
