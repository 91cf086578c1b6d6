//! The terminal device: raw mode, keys in, frames out, and putting it back as it was.

use std::io::{self, IsTerminal, Write};
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use crossterm::terminal;
use nix::sys::signal::{Signal, raise};
use nix::sys::termios::{FlushArg, tcflush};
use tokio::signal::unix::{self, SignalKind, signal};
use tokio::sync::mpsc;

use super::alerts;
use super::highlight::Highlighter;
use super::keyboard::Keyboard;
use super::screen::{ERASE_BELOW, Screen, Size, up};
use crate::exit::Exit;
use crate::output::{self, Line};

/// This saves the title, hides the cursor, and asks for marked pastes, focus reports and a distinct
/// Shift+Enter.
const MODES_ON: &str = "\x1b[22;2t\x1b[?25l\x1b[?2004h\x1b[?1004h\x1b[>1u";
/// The title is emptied first, for a terminal that can't bring the saved one back.
const MODES_OFF: &str = "\x1b]2;\x1b\\\x1b[23;2t\x1b[<1u\x1b[?1004l\x1b[?2004l\x1b[?25h";
const ENTER_FULL_SCREEN: &str = "\x1b[?1049h\x1b[H";
const LEAVE_FULL_SCREEN: &str = "\x1b[?1049l";
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

const MAX_NOTES_AT_ONCE: usize = 1024;

// A panic hook has to know these.
static IS_RAW: AtomicBool = AtomicBool::new(false);
static IS_FULL_SCREEN: AtomicBool = AtomicBool::new(false);
static ROWS_ABOVE_CURSOR: AtomicUsize = AtomicUsize::new(0);

/// Another program has had the terminal since our last key, so a Ctrl+C was meant for that one.
static WAS_LENT: AtomicBool = AtomicBool::new(false);

pub enum Input {
    Key(KeyEvent),
    Paste(String),
    /// The size has changed, or the screen has to be drawn again for another reason.
    Redraw,
}

pub struct Tty {
    screen: Screen,
    highlighter: Highlighter,
    /// Nothing is read before the first input is wanted.
    keyboard: Option<Keyboard>,
    has_focus: bool,
    title: String,
    /// What other parts of the program say on stderr, which would garble the live rows.
    notes: mpsc::UnboundedReceiver<Line>,
    unshown_notes: Vec<Line>,
}

impl Tty {
    /// Fails unless a person can be at both ends. `instead` is the command for a script.
    pub fn require(instead: &str) -> Result<()> {
        let cause = if !io::stdout().is_terminal() {
            "stdout is not a terminal"
        } else if !io::stdin().is_terminal() {
            "stdin is not a terminal"
        } else if std::env::var_os("TERM").is_some_and(|term| term == "dumb") {
            "this terminal can't move its cursor (TERM is dumb)"
        } else {
            return Ok(());
        };
        Err(Exit::Usage.because(format!("{cause}; use `{instead}` instead")))
    }

    /// Lends the terminal to `work`, and restores it however that ends.
    pub async fn with<T>(work: impl AsyncFnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut hangup = signal(SignalKind::hangup())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut quit = signal(SignalKind::quit())?;
        let mut terminate = signal(SignalKind::terminate())?;
        restore_on_panic();
        output::exit_when_stdout_closes();
        enter_raw_mode()?;
        let (sender, notes) = mpsc::unbounded_channel();
        output::redirect_notes(sender);
        let mut tty = Self {
            screen: Screen::default(),
            highlighter: Highlighter::default(),
            keyboard: None,
            has_focus: true,
            title: String::new(),
            notes,
            unshown_notes: Vec::new(),
        };
        let name = tokio::select! {
            result = work(&mut tty) => return result,
            _ = hangup.recv() => "SIGHUP",
            () = meant_for_us(&mut interrupt) => "SIGINT",
            () = meant_for_us(&mut quit) => "SIGQUIT",
            _ = terminate.recv() => "SIGTERM",
        };
        Err(Exit::Cancelled.because(format!("ended by {name}; sessions go on in the daemon")))
    }

    pub fn size(&self) -> Size {
        let (width, height) = match terminal::window_size() {
            Ok(size) if size.columns > 0 && size.rows > 0 => (size.columns, size.rows),
            _ => (80, 24),
        };
        Size { width: width.into(), height: height.into() }
    }

