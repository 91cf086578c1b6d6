//! Finds the providers that a new user already has, and writes one to the config.

mod methods;
mod sources;

pub use self::methods::{apply_setup, find_providers};
