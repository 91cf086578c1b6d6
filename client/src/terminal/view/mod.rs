//! What a session looks like: pure functions from events to rows. Nothing here does I/O.

mod card;
mod changed_words;
mod child_work;
mod command_output;
mod conversation;
mod diff;
mod listing;
mod markdown;
mod panel;
mod reply;
mod request;
mod rows;
mod standing;
mod state;
mod status;
mod table;
#[cfg(test)]
mod tests;
mod turn_end;
mod workflow;

pub use child_work::ChildWork;
pub use command_output::{command, heading};
pub use conversation::Conversation;
pub use diff::diff;
pub use listing::{Column, Listing, change_count, line_count};
pub use panel::Panel;
pub use request::request;
pub use rows::{INDENT, hints, indented, muted, paragraph, rule, tail, wrapped};
pub use standing::{Group, Standing, is_merged};
pub use state::State;
pub use status::status_line;
pub use workflow::running_workflow;
