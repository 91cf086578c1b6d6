//! `cxagent` in a real pseudo-terminal, whose screen and scrollback a test can read.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::Instant;

use nix::fcntl::OFlag;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::signal::kill;
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::Pid;
use parking_lot::Mutex;

use crate::support::*;

const SCROLLBACK: usize = 10_000;

pub struct Terminal {
    child: Child,
    master: File,
    device: String,
    /// Held open, so that the settings can be read after the program has ended.
    slave: File,
    display: Arc<Mutex<Display>>,
}

struct Display {
    parser: vt100::Parser,
    bytes: Vec<u8>,
}

impl Terminal {
    /// With 80 columns and 24 rows.
    pub fn open(daemon: &Daemon, arguments: &[&str]) -> Self {
        Self::with_size(daemon, arguments, 80, 24)
    }

    pub fn with_size(daemon: &Daemon, arguments: &[&str], columns: u16, rows: u16) -> Self {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let device = ptsname_r(&master).unwrap();
        let mut options = File::options();
        options.read(true).write(true).custom_flags(OFlag::O_NOCTTY.bits());
        let (slave, master) = (options.open(&device).unwrap(), File::from(OwnedFd::from(master)));
        set_size(&device, columns, rows);

        let stream = || slave.try_clone().unwrap();
        let mut command = daemon.command("setsid");
        command.args(["--ctty", env!("CARGO_BIN_EXE_cxagent")]).args(arguments);
        command.env("TERM", "xterm-256color").stdin(stream()).stdout(stream()).stderr(stream());
        // The emulator cuts its rows when it gets narrower, as xterm does.
        command.env("XTERM_VERSION", "XTerm(400)");
        let child = command.spawn().unwrap();

        let parser = vt100::Parser::new(rows, columns, SCROLLBACK);
        let display = Arc::new(Mutex::new(Display { parser, bytes: Vec::new() }));
        let (mut source, sink) = (master.try_clone().unwrap(), display.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 16 * 1024];
            while let Ok(count @ 1..) = source.read(&mut buffer) {
                let mut display = sink.lock();
                display.parser.process(&buffer[..count]);
                display.bytes.extend(&buffer[..count]);
            }
        });
        Self { child, master, device, slave, display }
    }

    pub fn keys(&self, keys: &str) -> &Self {
        (&self.master).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Types a line, and Enter. The key's release tells several such lines from a paste.
    pub fn send(&self, line: &str) -> &Self {
        self.keys(&format!("{line}\r\x1b[13;1:3u"))
    }

    pub fn paste(&self, text: &str) -> &Self {
        self.keys("\x1b[200~").keys(text).keys("\x1b[201~")
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        let mut display = self.display.lock();
        display.parser.screen_mut().set_size(rows, columns);
        set_size(&self.device, columns, rows);
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    /// Waits until the screen shows this.
    #[track_caller]
    pub fn shows(&self, part: &str) -> &Self {
        self.until(part, |screen| screen.contains(part))
    }

    /// Waits until the screen no longer shows this.
    #[track_caller]
    pub fn lacks(&self, part: &str) -> &Self {
        self.until(&format!("no {part}"), |screen| !screen.contains(part))
    }

    /// Waits until the cursor is visible, with this before it in its row.
    #[track_caller]
    pub fn has_cursor_after(&self, text: &str) -> &Self {
        eventually(&format!("the cursor is after {text:?}"), || {
            let screen = self.whole_frame();
            let (row, column) = screen.cursor_position();
            !screen.hide_cursor() && screen.contents_between(row, 0, row, column) == text
        });
        self
    }

    /// Waits until this text is on the screen in a colour, or on a ground, of xterm's 256.
    #[track_caller]
    pub fn shows_in(&self, text: &str, color: u8) -> &Self {
        eventually(&format!("{text:?} has the colour {color}"), || {
            let screen = self.whole_frame();
            let (height, width) = screen.size();
            let colored = |row, column| {
                let cell = screen.cell(row, column).unwrap();
                let has_color =
                    [cell.fgcolor(), cell.bgcolor()].contains(&vt100::Color::Idx(color));
                if has_color { cell.contents().to_owned() } else { "·".to_owned() }
            };
            let text_of = |row| (0..width).map(|column| colored(row, column)).collect::<String>();
            (0..height).any(|row| text_of(row).contains(&format!("·{text}·")))
        });
        self
    }

    /// The scrollback and the screen.
    pub fn everything(&self) -> String {
        let mut screen = self.whole_frame();
        screen.set_scrollback(SCROLLBACK);
        let mut text = String::new();
        for offset in (1..=screen.scrollback()).rev() {
            screen.set_scrollback(offset);
            text += &(screen.rows(0, u16::MAX).next().unwrap() + "\n");
        }
        screen.set_scrollback(0);
        text + &rows(&screen)
    }

    /// All that the program wrote.
    pub fn bytes(&self) -> String {
        String::from_utf8_lossy(&self.display.lock().bytes).into_owned()
    }

    /// Waits for the exit, and checks its code and that the terminal is as it was.
    #[track_caller]
    pub fn exits(&mut self, code: i32) -> &Self {
        eventually("the program exits", || self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.everything());
        let flags =
            tcgetattr(&self.slave).or_else(|_| tcgetattr(&self.master)).unwrap().local_flags;
        assert!(flags.contains(LocalFlags::ICANON | LocalFlags::ECHO));
        eventually("the modes are reset", || {
            let screen = self.whole_frame();
            !screen.hide_cursor() && !screen.bracketed_paste() && !screen.alternate_screen()
        });
        self
    }

    #[track_caller]
    fn until(&self, what: &str, holds: impl Fn(&str) -> bool) -> &Self {
        let start = Instant::now();
        while !holds(&rows(&self.whole_frame())) {
            assert!(start.elapsed() < DEADLINE, "waited for {what:?} in:\n{}", self.everything());
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        self
    }

    /// The screen between two frames, as a terminal shows it.
    fn whole_frame(&self) -> vt100::Screen {
        let mut screen = None;
        eventually("a frame is whole", || {
            let Display { parser, bytes } = &*self.display.lock();
            let last_mark = bytes.windows(8).rfind(|mark| mark.starts_with(b"\x1b[?2026"));
            screen = last_mark.is_none_or(|mark| mark[7] == b'l').then(|| parser.screen().clone());
            screen.is_some()
        });
        screen.unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

fn rows(screen: &vt100::Screen) -> String {
    screen.rows(0, u16::MAX).map(|row| row.trim_end().to_owned() + "\n").collect()
}

fn set_size(device: &str, columns: u16, rows: u16) {
    let size = ["cols".into(), columns.to_string(), "rows".into(), rows.to_string()];
    assert!(Command::new("stty").args(["-F", device]).args(size).status().unwrap().success());
}
