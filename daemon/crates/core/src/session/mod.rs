//! Sessions: their data, and the ways in which it changes. Nothing here runs a turn.
//!
//! The log is the session. [`State`] is a pure fold of the log's events and [`PrivateEntry`]s, and
//! a [`Transaction`] is the only way to change either. A [`SessionHandle`] holds both for one
//! session, and the [`Registry`] finds, loads and unloads the handles.

mod attachment;
mod automations;
mod change_count;
mod changes;
mod client;
mod clock;
mod closing;
mod error;
mod feed;
mod file_change;
mod file_watch;
mod folder;
mod fork;
mod handle;
mod handover;
mod history;
mod hook_memory;
mod id;
mod in_flight;
mod jobs;
mod json;
mod load;
mod locks;
pub(crate) mod messages;
mod naming;
mod pause;
mod private;
mod proposal;
mod provisions;
mod queue;
mod reading;
mod registry;
mod repair;
mod rewind;
mod search;
mod selection;
mod settings;
mod skills;
mod state;
#[cfg(test)]
mod tests;
pub mod tokens;
mod transaction;
mod unmarked_attachments;
mod workflows;

pub use self::changes::ContentWriter;
pub use self::client::Client;
pub use self::closing::{OUTCOME_UNKNOWN, TurnOutcome};
pub use self::error::{Error, Result};
pub use self::feed::{Change, Inbox};
pub use self::file_change::{ChangeSet, FileChange, Version, digest, for_clients};
pub use self::file_watch::{Author, content_hash};
pub use self::folder::find_rename;
pub use self::handle::SessionHandle;
pub use self::handover::{Resumption, SessionMemory};
pub use self::history::{Passage, Source};
pub use self::hook_memory::HookMemory;
pub use self::id::{new_id, new_short_id};
pub use self::json::check_depth;
pub use self::pause::{Drain, Hold, Pause};
pub use self::private::{
    AttachmentPlace, Detached, Origin, PendingMessage, Prefix, PrivateEntry, ProvidedTool,
    Resumable, Section, SharedBudget, SkillLoad, TurnKind, TurnRequest, WorkflowCall,
    WorkflowRequest,
};
pub use self::proposal::{Amendment, Proposal};
pub use self::provisions::{Provision, Provisions, UnsavedFiles};
pub use self::queue::{StartedTurn, title};
pub use self::reading::Subscriber;
pub use self::registry::{DeletionGuard, Registry};
pub use self::rewind::Rewinding;
pub use self::search::Query;
pub use self::selection::Selection;
pub use self::settings::{difference, overridden, updated};
pub use self::state::State;
pub use self::state::conversation::Conversation;
pub use self::state::record::Recorded;
pub use self::state::turns::Turn;
pub use self::state::workflows::Workflow;
pub use self::transaction::Transaction;
