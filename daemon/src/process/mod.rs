//! Child processes: their environment, supervision and sandbox.

mod env;
pub mod sandbox;

pub use env::Env;
pub use sandbox::Sandbox;
