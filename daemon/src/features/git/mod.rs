//! Worktrees for sessions, and `/diff`.

pub mod diff;
mod worktrees;

pub use self::worktrees::{Kept, create_in_worktree, release_worktrees};
