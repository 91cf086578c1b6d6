//! The turn loop: model requests and tool calls, until a reply asks for no tool.

mod ask;
mod calls;
mod classifier;
mod compaction;
mod dispatch;
mod gate;
mod halt;
mod hooks;
mod host;
pub mod instructions;
mod live;
mod offer;
pub mod plan;
mod policy;
pub mod prompt;
mod repetition;
mod reply;
mod request;
pub mod schema;
mod scope;
mod summary;
mod toolbox;
mod turn;
mod written_call;

pub use halt::Halt;
pub use hooks::Listener;
pub use host::Host;
pub use offer::{AGENT, WORKFLOW};
pub use policy::{Listed, Source};
pub use prompt::Equipment;
pub use scope::{Role, Scope};
pub use toolbox::Toolbox;
pub use turn::run_turn;
