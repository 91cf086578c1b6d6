//! The SQLite databases: [`Store`] for the sessions, and [`History`] for the statistics.
//!
//! The store keeps JSON text, and knows nothing of what that means. Private entries are in the table
//! `asides`, and the automations' state is in `agendas`.

mod automations;
mod backup;
mod bulk;
mod columns;
mod database;
mod deletion;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod history;
mod log;
mod packs;
mod pages;
mod progress;
mod read;
mod records;
mod salvage;
mod sessions;
mod space;
mod sqlite;
mod syncer;
mod writer;

pub use self::backup::{Replacement, back_up};
pub use self::error::StoreError;
pub use self::history::{Fact, History, MAIN_AGENT};
pub use self::log::Log;
pub use self::progress::Recent;
pub use self::read::{Cursor, Page, SessionRow};
pub use self::records::{AutomationRecord, Batch, Key, Listing, Record};
pub use self::sessions::Store;
