//! What a tool is, and the parts that tools share. The tools themselves live in the features.

mod aliases;
mod arguments;
mod built_in;
mod error;
mod host;
mod interface;
mod parameter;
mod result;
mod spool;
mod workspace;

pub use self::arguments::Arguments;
pub use self::built_in::{BuiltIn, off_thread, spec, until_cancelled};
pub use self::error::ToolError;
pub use self::host::{ConnectionGate, ToolCaller, ToolHost};
pub use self::interface::{
    CallContext, Handover, Prepared, PreparedCall, SingleEdit, Tool, ToolFlags,
};
pub use self::parameter::{Kind, Parameter, optional, required, required_list};
pub use self::result::{Gist, ImageData, ToolEffect, ToolResult};
pub use self::spool::{NOTE_BYTES, Spool, cap, line_cap};
pub use self::workspace::Workspace;
