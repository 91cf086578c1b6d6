//! The thread that colours code. Loading a grammar takes many frames, so no key may wait for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::time::Duration;

use tokio::sync::Notify;

use super::grammar::Grammars;
use crate::output::{CodeLine, Line, Tokens};

const MAX_QUEUED_LINES: usize = 4096;
const MAX_KEPT_LINES: usize = 16 * 1024;
const MAX_BATCH_LINES: usize = 512;
/// Each batch causes a frame, so the thread rests this long after one.
const REST: Duration = Duration::from_millis(12);

pub struct Worker {
    requests: SyncSender<Arc<CodeLine>>,
    results: Receiver<(u64, Tokens)>,
    has_results: Arc<Notify>,
    /// The tokens of each line by its key, or `None` while the thread has it.
    known: HashMap<u64, Option<Tokens>>,
}

impl Worker {
    pub fn start() -> Self {
        let (requests, queue) = sync_channel(MAX_QUEUED_LINES);
        let (sender, results) = channel();
        let has_results = Arc::new(Notify::new());
        let notify = has_results.clone();
        std::thread::spawn(move || serve(&queue, &sender, &notify));
        Self { requests, results, has_results, known: HashMap::new() }
    }

    /// Colours what is known of a row, and asks the thread for the rest. It never waits.
    pub fn color(&mut self, row: &mut Line) {
        if self.known.len() > MAX_KEPT_LINES {
            self.known.clear();
        }
        self.known.extend(self.results.try_iter().map(|(key, tokens)| (key, Some(tokens))));
        row.color(|line| {
            if let Some(tokens) = self.known.get(&line.key) {
                return tokens.clone();
            }
            // If the queue is full, a later frame asks again.
            if self.requests.try_send(line.clone()).is_ok() {
                self.known.insert(line.key, None);
            }
            None
        });
    }

    pub async fn has_results(&self) {
        self.has_results.notified().await;
    }
}

fn serve(queue: &Receiver<Arc<CodeLine>>, results: &Sender<(u64, Tokens)>, notify: &Notify) {
    let mut grammars = Grammars::load();
    while let Ok(first) = queue.recv() {
        for line in std::iter::once(first).chain(queue.try_iter()).take(MAX_BATCH_LINES) {
            if results.send((line.key, grammars.tokens(&line))).is_err() {
                return;
            }
        }
        notify.notify_one();
        std::thread::sleep(REST);
    }
}
