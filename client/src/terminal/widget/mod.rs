//! The parts that take keys and give rows. None of them talks to the daemon.

mod ask;
mod chooser;
mod composer;
mod editor;
mod labels;
mod menu;
mod pager;
mod palette;
mod search;
mod vi;

pub use ask::AskForm;
pub use chooser::{Choice, Chooser, Decision};
pub use composer::{Composer, Submission};
pub use editor::Editor;
pub use labels::Image;
pub use menu::{Menu, numbered};
pub use pager::Pager;
pub use palette::{Mention, mentions};
