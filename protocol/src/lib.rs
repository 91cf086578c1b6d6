//! The wire types of the cxagent daemon, and a client that speaks them.
//!
//! Each method is a struct that holds its parameters and implements [`Request`]. Protocol
//! version 1 only grows, so the structs are non-exhaustive: make them with [`build!`].
//! In what the daemon sends, a field from a later version is ignored, and a word or an event type
//! from one is read as `Unknown`.
//!
//! ```
//! use cxagent_protocol::{Prompt, Request, build};
//!
//! let prompt = build!(Prompt { session_id: "review".into(), text: "Hello".into() });
//! assert_eq!(Prompt::METHOD, "session/prompt");
//! assert_eq!(serde_json::to_string(&prompt)?, r#"{"sessionId":"review","text":"Hello"}"#);
//! # Ok::<(), serde_json::Error>(())
//! ```

#[macro_use]
mod wire;

mod agent;
mod ask;
mod attachment;
mod automation;
mod changes;
pub mod client;
pub mod code;
mod config;
mod currency;
mod daemon;
mod description;
mod event;
mod fold;
mod folder;
mod forward;
mod login;
mod mcp;
mod merge;
mod method;
mod model;
mod openrpc;
mod outcome;
pub mod paths;
mod plugin;
mod project;
pub mod prompt_history;
mod provide;
// This is for cxagent's own crates, and no part of the public API.
#[doc(hidden)]
pub mod repository;
mod request;
mod script;
mod session;
mod settings;
mod shape;
mod skill;
mod stats;
mod undo;
mod until;
mod workflow;

pub use agent::*;
pub use ask::*;
pub use attachment::*;
pub use automation::*;
pub use changes::*;
pub use config::*;
pub use currency::Currency;
pub use daemon::*;
pub use description::*;
pub use event::*;
pub use folder::*;
pub use forward::*;
pub use login::*;
pub use mcp::*;
pub use merge::*;
pub use method::openrpc;
pub use model::*;
pub use outcome::*;
pub use plugin::*;
pub use project::*;
pub use provide::*;
pub use request::{Request, Subscribe};
pub use script::*;
pub use session::*;
pub use settings::*;
pub use shape::*;
pub use skill::*;
pub use stats::*;
pub use undo::*;
pub use until::*;
pub use workflow::*;

/// The protocol version that these types describe.
pub const VERSION: u32 = 1;

/// The last notification on a connection that a restart ends. A request that has no reply by then
/// has had no effect, and can be sent to the next daemon.
pub const HANDED_OVER: &str = "daemon/handedOver";

/// The longest message that the daemon accepts.
pub const MAX_LINE_BYTES: usize = 32 * 1024 * 1024;
