//! Making, finding and configuring sessions, and sending them prompts.

mod asks;
mod attachments;
mod changes;
pub mod commands;
mod configure;
mod create;
mod delegation;
mod deletion;
mod describe;
mod excerpts;
mod going_on;
mod labels;
mod listing;
mod output;
mod prompt_history;
mod prompts;
mod retention;
pub mod status;
mod steering;
mod strictness;
mod turns;
pub mod until;

pub use self::asks::{answer, get_ask, list_asks};
pub use self::attachments::read_attachment;
pub use self::changes::{events, report_trust, subscribe_daemon, subscribe_session};
pub use self::configure::configure;
pub use self::create::{create, name_taken};
pub use self::deletion::{delete_expired, erase};
pub use self::describe::{describe, get};
pub use self::going_on::go_on;
pub use self::listing::list;
pub use self::output::read_output;
pub use self::prompts::{
    USER_ORIGIN, cancel, compress, prompt, prompt_as, resume, start_command_turn, wait,
};
pub use self::turns::{run_from, submit, submit_with_id};
