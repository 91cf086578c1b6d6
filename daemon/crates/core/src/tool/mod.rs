//! What a tool is, and the parts that tools share. The tools themselves live in the features.

mod arguments;
mod built_in;
mod interface;
mod spool;

pub use self::arguments::{Arguments, Kind, Parameter, optional, required, required_list};
pub use self::built_in::{BuiltIn, Prepared, off_thread, spec, until_cancelled};
pub use self::interface::{
    Asker, CallContext, ImageData, Keep, Nest, PreparedCall, Regate, Tool, ToolResult, Workspace,
};
pub use self::spool::{NOTE_ROOM, Spool, cap, line_cap};
