//! The built-in tools.

mod tool;

pub use tool::*;
