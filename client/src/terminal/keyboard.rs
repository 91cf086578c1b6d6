//! Reads the terminal's input on a thread, and finds the pastes that the terminal didn't mark.

use std::io;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use crossterm::event::{self, Event, KeyCode, KeyModifiers};
use nix::sys::signal::{Signal, raise};
use tokio::sync::mpsc;

/// So many characters at once were pasted.
const MIN_PASTE_CHARACTERS: usize = 64;
/// A key's echo waits this long, to see whether more came with it.
const WAIT_AFTER_ONE: Duration = Duration::from_micros(250);
/// A paste may arrive in pieces that are this far apart. Nobody types so fast.
const WAIT_AFTER_SEVERAL: Duration = Duration::from_millis(10);
const MAX_BURST_EVENTS: usize = 1024 * 1024;
const MAX_QUEUED_BURSTS: usize = 64;

pub struct Keyboard {
    bursts: mpsc::Receiver<io::Result<Vec<Event>>>,
    reader: JoinHandle<()>,
}

impl Keyboard {
    pub fn start() -> Self {
        let (sender, bursts) = mpsc::channel(MAX_QUEUED_BURSTS);
        let read = move || while sender.blocking_send(read_burst()).is_ok() {};
        Self { bursts, reader: std::thread::spawn(read) }
    }

    /// Waits for input, and gives all that has come. It is safe in `select!`.
    pub async fn events(&mut self) -> Result<Vec<Event>> {
        let mut bursts = Vec::new();
        self.bursts.recv_many(&mut bursts, MAX_QUEUED_BURSTS).await;
        let mut events = Vec::new();
        for burst in bursts {
            events.extend(join_pastes(&burst.context("can't read the terminal")?));
        }
        Ok(events)
    }

    /// Returns once the thread has ended, so that another program gets every key.
    pub fn stop(self) -> Result<()> {
        drop(self.bursts);
        // The library's read can't be interrupted, but it returns for a resize.
        raise(Signal::SIGWINCH)?;
        self.reader.join().map_err(|_| anyhow!("can't stop reading the terminal"))
    }
}

/// Reads the events that arrive together.
fn read_burst() -> io::Result<Vec<Event>> {
    let mut events = vec![event::read()?];
    let mut wait = WAIT_AFTER_ONE;
    while events.len() < MAX_BURST_EVENTS && event::poll(wait)? {
        events.push(event::read()?);
        wait = WAIT_AFTER_SEVERAL;
    }
    Ok(events)
}

/// One line and Enter is what a script types, so only an Enter between two texts makes a paste.
fn join_pastes(burst: &[Event]) -> Vec<Event> {
    let mut events = Vec::new();
    for run in burst.chunk_by(|one, next| typed(one).is_some() && typed(next).is_some()) {
        let text: String = run.iter().filter_map(typed).collect();
        if text.trim_matches(['\r', '\n', '\t']).contains('\r') {
            events.push(Event::Paste(text));
            continue;
        }
        let is_text = |event: &Event| typed(event).is_some_and(|typed| !typed.is_control());
        for words in run.chunk_by(|one, next| is_text(one) && is_text(next)) {
            if words.len() >= MIN_PASTE_CHARACTERS {
                events.push(Event::Paste(words.iter().filter_map(typed).collect()));
            } else {
                events.extend_from_slice(words);
            }
        }
    }
    events
}

/// The character of a key that may be part of a text.
fn typed(event: &Event) -> Option<char> {
    let key = event.as_key_press_event()?;
    match (key.code, key.modifiers) {
        (KeyCode::Char(character), KeyModifiers::NONE | KeyModifiers::SHIFT) => Some(character),
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        (KeyCode::Enter, KeyModifiers::NONE) => Some('\r'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        _ => None,
    }
}
