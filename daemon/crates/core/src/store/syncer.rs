//! The thread that waits for the disk after commits and tidies the file, so that no session has to.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, mem, thread};

use parking_lot::Mutex;

use super::database::Database;
use super::error::{Cause, StoreError};
use super::packs::Run;
use super::space;
use super::sqlite::KEPT_LOG_BYTES;

/// Commits gather this long for one sync.
const SYNC_DELAY: Duration = Duration::from_millis(400);
/// The write-ahead log starts afresh by itself only if no commit comes during a checkpoint. Once it
/// is this long, commits wait for that.
const MAX_LOG_BYTES: u64 = 32_000_000;

#[derive(Clone)]
pub struct Syncer {
    wakes: mpsc::SyncSender<()>,
    chores: Arc<Chores>,
}

#[derive(Default)]
struct Chores {
    log_has_deleted_text: AtomicBool,
    unpacked: Mutex<Vec<Run>>,
    /// This is held while runs are packed, so that closing the file waits for them.
    packing: Mutex<()>,
}

impl Syncer {
    pub fn start(database: Arc<Database>) -> io::Result<Self> {
        let (wakes, woken) = mpsc::sync_channel(1);
        let chores = Arc::new(Chores::default());
        let syncer = Self { wakes, chores: chores.clone() };
        thread::Builder::new().name("sync".into()).spawn(move || {
            while chores.log_has_deleted_text.load(Relaxed) || woken.recv().is_ok() {
                thread::sleep(SYNC_DELAY);
                // This sync covers the commits that came meanwhile.
                _ = woken.try_recv();
                match database.sync() {
                    Ok(()) => {}
                    Err(error) if error.cause == Cause::Closed => return,
                    Err(error) => tracing::error!("{error}"),
                }
                for done in [chores.pack(&database), chores.shorten_log(&database)] {
                    match done {
                        Err(error) if error.cause != Cause::Closed => tracing::warn!("{error}"),
                        _ => {}
                    }
                }
                database.share_again();
                if let Err(error) = space::reserve(&database.path) {
                    tracing::debug!("can't set room aside: {error}");
                }
            }
        })?;
        Ok(syncer)
    }

    /// Asks the thread to sync what is committed soon.
    pub fn wake(&self) {
        // If the channel is full, the thread is about to sync anyway.
        _ = self.wakes.try_send(());
    }

    /// Asks the thread to empty the write-ahead log as soon as no reader needs it.
    pub fn empty_log_later(&self) {
        self.chores.log_has_deleted_text.store(true, Relaxed);
        self.wake();
    }

    /// Asks the thread to pack these runs after its next sync.
    pub fn pack_later(&self, runs: Vec<Run>) {
        self.chores.unpacked.lock().extend(runs);
    }

    /// Packs those runs on this thread, since the file is about to be closed.
    pub fn pack_now(&self, database: &Database) {
        if let Err(error) = self.chores.pack(database) {
            tracing::warn!("{error}");
        }
    }
}

impl Chores {
    fn pack(&self, database: &Database) -> Result<(), StoreError> {
        let _packing = self.packing.lock();
        let runs = mem::take(&mut *self.unpacked.lock());
        runs.iter().try_for_each(|run| run.pack(database))
    }

    fn shorten_log(&self, database: &Database) -> Result<(), StoreError> {
        if self.log_has_deleted_text.swap(false, Relaxed) {
            if !database.empty_log()? {
                self.log_has_deleted_text.store(true, Relaxed);
            }
            return Ok(());
        }
        let bytes = database.log_bytes()?;
        if bytes > MAX_LOG_BYTES {
            database.empty_log()?;
        } else if bytes > KEPT_LOG_BYTES {
            database.checkpoint()?;
        }
        Ok(())
    }
}
