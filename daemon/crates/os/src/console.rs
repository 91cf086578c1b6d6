//! What an agent sees of a running command, and the way to type into it.

use std::io;
use std::mem;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::net::unix::pipe::{self, Sender};
use tokio::sync::watch;

use crate::parcel::Parcel;
use crate::pipe::OutputPipe;
use crate::plain_text::{PlainText, clean};
use crate::screen::{Screen, open_terminal};

pub const CTRL_C: char = '\x03';
pub const CTRL_D: char = '\x04';
/// Each of these keys ends a line or gives it up. The last one is Ctrl-U.
const LINE_ENDS: [char; 4] = ['\n', '\r', CTRL_C, '\x15'];
/// At least this much is kept of the end of the output that nobody has looked at.
const UNSEEN_BYTES: usize = 64 * 1024;

/// Where a command's input comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    None,
    Pipe,
    Terminal,
}

pub struct Console {
    pub input: Input,
    state: Mutex<State>,
    grown: watch::Sender<()>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    plain: PlainText,
    screen: Option<Screen>,
    #[serde(skip)]
    keyboard: Option<Arc<Sender>>,
    unseen: News,
    has_news: bool,
    /// What was typed since the last line ended.
    typed: String,
}

/// What a command has shown since the last look, or the screen that it has drawn.
#[derive(Default, Serialize, Deserialize)]
pub struct News {
    pub text: String,
    /// Whether earlier output is missing.
    pub is_cut: bool,
}

/// The descriptors that a command is started with.
pub struct ChildEnds {
    pub input: Option<OwnedFd>,
    /// One descriptor for both streams keeps their order.
    pub output: OwnedFd,
}

impl Console {
    /// Whoever reads the pipe must [`Self::push`] what comes out of it.
    pub fn open(input: Input) -> io::Result<(Self, OutputPipe, ChildEnds)> {
        let mut state = State::default();
        let (pipe, ends) = if input == Input::Terminal {
            let (ours, theirs) = open_terminal()?;
            state.screen = Some(Screen::blank());
            state.keyboard = Some(Sender::from_owned_fd_unchecked(ours.try_clone()?)?.into());
            let pipe = OutputPipe::from_descriptor(ours)?;
            (pipe, ChildEnds { input: Some(theirs.try_clone()?), output: theirs })
        } else {
            let (pipe, output) = OutputPipe::new()?;
            let mut ends = ChildEnds { input: None, output };
            if input == Input::Pipe {
                let (keyboard, theirs) = pipe::pipe()?;
                state.keyboard = Some(keyboard.into());
                ends.input = Some(theirs.into_blocking_fd()?);
            }
            (pipe, ends)
        };
        Ok((Self { input, state: Mutex::new(state), grown: watch::Sender::new(()) }, pipe, ends))
    }

    pub(super) fn pack(&self, parcel: &mut Parcel) -> Result<()> {
        let state = self.state.lock();
        if let Some(keyboard) = &state.keyboard {
            parcel.put_descriptor("keyboard", &**keyboard)?;
        }
        parcel.put("console", (self.input, &*state))
    }

    pub(super) fn unpack(parcel: &mut Parcel) -> Result<Self> {
        let (input, mut state): (Input, State) = parcel.take("console")?;
        if parcel.has("keyboard") {
            let keyboard = Sender::from_owned_fd_unchecked(parcel.take_descriptor("keyboard")?)?;
            state.keyboard = Some(keyboard.into());
        }
        Ok(Self { input, state: Mutex::new(state), grown: watch::Sender::new(()) })
    }

    /// Takes more output, and gives the plain text that is now final.
    pub fn push(&self, output: &str) -> String {
        let state = &mut *self.state.lock();
        if let Some(screen) = &mut state.screen {
            let replies = screen.draw(output);
            if let Some(keyboard) = state.keyboard.as_deref().filter(|_| !replies.is_empty()) {
                // A program whose input is full isn't waiting for a reply.
                _ = nix::unistd::write(keyboard, replies.as_bytes());
            }
        }
        let text = state.plain.push(output);
        state.unseen.text += &text;
        if state.unseen.text.len() > 2 * UNSEEN_BYTES {
            state.unseen.keep_end(UNSEEN_BYTES);
        }
        state.has_news = true;
        self.grown.send_replace(());
        text
    }

    /// Gives the plain text of the last line, which has not ended.
    pub fn flush(&self) -> String {
        let mut state = self.state.lock();
        let text = state.plain.flush();
        state.unseen.text += &text;
        text
    }

    /// Lets go of the terminal once the command has ended. `edit` gets the text of the last look.
    pub fn close(&self, edit: impl FnOnce(&mut String)) {
        let mut last = self.take_news();
        edit(&mut last.text);
        *self.state.lock() = State { unseen: last, has_news: true, ..State::default() };
    }

    pub fn take_news(&self) -> News {
        let state = &mut *self.state.lock();
        let mut news = mem::take(&mut state.unseen);
        let has_news = mem::take(&mut state.has_news);
        if let Some(screen) = &mut state.screen {
            let (text, is_cut) = screen.look();
            return News { text, is_cut };
        }
        if has_news {
            news.text += &state.plain.unfinished();
        }
        news
    }

    /// Gives a channel that changes with each output. Output that nobody has seen counts as a change.
    pub fn watch(&self) -> watch::Receiver<()> {
        let mut grown = self.grown.subscribe();
        if self.state.lock().has_news {
            grown.mark_changed();
        }
        grown
    }

    /// The lines that the command has once `text` is typed. A line may have been begun earlier.
    pub fn lines_with(&self, text: &str) -> String {
        let typed = self.state.lock().typed.clone() + text;
        let lines = typed.replace(LINE_ENDS, "\n").replace('\x7f', "\x08");
        clean(lines.replace([CTRL_D, '\0'], ""))
    }

    /// Waits until the command's input has taken all of `text`.
    pub async fn type_in(&self, text: &str) -> io::Result<()> {
        let (keyboard, keys) = {
            let mut state = self.state.lock();
            let keyboard = state.keyboard.clone().ok_or(io::ErrorKind::BrokenPipe)?;
            state.typed += text;
            if let Some(end) = state.typed.rfind(LINE_ENDS) {
                state.typed.drain(..=end);
            }
            (keyboard, state.screen.as_ref().map_or(text.to_owned(), |screen| screen.keys(text)))
        };
        let mut rest = keys.as_bytes();
        while !rest.is_empty() {
            keyboard.writable().await?;
            match keyboard.try_write(rest) {
                Ok(count) => rest = &rest[count..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn end_input(&self) {
        self.state.lock().keyboard = None;
    }
}

impl News {
    /// Keeps at most `bytes`, and starts with a whole line if there is one.
    pub fn keep_end(&mut self, bytes: usize) {
        let Some(excess @ 1..) = self.text.len().checked_sub(bytes) else { return };
        let start = self.text.ceil_char_boundary(excess);
        let partial_line = self.text[start..].trim_end().find('\n').map_or(0, |index| index + 1);
        self.text.drain(..start + partial_line);
        self.is_cut = true;
    }
}
