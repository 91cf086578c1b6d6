//! Child processes: their environment, supervision and sandbox.

mod attributes;
mod capture;
mod control;
mod env;
mod family;
mod git;
mod helper;
mod jobs;
mod pipe;
pub mod requester;
pub mod sandbox;
mod supervised;
mod supervisor;

pub use attributes::Attributes;
pub use capture::{Capture, Captured, capture};
pub use env::{Env, names_a_credential};
pub use family::descends_from_command;
pub use git::{Git, GitWrapper, git, git_within};
pub use helper::{OWN_BINARY, cpu_time, helper, limit};
pub use jobs::Jobs;
pub use pipe::OutputPipe;
pub use sandbox::Sandbox;
pub use supervised::{Exit, Launch, Supervised};
pub use supervisor::{SUPERVISE, supervise};
