//! What the user gives a command: text, JSON, paths and ids.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use cxagent_protocol::{Attachment, FileAttachment, MAX_LINE_BYTES};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use serde_json::Value;

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::{output, render};

/// The argument that stands for stdin.
pub const STDIN: &str = "-";

/// How long the program before a pipe gets for its first output.
const FIRST_INPUT_SECONDS: u16 = 3;

/// Reads a file or stdin.
pub fn text(path: &Path) -> Result<String> {
    let text = encoding_rs::UTF_8.decode(&bytes(path)?).0.into_owned();
    if text.contains('\0') {
        Err(Exit::Usage.because(format!("{} is binary, not text", name(path))))
    } else {
        Ok(text)
    }
}

/// A daemon reads its machine's files itself. Only this process can read its stdin or a shell's `<(…)`.
pub fn attachment(path: &Path, daemon: &Daemon) -> Result<Attachment> {
    let file = path.canonicalize().ok().filter(|file| path != STDIN && file.is_file());
    let mut data = None;
    if daemon.is_remote() || file.is_none() {
        data = Some(BASE64_STANDARD.encode(bytes(path)?));
    }
    let path = match file {
        Some(file) => absolute(&file)?,
        None => name(path).into(),
    };
    Ok(Attachment::File(FileAttachment { path, data, ..Default::default() }))
}

/// What is piped or redirected to stdin, though no argument asks for it. Many programs leave their
/// children a pipe that they never use, so this waits for the end only once there is input.
pub fn piped() -> Result<Option<Attachment>> {
    if io::stdin().is_terminal() {
        return Ok(None);
    }
    if !is_stdin_ready()? {
        output::notes(render::warning(&format!(
            "nothing came on stdin in {FIRST_INPUT_SECONDS} s, so nothing is attached; `--file -` \
             waits for it, and --no-stdin skips this wait"
        )));
        return Ok(None);
    }
    let content = bytes(STDIN.as_ref()).map_err(|error| {
        Exit::Usage.because(format!("{error}, or leave it unread with --no-stdin"))
    })?;
    if content.trim_ascii().is_empty() {
        return Ok(None);
    }
    let data = Some(BASE64_STANDARD.encode(content));
    let path = name(STDIN.as_ref()).into();
    Ok(Some(Attachment::File(FileAttachment { path, data, ..Default::default() })))
}

/// Whether stdin has input, or has ended, within the time for the first input.
fn is_stdin_ready() -> Result<bool> {
    let stdin = io::stdin();
    loop {
        match poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], FIRST_INPUT_SECONDS * 1000)
        {
            Err(Errno::EINTR) => {}
            ready => return Ok(ready.context("can't watch stdin")? > 0),
        }
    }
}

fn name(path: &Path) -> String {
    if path == STDIN { "stdin".into() } else { path.display().to_string() }
}

/// Stops at what a request can hold, since a pipe may never end.
fn bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read =
        |source: &mut dyn Read| source.take(MAX_LINE_BYTES as u64 + 1).read_to_end(&mut bytes);
    let length = if path == STDIN {
        if io::stdin().is_terminal() {
            output::note("Reading from the terminal; end with Ctrl+D.");
        }
        read(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    let name = name(path);
    match length {
        Err(error) => Err(Exit::Usage.because(format!("can't read {name}: {error}"))),
        Ok(length) if length > MAX_LINE_BYTES => {
            let limit = MAX_LINE_BYTES >> 20;
            Err(Exit::Usage.because(format!("{name} is over the limit of {limit} MiB; send less")))
        }
        Ok(_) => Ok(bytes),
    }
}

pub fn json(text: &str, what: &str) -> Result<Value> {
    serde_json::from_str(text)
        .map_err(|error| Exit::Usage.because(format!("can't read {what} as JSON: {error}")))
}

/// Makes a path absolute, since the daemon doesn't share this program's working directory.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let unusable = |cause: &dyn std::fmt::Display| {
        Exit::Usage.because(format!("can't use the path {}: {cause}", path.display()))
    };
    let absolute = std::path::absolute(path).map_err(|error| unusable(&error))?;
    match absolute.to_str() {
        Some(_) => Ok(absolute),
        None => Err(unusable(&"its full name is not UTF-8; rename it")),
    }
}

/// The folder that the user named, or else the current one.
pub fn folder(named: Option<&Path>) -> Result<PathBuf> {
    absolute(named.unwrap_or(Path::new(".")))
}

/// Asks a question on the terminal. Anything but a yes is a no.
pub fn confirm(question: &str) -> Result<bool> {
    output::prompt(&format!("{question} [y/N]"));
    let typed = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(typed.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Parses a name or an id. An unset shell variable must not pass as the start of every id.
pub fn id(text: &str) -> Result<String, &'static str> {
    let id = text.trim();
    if id.is_empty() { Err("it is empty") } else { Ok(id.to_owned()) }
}
