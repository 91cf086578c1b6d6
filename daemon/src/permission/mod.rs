//! Who may do what: the policy, its rules, and the analysis of commands.

mod access;
mod boundary;
mod command;
mod folders;
mod gate;
mod path;
mod policy;
mod rule;
mod secret;

pub use access::{Access, Grant};
pub use command::{PARSE_COMMAND, left_out_note, parse_command};
pub use folders::{Folders, Stored};
pub use gate::{Request, Verdict, judge};
pub use path::{real_path, repository_root, transplant};
pub use policy::Policy;
#[cfg(any(test, fuzzing))]
pub use rule::CommandPattern;
pub use rule::{OriginPattern, Rule};
pub use secret::is_secret;
