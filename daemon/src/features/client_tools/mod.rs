//! Tools that a client runs. A call is a `tool.started` that names the client, which answers with
//! `tool/result`.

mod calls;
mod methods;
mod tool;

pub use self::calls::OpenCalls;
pub use self::methods::{accept_result, provide};
pub use self::tool::add;
