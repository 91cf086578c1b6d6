//! The shell tool and its background jobs.

mod advice;
mod caches;
pub mod commands;
mod confinement;
mod follower;
mod git_hooks;
mod job_report;
mod job_tool;
mod launch;
mod package_settings;
mod program;
mod stop;
mod tool;
mod transcript;
pub mod typed;

pub use self::follower::{Follower, describe as describe_exit};
pub use self::job_tool::JOB;
pub use self::program::{CommandLine, Program};
pub use self::tool::{CHECK, TOOL};
