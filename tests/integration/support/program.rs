//! A child process whose output a test reads under a deadline.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::thread::JoinHandle;

use nix::sys::signal::kill;
use nix::unistd::Pid;
use parking_lot::Mutex;

use super::{Signal, Value, eventually};

/// It is killed when dropped.
pub struct Program {
    child: Child,
    stdout: Pipe,
    stderr: Pipe,
}

#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended the program.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Program {
    /// Starts a command with pipes for all three streams.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = match command.spawn() {
            Ok(child) => child,
            Err(error) => panic!("{:?} did not start: {error}", command.get_program()),
        };
        let stdout = Pipe::collect(child.stdout.take().unwrap());
        let stderr = Pipe::collect(child.stderr.take().unwrap());
        Self { child, stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
    }

    /// Writes to stdin, which stays open until [`Program::finish`].
    pub fn input(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.child.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
        self
    }

    /// Waits until stdout holds this text, and returns all of it so far.
    #[track_caller]
    pub fn until_stdout(&self, part: &str) -> String {
        self.stdout.until(part)
    }

    #[track_caller]
    pub fn until_stderr(&self, part: &str) -> String {
        self.stderr.until(part)
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Closes stdin, and waits for the exit and for the end of both outputs, as a shell's `$(…)` does.
    #[track_caller]
    pub fn finish(&mut self) -> Finished {
        drop(self.child.stdin.take());
        eventually("the program exits", || self.has_exited());
        eventually("its output ends", || self.stdout.has_ended() && self.stderr.has_ended());
        let code = self.child.wait().unwrap().code();
        Finished { code, stdout: self.stdout.text(), stderr: self.stderr.text() }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
        if std::thread::panicking() {
            eprintln!("--- stderr of process {} ---\n{}", self.pid(), self.stderr.text());
        }
    }
}

impl Finished {
    /// Checks the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Stdout as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect(&self.stdout)
    }

    /// Stdout as one JSON value a line.
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }
}

struct Pipe {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Pipe {
    fn collect(mut source: impl Read + Send + 'static) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let collected = Arc::clone(&bytes);
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let count @ 1.. = source.read(&mut buffer).unwrap() {
                collected.lock().extend_from_slice(&buffer[..count]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock()).into_owned()
    }

    fn has_ended(&self) -> bool {
        self.reader.is_finished()
    }

    #[track_caller]
    fn until(&self, part: &str) -> String {
        eventually(&format!("{part:?} is printed"), || {
            self.has_ended() || self.text().contains(part)
        });
        let text = self.text();
        super::assert_contains(&text, part);
        text
    }
}
