//! The trust and the rules of folders, and the edit mode.

pub mod commands;
mod methods;
mod withholding;

pub use self::methods::{add_rule, folder, get_folder, list_rules, remove_rule, trust_folder};
pub use self::withholding::check_files;
