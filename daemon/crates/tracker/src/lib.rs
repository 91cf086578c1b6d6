//! Finds what changes in a project while a command runs, and has the old content at hand.
//!
//! Each project has an *index*: a list of its paths with a copy of each file. A watch says which
//! paths to look at again, and the whole tree is scanned when the watch can't be trusted. While a
//! *mark* is open, each difference from the index goes into a *journal* for the mark's session, in
//! the same commit that updates the index. The journal keeps it until the session has stored it.
//!
//! All of this is disposable, works without git, and knows sessions only by their ids. Every call blocks.

mod activity;
mod checkout_watch;
mod content;
mod entry;
mod error;
mod index;
mod origin;
mod project;
mod scan;
mod store;
mod survey;
#[cfg(test)]
mod tests;
mod tracked;
mod tracker;
mod watch;

pub use self::activity::{Author, PathTest};
pub use self::checkout_watch::CheckoutWatch;
pub use self::entry::{Change, Entry, Kind, MAX_COPIED_BYTES};
pub use self::error::Error;
pub use self::index::Limits;
pub use self::project::Project;
pub use self::store::Journaled;
pub use self::survey::{IgnoredFolder, Survey, Viewer};
pub use self::tracked::GitFiles;
pub use self::tracker::{Claim, Mark, Place, Recovered, Tracker};
