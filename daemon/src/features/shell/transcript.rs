//! Carries a command's output from its pipe to its console and spool, and on to clients or a file.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cxagent_core::tool::{Spool, ToolHost};
use cxagent_os::{Console, OutputPipe, Parcel};
use cxagent_provider::{KeyFilter, Keys};
use encoding_rs::{Decoder, UTF_8};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

/// Clients are sent this much of one call as it comes. All of that is stored.
const MAX_STREAMED_BYTES: usize = 256 * 1024;
const STREAM_CUT: &str = "\n[The rest is not streamed. The result will show its end.]\n";
/// A job's file is written no more often than this, so that a flood does not reach the disk.
const SAVE_INTERVAL: Duration = Duration::from_millis(200);

pub struct Transcript {
    pub console: Arc<Console>,
    /// Whether the spool keeps colour codes and progress frames.
    pub is_raw: bool,
    pipe: OutputPipe,
    /// The decoder joins a character that arrives in two reads.
    decoder: Decoder,
    /// The filter hides a key that arrives in two reads.
    filter: KeyFilter,
    spool: Arc<Mutex<Spool>>,
    /// How many bytes were read from the pipe.
    length: usize,
}

impl Transcript {
    pub fn new(pipe: OutputPipe, console: Console, spool: Spool, keys: Arc<Keys>) -> Self {
        let filter = KeyFilter::new(keys);
        let decoder = UTF_8.new_decoder_without_bom_handling();
        let (console, spool) = (Arc::new(console), Arc::new(Mutex::new(spool)));
        Self { console, is_raw: false, pipe, decoder, filter, spool, length: 0 }
    }

    pub fn pack(&self, parcel: &mut Parcel) -> Result<()> {
        parcel.put_descriptor("output", &self.pipe)?;
        parcel.put("transcript", (self.is_raw, &self.filter, &*self.spool.lock()))
    }

    pub fn unpack(parcel: &mut Parcel, console: Arc<Console>) -> Result<Self> {
        let pipe = OutputPipe::from_descriptor(parcel.take_descriptor("output")?)?;
        let (is_raw, filter, spool) = parcel.take("transcript")?;
        let decoder = UTF_8.new_decoder_without_bom_handling();
        let spool = Arc::new(Mutex::new(spool));
        Ok(Self { console, is_raw, pipe, decoder, filter, spool, length: 0 })
    }

    pub fn keys(&self) -> &Keys {
        &self.filter.keys
    }

    pub fn spool(&self) -> Arc<Mutex<Spool>> {
        self.spool.clone()
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Reads until `end` is ready, and streams the start of the output to clients.
    pub async fn stream_until<T>(
        &mut self,
        end: impl Future<Output = T>,
        host: &dyn ToolHost,
    ) -> T {
        let mut room = Some(MAX_STREAMED_BYTES);
        let mut stream = |text: &str| {
            let Some(left) = room else { return };
            host.stream(&text[..text.floor_char_boundary(left)]);
            room = left.checked_sub(text.len());
            if room.is_none() {
                host.stream(STREAM_CUT);
            }
        };
        let outcome = self.read_until(end, &mut stream).await;
        self.flush(stream);
        // The call's result shows the spool, so a job's news start from here.
        self.console.take_news();
        outcome
    }

    /// Reads until `end` is ready, and shows nobody.
    pub async fn collect_until<T>(&mut self, end: impl Future<Output = T>) -> T {
        let outcome = self.read_until(end, |_| {}).await;
        self.flush(|_| {});
        outcome
    }

    /// Reads a job's output until `end` is ready, and saves the file soon after each new output.
    pub async fn record_until<T>(&mut self, end: impl Future<Output = T>) -> T {
        tokio::pin!(end);
        loop {
            let grown = Notify::new();
            let end_or_save_due = async {
                tokio::select! {
                    outcome = &mut end => Some(outcome),
                    () = grown.notified().then(|()| sleep(SAVE_INTERVAL)) => None,
                }
            };
            if let Some(outcome) = self.read_until(end_or_save_due, |_| grown.notify_one()).await {
                return outcome;
            }
            // Only the last failure matters, since each save makes up for those before it.
            _ = self.save().await;
        }
    }

    /// Saves the last of a job's output.
    pub async fn finish(&mut self) {
        self.flush(|_| {});
        if let Err(error) = self.save().await {
            tracing::warn!("cannot save a job's output: {error}");
        }
    }

    pub async fn save(&self) -> io::Result<()> {
        let spool = self.spool();
        spawn_blocking(move || spool.lock().save()).await?
    }

    /// Passes on what was held back: the last line, and what may have been the start of a key.
    fn flush(&mut self, observe: impl FnOnce(&str)) {
        let text = self.filter.flush();
        let plain = self.console.push(&text) + self.console.flush().as_str();
        self.spool.lock().push(if self.is_raw { &text } else { &plain });
        if !text.is_empty() {
            observe(&text);
        }
    }

    async fn read_until<T>(
        &mut self,
        end: impl Future<Output = T>,
        mut observe: impl FnMut(&str),
    ) -> T {
        let Self { console, is_raw, pipe, decoder, filter, spool, length } = self;
        let mut text = String::new();
        let receive = |bytes: &[u8]| {
            text.clear();
            text.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
            _ = decoder.decode_to_string(bytes, &mut text, false);
            *length = length.saturating_add(bytes.len());
            let shown = filter.push(&text);
            if !shown.is_empty() {
                let plain = console.push(&shown);
                spool.lock().push(if *is_raw { &shown } else { &plain });
                observe(&shown);
            }
        };
        pipe.read_until(end, receive).await
    }
}
