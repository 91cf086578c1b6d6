//! The tools that write files. Each writes through [`commit::commit`].

mod amend;
mod attributes;
mod blanks;
mod cells;
mod change;
mod changed;
mod commit;
mod create;
mod diff;
mod disk;
mod excerpt;
mod hidden_keys;
pub mod indentation;
pub mod locked_file;
mod loose;
mod occurrences;
pub mod patch;
mod replace;
#[cfg(test)]
mod tests;
mod tools;
pub mod utf16;
pub mod view;

pub use self::disk::{Lock, replace};
pub use self::tools::{REPLACE, WRITE};
