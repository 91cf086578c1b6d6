//! Tests through the real programs and their socket, one module per feature.
#![allow(clippy::unwrap_used)]

mod cli;
mod context;
mod layering;
mod lifecycle;
mod permissions;
mod promises;
mod recovery;
mod scripts;
mod sessions;
mod slash_commands;
mod storage;
#[allow(dead_code, unused_imports)]
mod support;
mod tools;
mod transport;
mod turns;
