//! Who may do what: the policy, its rules, and the analysis of commands.

mod access;
mod boundary;
mod command;
mod folders;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gate;
mod network;
mod path;
mod policy;
mod protection;
mod rule;
mod secret;
mod visibility;
mod withholding;

pub use self::access::{Access, Grant};
pub use self::boundary::shared_git_dir;
pub use self::command::{PARSE_COMMAND, left_out_note, parse_command, stopped_jobs};
pub use self::folders::{Folders, Stored};
pub use self::gate::{Request, Verdict, contained_grant, covers, judge};
pub use self::network::{Domain, Endpoint, Host, Reach};
pub use self::path::{project_root, real_path, transplant};
pub use self::policy::Policy;
pub use self::protection::{GitAccess, Inventory, Protection, Repository, is_blank_repository};
pub use self::rule::{
    APPLY_PATCH, COMPOUND_NAMES, CommandPattern, DOMAIN, OriginPattern, PathPattern, RUN_SHELL,
    Rule, compile_glob, is_same_tool,
};
pub use self::secret::{holds_secret, is_secret};
pub use self::visibility::Visibility;
pub use self::withholding::Withholding;
