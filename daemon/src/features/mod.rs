//! Each folder holds the tools, methods, slash commands and prompts of one feature.

pub mod ask_user;
pub mod automations;
pub mod context;
pub mod control;
pub mod doctor;
pub mod files;
pub mod git;
pub mod hooks;
pub mod instructions;
pub mod mcp;
pub mod models;
pub mod network;
pub mod permissions;
pub mod plugins;
pub mod script_dispatch;
pub mod scripts;
pub mod sessions;
pub mod setup;
pub mod shell;
pub mod skills;
pub mod stats;
pub mod subagents;
pub mod todo;
pub mod undo;
pub mod web;
pub mod workflows;
