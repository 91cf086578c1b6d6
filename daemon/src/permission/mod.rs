//! Who may do what: the policy, its rules, and the analysis of commands.

mod access;
mod path;
mod rule;

pub use access::{Access, Grant};
pub use path::{real_path, repository_root};
pub use rule::Rule;
