//! The shell tool and its background jobs.

mod advice;
mod caches;
pub mod commands;
mod confinement;
mod git_hooks;
mod package_settings;
mod stop;
mod tool;
mod transcript;

pub use self::tool::{CHECK, TOOL};
