//! Finds the providers and the settings that a new user already has, and writes them to the config.

mod methods;
mod sources;

pub use self::methods::{apply_setup, find_providers, import_config};
