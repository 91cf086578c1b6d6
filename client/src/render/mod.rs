//! Turns events into text. It does no I/O and knows no connection.

mod activity;
mod ask;
mod changes;
pub mod check;
mod format;
mod markdown;
mod merge;
mod retries;
mod settings;
mod transcript;
mod workflow;

use anstyle::Style;

use crate::output::{DIM, GREEN, Line, PLAIN, RED, YELLOW};
pub use activity::{Activity, call_progress, spinner};
pub use ask::{ask, ask_and_questions, decision, how_to_answer, question, unsummarized_command};
pub use changes::{changed_files, redo, rewind};
pub use format::{
    count, duration, excerpt, home_as_tilde, name_or_id, parked, parked_times, short_id, tokens,
    usage, whole_seconds,
};
pub use markdown::{Markdown, fenced};
pub use merge::merge_outcome;
pub use retries::Retries;
pub use settings::lifted_guards;
pub use transcript::{Detail, Transcript, as_drawn, is_worth_continuing, outcome, summarize};
pub use workflow::{
    workflow_agent, workflow_facts, workflow_progress, workflow_run, workflow_status,
};

pub fn error(text: &str) -> Vec<Line> {
    labelled(RED.bold(), "error: ", text)
}

pub fn warning(text: &str) -> Vec<Line> {
    labelled(YELLOW.bold(), "warning: ", text)
}

/// Puts a label before the first line of a text, and indents the others to match.
pub fn labelled(style: Style, label: &str, text: &str) -> Vec<Line> {
    let indent = " ".repeat(label.chars().count());
    let labels = std::iter::once(label).chain(std::iter::repeat(indent.as_str()));
    let lines = labels.zip(text.lines());
    lines.map(|(label, line)| Line::new(style, label).then(PLAIN, line)).collect()
}

/// Colours a unified diff.
fn diff(diff: &str) -> impl Iterator<Item = Line> {
    let shown = if diff_files(diff).len() > 1 { diff } else { diff_body(diff) };
    shown.lines().map(|line| match line.chars().next() {
        Some('+') => Line::new(GREEN, line),
        Some('-') => Line::new(RED, line),
        _ => Line::new(DIM, line),
    })
}

/// Splits a diff into those of its files, each of which starts with two lines that name it.
pub fn diff_files(diff: &str) -> Vec<&str> {
    let mut files = Vec::new();
    let mut start = 0;
    for (newline, _) in diff.match_indices("\n--- ") {
        let mut lines = diff[newline + 1..].lines().skip(1);
        let is_header = lines.next().is_some_and(|line| line.starts_with("+++ "))
            && lines.next().is_none_or(|line| line.starts_with("@@") || line.starts_with("--- "));
        if is_header {
            files.push(&diff[start..=newline]);
            start = newline + 1;
        }
    }
    files.push(&diff[start..]);
    files
}

/// The hunks of a unified diff. What comes before them only names the file.
pub fn diff_body(diff: &str) -> &str {
    if diff.starts_with("@@") {
        return diff;
    }
    match diff.find("\n@@") {
        Some(newline) => &diff[newline + 1..],
        None => "",
    }
}