    /// Adds rows to the scrollback, and replaces the live rows below them.
    pub fn draw(&mut self, settled: &[Line], live: &[Line]) -> Result<()> {
        self.switch(false)?;
        let size = self.size();
        let mut bytes = String::new();
        if !self.unshown_notes.is_empty() {
            let notes = std::iter::once(Line::default()).chain(self.unshown_notes.drain(..));
            bytes = self.screen.draw(&notes.collect::<Vec<_>>(), &[], size);
        }
        let (settled, live) = self.highlighter.frame(settled, live, size.height);
        bytes += &self.screen.draw(&settled, &live, size);
        self.paint(&bytes)
    }

    /// Draws on the terminal's other screen, which leaves no trace in the scrollback.
    pub fn draw_full_screen(&mut self, rows: &[Line]) -> Result<()> {
        self.switch(true)?;
        let size = self.size();
        let bytes = self.screen.draw(&[], &self.highlighter.colored(rows), size);
        self.paint(&bytes)
    }

    pub fn clear(&mut self) -> Result<()> {
        self.draw(&[], &[])?;
        self.erase_live_rows()?;
        write(CLEAR_SCREEN)
    }

    /// Hands the terminal, as it was found, to another program until `program` is done.
    pub async fn lend<T>(&mut self, program: impl Future<Output = T>) -> Result<T> {
        if let Some(keyboard) = self.keyboard.take() {
            keyboard.stop()?;
        }
        WAS_LENT.store(true, SeqCst);
        restore()?;
        let outcome = program.await;
        self.take_back()?;
        Ok(outcome)
    }

    /// Asks the terminal to put a text on its clipboard. It doesn't say whether it did.
    pub fn copy(&self, text: &str) -> Result<()> {
        write(&format!("\x1b]52;c;{}\x1b\\", BASE64_STANDARD.encode(text)))
    }

    pub fn set_title(&mut self, title: &str) -> Result<()> {
        if self.title == title {
            return Ok(());
        }
        self.title = title.into();
        write(&alerts::title_sequence(title))
    }

    /// Raises a desktop notification and rings the bell, if the user is in another window.
    pub fn notify_if_unfocused(&self, text: &str) -> Result<()> {
        if self.has_focus {
            return Ok(());
        }
        let variable = |name: &str| std::env::var(name).unwrap_or_default();
        write(&(alerts::notification_sequence(text, variable) + "\x07"))
    }

    /// Drops what was typed before the first call of [`Tty::inputs`].
    pub fn discard_typeahead(&self) -> Result<()> {
        tcflush(io::stdin(), FlushArg::TCIFLUSH).context("can't use the terminal")
    }

    /// Waits for input, and gives all that has come. It is safe in `select!`.
    pub async fn inputs(&mut self) -> Result<Vec<Input>> {
        let events = tokio::select! {
            events = self.keyboard.get_or_insert_with(Keyboard::start).events() => events?,
            () = self.highlighter.changed() => return Ok(vec![Input::Redraw]),
            _ = self.notes.recv_many(&mut self.unshown_notes, MAX_NOTES_AT_ONCE) => {
                return Ok(vec![Input::Redraw]);
            }
        };
        if events.iter().any(Event::is_key) {
            WAS_LENT.store(false, SeqCst);
        }
        let mut inputs = Vec::new();
        for event in events {
            inputs.extend(self.translate(event)?);
        }
        Ok(inputs)
    }

    fn translate(&mut self, event: Event) -> Result<Option<Input>> {
        Ok(match event {
            Event::Key(key) if key.kind == KeyEventKind::Release => None,
            Event::Key(key) if control(&key) == Some('z') => {
                restore()?;
                raise(Signal::SIGTSTP)?;
                self.take_back()?;
                Some(Input::Redraw)
            }
            Event::Key(key) => Some(Input::Key(key)),
            Event::Paste(text) => Some(Input::Paste(text)),
            // The size may be the old one again, after a smaller one has cut the rows.
            Event::Resize(..) => {
                self.screen.invalidate();
                Some(Input::Redraw)
            }
            Event::FocusGained | Event::FocusLost => {
                self.has_focus = event == Event::FocusGained;
                None
            }
            Event::Mouse(_) => None,
        })
    }

    fn switch(&mut self, to_full_screen: bool) -> Result<()> {
        if IS_FULL_SCREEN.swap(to_full_screen, SeqCst) == to_full_screen {
            return Ok(());
        }
        self.erase_live_rows()?;
        write(if to_full_screen { ENTER_FULL_SCREEN } else { LEAVE_FULL_SCREEN })
    }

