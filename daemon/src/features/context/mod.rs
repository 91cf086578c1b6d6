//! Showing, clearing and summarising what the model is sent, and recalling what has left it.

pub mod aside;
pub mod commands;
mod recall;

pub use self::recall::RecallTool;
