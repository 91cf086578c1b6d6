//! Merges the work of a session's worktree into a branch.
//!
//! All that can fail happens in the worktree, which also has what the check needs. The branch then
//! only moves forward to a finished commit, so the user's checkout is never left in between.

mod attempt;
pub mod command;
mod conflicts;
mod filters;
mod hooks;
mod method;
mod removal;
mod target;
mod telling;
mod turn;
mod uncommitted;

pub use self::method::merge;
