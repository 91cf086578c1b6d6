//! The thread that waits for the disk after commits, so that no session has to.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

use super::database::Database;
use super::error::Cause;
use super::space;

/// Commits gather this long for one sync.
const SYNC_DELAY: Duration = Duration::from_millis(400);

#[derive(Clone)]
pub struct Syncer {
    wakes: mpsc::SyncSender<()>,
    log_has_deleted_text: Arc<AtomicBool>,
}

impl Syncer {
    pub fn start(database: Arc<Database>) -> io::Result<Self> {
        let (wakes, woken) = mpsc::sync_channel(1);
        let log_has_deleted_text = Arc::new(AtomicBool::new(false));
        let syncer = Self { wakes, log_has_deleted_text: log_has_deleted_text.clone() };
        thread::Builder::new().name("sync".into()).spawn(move || {
            while log_has_deleted_text.load(Relaxed) || woken.recv().is_ok() {
                thread::sleep(SYNC_DELAY);
                // This sync covers the commits that came meanwhile.
                _ = woken.try_recv();
                match database.sync() {
                    Ok(()) => {}
                    Err(error) if error.cause == Cause::Closed => return,
                    Err(error) => tracing::error!("{error}"),
                }
                if log_has_deleted_text.swap(false, Relaxed) {
                    match database.empty_log() {
                        Ok(true) => {}
                        Ok(false) => log_has_deleted_text.store(true, Relaxed),
                        Err(error) => tracing::warn!("{error}"),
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
        self.log_has_deleted_text.store(true, Relaxed);
        self.wake();
    }
}
