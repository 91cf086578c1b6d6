//! Making, finding and configuring sessions, and sending them prompts.

mod asks;
mod attachments;
mod changes;
pub mod commands;
mod methods;
mod output;
mod prompt_history;
mod prompts;
mod retention;
mod settings;
mod strictness;

pub use self::asks::{answer, list_asks};
pub use self::changes::{report_trust, subscribe_daemon, subscribe_session};
pub use self::methods::{configure, create, describe, erase, events, get, list, name_taken};
pub use self::output::read_output;
pub use self::prompts::{
    cancel, compress, prompt, prompt_as, resume, start_command_turn, submit, submit_with_id, wait,
};
pub use self::retention::delete_expired;
