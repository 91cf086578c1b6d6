//! Worktrees for sessions, and `/diff`.

mod contents;
pub mod diff;
mod worktrees;

pub use self::worktrees::{KeptWorktree, add_worktree, release_worktree, release_worktrees};
