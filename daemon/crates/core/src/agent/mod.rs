//! The turn loop: model requests and tool calls, until a reply asks for no tool.

mod abort;
mod ask;
mod calls;
mod classifier;
mod compaction;
mod completion;
mod context;
mod core;
mod delivery;
mod deltas;
mod dispatch;
mod execute;
mod gate;
mod hook_dispatch;
mod hooks;
mod offer;
mod outside_changes;
pub mod plan;
mod policy;
mod prompt;
mod recorder;
mod recording;
mod recovery;
mod repetition;
mod reply;
mod request;
mod runner;
pub mod schema;
mod summary;
#[cfg(test)]
mod tests;
mod toolset;
mod turn;
mod window;
mod written_call;

pub use self::abort::TurnAbort;
pub use self::context::{AgentContext, Role};
pub use self::core::Core;
pub use self::hooks::{HandlerContext, HookEvent, HookHandler, HookOutcome};
pub use self::policy::{ListedRule, RuleSource};
pub use self::recorder::Recorder;
pub use self::recovery::finish_records;
pub use self::runner::ToolRunner;
pub use self::toolset::Toolset;
pub use self::turn::run_turn;
