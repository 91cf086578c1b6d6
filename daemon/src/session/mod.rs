//! Sessions. This layer holds their data and runs nothing.
//!
//! The log is the session: [`State`] is a pure fold of its events and [`Aside`]s, and an [`Edit`] is
//! the only way to change either.

mod aside;
mod asks;
mod automations;
mod checkpoints;
mod closing;
mod conversation;
mod edit;
mod error;
mod feed;
mod folder;
mod fork;
mod handle;
mod id;
mod jobs;
mod json;
mod load;
mod locks;
mod naming;
mod queue;
mod reading;
mod registry;
mod repair;
mod rewind;
mod settings;
mod skills;
mod state;
#[cfg(test)]
mod tests;
pub mod tokens;
mod turns;
mod workflows;

pub use aside::{Aside, Draft, Memory, Order, Origin, Prefix, Section, Task};
pub use checkpoints::FileEdit;
pub use closing::Ending;
pub use conversation::Conversation;
pub use edit::Edit;
pub use error::{Error, Result};
pub use feed::{Change, Inbox};
pub use handle::Handle;
pub use id::{new_id, new_short_id};
pub use json::check_depth;
pub use queue::{Run, title};
pub use reading::Follower;
pub use registry::{Doomed, Registry};
pub use settings::{difference, overridden, updated};
pub use skills::SkillLoad;
pub use state::State;
pub use workflows::{SharedBudget, Workflow, WorkflowOrder};
