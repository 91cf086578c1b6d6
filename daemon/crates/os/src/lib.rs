//! Child processes: their environment, supervision and sandbox.

mod alarm;
mod attributes;
mod capture;
mod console;
mod control;
pub mod descriptor;
mod env;
mod fork_server;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod git;
mod heap;
mod helper;
mod idle_supervisors;
mod job;
mod jobs;
mod parcel;
mod pipe;
mod plain_text;
mod private_file;
mod process_tree;
pub mod requester;
pub mod sandbox;
mod scratch;
mod screen;
mod spawn;
mod supervised;
mod supervisor;
mod watchdog;

pub use self::alarm::sleep_until;
pub use self::capture::{Capture, Captured, TimedOut, capture};
pub use self::console::{CTRL_C, CTRL_D, Console, Input};
pub use self::env::{Env, names_a_credential, without_logins};
pub use self::fork_server::{FORK_SUPERVISORS, fork_supervisors};
pub use self::git::{Git, GitWrapper, git, git_parameters, git_within};
pub use self::heap::trim_heap;
pub use self::helper::{
    Helper, HelperError, HelperLimits, OWN_BINARY, cpu_time, helper, limit, receive_request,
    send_reply,
};
pub use self::job::{Confinement, Job, JobInfo, NewJob};
pub use self::jobs::Jobs;
pub use self::parcel::Parcel;
pub use self::pipe::OutputPipe;
pub use self::private_file::write_private;
pub use self::process_tree::descends_from_command;
pub use self::scratch::{Scratch, make_private_dir};
pub use self::supervised::{Exit, Launch, Supervised};
