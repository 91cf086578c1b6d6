//! The models that can be used, and the choice of one and of its effort.

pub mod commands;
mod methods;

pub use self::methods::list;
