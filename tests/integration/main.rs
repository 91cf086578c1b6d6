//! Tests through the real programs and their socket, one module per feature.
#![allow(clippy::unwrap_used)]

mod agents;
mod automations;
mod backups;
mod cli;
mod compatibility;
mod config;
mod context;
mod doctor;
mod editors;
mod isolation;
mod lifecycle;
mod manual;
mod mcp;
mod network;
mod newer_daemon;
mod permissions;
mod plugins;
mod promises;
mod providers;
mod recovery;
mod scripts;
mod sessions;
mod setup;
mod skills;
mod slash_commands;
mod stats;
mod storage;
mod support;
mod terminal;
mod tools;
mod traffic;
mod transport;
mod turns;
mod undo;
mod workflows;
