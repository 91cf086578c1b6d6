//! Carries a command's output from its pipe to its spool, and on to clients or a file.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use cxagent_core::tool::Spool;
use cxagent_os::OutputPipe;
use encoding_rs::{Decoder, UTF_8};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

/// Clients are sent this much of one call as it comes. All of that is stored.
const MAX_LIVE: usize = 256 * 1024;
const LIVE_CUT: &str = "\n[The rest is not streamed. The result will show its end.]\n";
/// A job's file is written no more often than this, so that a flood does not reach the disk.
const SAVE_INTERVAL: Duration = Duration::from_millis(200);

pub struct Transcript {
    pipe: OutputPipe,
    /// Joins a character that arrives in two reads.
    decoder: Decoder,
    spool: Arc<Mutex<Spool>>,
    length: usize,
}

impl Transcript {
    pub fn new(pipe: OutputPipe, spool: Spool) -> Self {
        let decoder = UTF_8.new_decoder_without_bom_handling();
        Self { pipe, decoder, spool: Arc::new(Mutex::new(spool)), length: 0 }
    }

    pub fn spool(&self) -> Arc<Mutex<Spool>> {
        self.spool.clone()
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// For a call: the start of the output goes to `live`.
    pub async fn stream_until<T>(
        &mut self,
        end: impl Future<Output = T>,
        live: &(dyn Fn(&str) + Sync),
    ) -> T {
        let mut room = Some(MAX_LIVE);
        self.read_until(end, |text| {
            let Some(left) = room else { return };
            live(&text[..text.floor_char_boundary(left)]);
            room = left.checked_sub(text.len());
            if room.is_none() {
                live(LIVE_CUT);
            }
        })
        .await
    }

    /// For a job: the file follows the output. It is saved between spells of reading.
    pub async fn record_until<T>(&mut self, end: impl Future<Output = T>) -> T {
        tokio::pin!(end);
        loop {
            let grown = Notify::new();
            let spell = async {
                tokio::select! {
                    ending = &mut end => Some(ending),
                    () = grown.notified().then(|()| sleep(SAVE_INTERVAL)) => None,
                }
            };
            let ending = self.read_until(spell, |_| grown.notify_one()).await;
            match (self.save().await, ending) {
                (_, None) => continue,
                (Ok(()), Some(ending)) => return ending,
                (Err(error), Some(ending)) => {
                    tracing::warn!("cannot save a job's output: {error}");
                    return ending;
                }
            }
        }
    }

    pub async fn save(&self) -> io::Result<()> {
        let spool = self.spool();
        spawn_blocking(move || spool.lock().save()).await?
    }

    async fn read_until<T>(
        &mut self,
        end: impl Future<Output = T>,
        mut observe: impl FnMut(&str),
    ) -> T {
        let Self { pipe, decoder, spool, length } = self;
        let mut text = String::new();
        let take = |bytes: &[u8]| {
            text.clear();
            text.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
            _ = decoder.decode_to_string(bytes, &mut text, false);
            *length = length.saturating_add(bytes.len());
            if !text.is_empty() {
                spool.lock().push(&text);
                observe(&text);
            }
        };
        pipe.read_until(end, take).await
    }
}
