//! Checks the title and the labels that a client gives a session.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{Labels, code};

const MAX_TITLE_CHARS: usize = 200;
const MAX_LABELS: usize = 64;
const MAX_KEY_CHARS: usize = 100;
const MAX_VALUE_CHARS: usize = 1000;

pub fn check_title(title: &str) -> Result<()> {
    check_line("a title", title, MAX_TITLE_CHARS)
}

pub fn check_labels(labels: &Labels) -> Result<()> {
    if labels.len() > MAX_LABELS {
        let message = format!("a session has at most {MAX_LABELS} labels");
        return Err(Error::new(code::OVER_LIMIT, message));
    }
    for (key, value) in labels {
        check_line("a label's key", key, MAX_KEY_CHARS)?;
        check_line("a label's value", value, MAX_VALUE_CHARS)?;
        // The command line writes a label as `KEY=VALUE`.
        if key.is_empty() || key.contains('=') {
            return Err(Error::invalid("a label's key must not be empty, or hold \"=\""));
        }
    }
    Ok(())
}

fn check_line(what: &str, text: &str, max_chars: usize) -> Result<()> {
    if text.chars().nth(max_chars).is_some() {
        let message = format!("{what} has at most {max_chars} characters");
        return Err(Error::new(code::OVER_LIMIT, message));
    }
    if text.contains(char::is_control) {
        return Err(Error::invalid(format!("{what} is one line, without control characters")));
    }
    Ok(())
}
