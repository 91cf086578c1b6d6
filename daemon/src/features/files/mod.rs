//! The tools that read, search and edit files.

pub mod edit;
pub mod file;
pub mod image;
mod look_alike;
mod methods;
mod near_name;
pub mod notebook;
mod pdf;
pub mod read;
pub mod search;
mod target;
#[cfg(test)]
pub mod testing;

pub use self::methods::find_files;
pub use self::pdf::{CONVERT_PDF, convert_pdf};
pub use self::target::Target;
