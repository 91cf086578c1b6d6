//! The tool `apply_patch`, which GPT models get in the place of `replace_in_file`.

mod draft;
pub mod hunks;
pub mod parse;
#[cfg(test)]
mod tests;
mod tool;

pub use self::tool::offer_patch_tool;
