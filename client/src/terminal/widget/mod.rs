//! The parts that take keys and give rows. None of them talks to the daemon.

mod ask;
mod composer;
mod editor;
mod menu;
mod pager;
mod palette;

pub use ask::AskForm;
pub use composer::{Composer, Submission};
pub use editor::Editor;
pub use menu::{Menu, numbered};
pub use pager::Pager;
