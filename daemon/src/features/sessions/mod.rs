//! Making, finding and configuring sessions, and sending them prompts.

mod asks;
mod attachments;
mod changes;
pub mod commands;
pub mod context;
mod methods;
mod output;
mod prompt_history;
mod prompts;
mod retention;
mod settings;
mod strictness;
mod worktree_contents;

pub use self::asks::{answer, list_asks};
pub use self::changes::{follow, next_change, report_trust};
pub use self::methods::{
    as_asked_for, close, configure, create, delete, describe, events, find_or_make, get, list,
    name_taken,
};
pub use self::output::read_output;
pub use self::prompts::{cancel, prompt, prompt_as, resume, submit, submit_with_id, wait};
pub use self::retention::delete_expired;
pub use self::worktree_contents::{IgnoredFiles, ensure_clean, ensure_no_ignored_work};
