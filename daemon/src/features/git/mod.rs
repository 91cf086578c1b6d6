//! Worktrees for sessions, and `/diff`.

mod contents;
pub mod diff;
mod filling;
mod filters;
mod setup;
mod submodules;
mod worktree_list;
mod worktrees;

pub use self::contents::ignored_work;
pub use self::filters::disarm_filters;
pub use self::setup::set_up_worktree;
pub use self::submodules::{Submodule, follow_index};
pub use self::worktrees::{
    KeptWorktree, NewWorktree, add_worktree, git_in, lock_name, lock_worktree, release_worktree,
    release_worktrees,
};
