//! The shell tool and its background jobs.

mod advice;
mod caches;
pub mod commands;
mod confinement;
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

pub use self::job_tool::JOB;
pub use self::launch::describe as describe_exit;
pub use self::program::{CommandLine, Program};
pub use self::tool::{CHECK, TOOL};
