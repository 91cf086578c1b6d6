//! The tools `glob` and `grep`, and the parts that they share.

mod count;
mod findings;
mod glob;
mod grep;
mod links;
mod pattern;
mod printer;
mod tally;
#[cfg(test)]
mod tests;
mod walk;

pub use self::glob::GLOB;
pub use self::grep::GREP;
