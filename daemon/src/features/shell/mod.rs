//! The shell tool and its background jobs.

mod advice;
pub mod commands;
mod confinement;
mod tool;
mod transcript;

pub use self::tool::TOOL;
