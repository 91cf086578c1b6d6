//! The config's hooks, which are commands that keep to the contract of Claude Code's.

mod condition;
mod handler;
mod input;
mod invocation;
mod line_ends;
pub mod output;
mod tools;
mod transcript;

pub use self::handler::add_to_toolset;
