//! The shell tool and its background jobs.

mod advice;
pub mod commands;
mod tool;
mod transcript;

pub use self::tool::TOOL;
