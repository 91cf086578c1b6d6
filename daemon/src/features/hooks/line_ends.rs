//! Explains the failure of a script that was saved with CRLF, which no shell's message does.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cxagent_core::config::read_text;
use cxagent_os::Captured;

use crate::features::shell::CommandLine;

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", ".", "source"];
const OPERATORS: [&str; 4] = ["&&", "||", "|", "exec"];

/// Puts the cause first in what a failed hook says. Its exit code keeps its meaning, so a guard
/// still refuses. `locate` gives the path that a word of the command stands for.
pub fn explain(
    outcome: Result<Captured>,
    command: CommandLine,
    locate: impl Fn(&str) -> PathBuf,
) -> Result<Captured> {
    if outcome.as_ref().is_ok_and(|captured| captured.status.success()) {
        return outcome;
    }
    let has_crlf = |word: &String| read_text(&locate(word)).is_ok_and(|text| starts_in_crlf(&text));
    let Some(script) = scripts(command).into_iter().find(has_crlf) else { return outcome };
    let cause = format!("{script} has Windows line ends (CRLF); save it with LF line ends");
    match outcome {
        Ok(mut captured) => {
            captured.stderr = [cause.as_bytes(), b"\n", &captured.stderr].concat();
            Ok(captured)
        }
        Err(error) => Err(error.context(cause)),
    }
}

/// The words that are run as a program or by a shell. Others, such as Python, take CRLF well.
fn scripts(command: CommandLine) -> Vec<String> {
    let words = match command {
        CommandLine::Shell(line) => shlex::split(&line).unwrap_or_default(),
        CommandLine::Words(words) => words,
    };
    let mut scripts = Vec::new();
    let mut previous = None;
    for word in words.iter().filter(|word| !word.starts_with('-')) {
        let is_program = previous.is_none_or(|previous| OPERATORS.contains(&previous));
        if previous.is_some_and(is_shell) || (is_program && word.contains('/')) {
            scripts.push(word.clone());
        }
        previous = Some(word.as_str());
    }
    scripts
}

fn is_shell(word: &str) -> bool {
    SHELLS.iter().any(|shell| Path::new(word).ends_with(shell))
}

fn starts_in_crlf(text: &str) -> bool {
    text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'))
}
