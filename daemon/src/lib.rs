//! The cxagent daemon. `docs/architecture.md` describes its layers.
#![allow(dead_code, unused_imports)]

mod config;
mod permission;
mod process;
mod provider;
mod tools;
