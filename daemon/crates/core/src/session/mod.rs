//! Sessions. This layer holds their data and runs nothing.
//!
//! The log is the session: [`State`] is a pure fold of its events and [`PrivateEntry`]s, and an [`Transaction`] is
//! the only way to change either.

mod asks;
mod automations;
mod checkpoints;
mod closing;
mod conversation;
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
mod private;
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
mod transaction;
mod turns;
mod workflows;

pub use self::checkpoints::FileEdit;
pub use self::closing::TurnOutcome;
pub use self::conversation::Conversation;
pub use self::error::{Error, Result};
pub use self::feed::{Change, Inbox};
pub use self::handle::SessionHandle;
pub use self::id::{new_id, new_short_id};
pub use self::json::check_depth;
pub use self::private::{
    Origin, PendingMessage, Prefix, PrivateEntry, Section, TurnKind, TurnRequest,
};
pub use self::queue::{StartedTurn, title};
pub use self::reading::Subscriber;
pub use self::registry::{DeletionGuard, Registry};
pub use self::settings::{difference, overridden, updated};
pub use self::skills::SkillLoad;
pub use self::state::State;
pub use self::transaction::Transaction;
pub use self::workflows::{SharedBudget, Workflow, WorkflowRequest};
