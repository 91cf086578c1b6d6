//! Worktrees for sessions, and `/diff`.

mod contents;
pub mod diff;
mod worktrees;

pub use self::worktrees::{Kept, add_worktree, release_worktree, release_worktrees};