    fn take_back(&mut self) -> Result<()> {
        self.screen = Screen::default();
        self.title.clear();
        enter_raw_mode()
    }

    fn erase_live_rows(&mut self) -> Result<()> {
        let to_first_row = std::mem::take(&mut self.screen).leave_caret(self.size().width);
        self.paint(&(to_first_row + ERASE_BELOW))
    }

    fn paint(&self, bytes: &str) -> Result<()> {
        ROWS_ABOVE_CURSOR.store(self.screen.rows_above_cursor(), SeqCst);
        write(bytes)
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        // These fail only when the terminal is gone, and then there is nothing to restore.
        if self.highlighter.holds_rows() && IS_RAW.load(SeqCst) {
            let _ = self.draw(&[], &[]);
        }
        let _ = restore();
    }
}

/// The letter of a key that was pressed with Ctrl.
pub fn control(key: &KeyEvent) -> Option<char> {
    if key.modifiers == KeyModifiers::CONTROL { key.code.as_char() } else { None }
}

/// The character of a key that types one.
pub fn character(key: &KeyEvent) -> Option<char> {
    let is_plain = (key.modifiers - KeyModifiers::SHIFT).is_empty();
    if is_plain { key.code.as_char() } else { None }
}

/// Esc or Ctrl+C.
pub fn is_escape(key: &KeyEvent) -> bool {
    key.code == KeyCode::Esc || control(key) == Some('c')
}

async fn meant_for_us(signal: &mut unix::Signal) {
    while signal.recv().await.is_some() && WAS_LENT.load(SeqCst) {}
}

fn enter_raw_mode() -> Result<()> {
    terminal::enable_raw_mode().context("can't use the terminal")?;
    IS_RAW.store(true, SeqCst);
    write(MODES_ON)
}

fn restore() -> Result<()> {
    if !IS_RAW.swap(false, SeqCst) {
        return Ok(());
    }
    let leave = if IS_FULL_SCREEN.swap(false, SeqCst) { LEAVE_FULL_SCREEN } else { "" };
    let to_first_row = up(ROWS_ABOVE_CURSOR.swap(0, SeqCst));
    let written = write(&format!("{to_first_row}{leave}{ERASE_BELOW}{MODES_OFF}"));
    terminal::disable_raw_mode().context("can't restore the terminal").and(written)
}

/// The terminal is restored first, so that the message can be read and is not erased.
fn restore_on_panic() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            let _ = restore();
            report(panic);
            // After a panic in another thread, this one would draw on.
            std::process::exit(101);
        }));
    });
}

fn write(bytes: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    output::unless_closed(stdout.write_all(bytes.as_bytes()).and_then(|()| stdout.flush()))
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::Read;
    use std::process::Command;

    use nix::pty::openpty;
    use nix::sys::termios::{LocalFlags, tcgetattr};

    use super::*;

    const IN_PTY: &str = "CXAGENT_TEST_IN_PTY";

    /// No input makes the program panic, so the test runs itself again in a pseudo-terminal.
    #[tokio::test]
    async fn a_panic_restores_the_terminal_before_its_message() {
        if std::env::var_os(IN_PTY).is_some() {
            let work = async |tty: &mut Tty| -> Result<()> {
                tty.draw_full_screen(&["a row".into()])?;
                panic!("the last words")
            };
            return Tty::with(work).await.unwrap();
        }
        let pty = openpty(None, None).unwrap();
        let stream = || pty.slave.try_clone().unwrap();
        let status = Command::new(std::env::current_exe().unwrap())
            .args(["--nocapture", "a_panic_restores_the_terminal"])
            .envs([(IN_PTY, "1"), ("RUST_BACKTRACE", "0")])
            .stdin(stream())
            .stdout(stream())
            .stderr(stream())
            .status();
        assert_eq!(status.unwrap().code(), Some(101));
        let flags = tcgetattr(&pty.slave).unwrap().local_flags;
        assert!(flags.contains(LocalFlags::ICANON | LocalFlags::ECHO));

        File::from(pty.slave).write_all(b"\0").unwrap();
        let bytes = io::BufReader::new(File::from(pty.master)).bytes().map(Result::unwrap);
        let written = String::from_utf8(bytes.take_while(|byte| *byte != 0).collect()).unwrap();
        let restored = format!("{LEAVE_FULL_SCREEN}{ERASE_BELOW}{MODES_OFF}");
        let after = written.split_once(&restored).map(|(_, after)| after);
        assert!(after.is_some_and(|after| after.contains("the last words")), "{written:?}");
    }
}
