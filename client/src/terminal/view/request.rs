//! What a permission request is about. Nothing is cut here, since a person decides on what is shown.

use std::path::Path;

use anstyle::Style;
use cxagent_protocol::Ask;
use serde_json::Value;

use super::diff::diff;
use super::rows::{INDENT, muted, wrapped};
use crate::output::{BOLD, Line, PLAIN};
use crate::terminal::theme::theme;

pub fn request(ask: &Ask, cwd: &Path, width: usize) -> Vec<Line> {
    if let Some(plan) = &ask.plan {
        // The plan is shown as it was written, since Markdown can hide text from the reader.
        return wrapped(PLAIN, plan, width);
    }
    let mut rows = wrapped(BOLD, &ask.summary, width);
    // A diff says all that the arguments would.
    let arguments = if ask.diff.is_some() { None } else { ask.arguments.as_ref() };
    for (name, value) in arguments.into_iter().flatten() {
        let text = if let Value::String(text) = value { text } else { &value.to_string() };
        if !ask.summary.contains(text.trim()) {
            rows.extend(field(name, theme().code, text, width));
        }
    }
    for path in ask.paths.iter().flatten() {
        let short = path.strip_prefix(cwd).unwrap_or(path).to_string_lossy();
        if !short.is_empty() && !ask.summary.split(' ').any(|word| word == short) {
            rows.extend(field("path", PLAIN, &short, width));
        }
    }
    if let Some(reason) = &ask.reason {
        rows.extend(field("why", theme().muted, reason, width));
    }
    // A diff comes last, or a long one would push the reason off the screen.
    if let Some(text) = &ask.diff {
        rows.extend(diff(text, width).flatten());
    }
    rows
}

fn field(name: &str, style: Style, text: &str, width: usize) -> Vec<Line> {
    let name = muted(format!("{name}: "));
    let indent = Line::from(INDENT);
    match Line::each(style, text).as_slice() {
        [line] => name.join(line.clone()).wrap(width),
        lines => {
            let rows = lines.iter().flat_map(|line| line.hang(&indent, &indent, width));
            name.wrap(width).into_iter().chain(rows).collect()
        }
    }
}
