//! The rows with which a turn ends.

use std::path::Path;

use cxagent_protocol::{Merged, Outcome, TurnEnded};
use jiff::SignedDuration;

use super::rows::{add_facts, marked, paragraph};
use crate::output::{Line, PLAIN};
use crate::render::{self, duration};
use crate::terminal::theme::theme;

/// How the turn ended, and what it took.
pub fn outcome(ended: &TurnEnded, took: Option<SignedDuration>, width: usize) -> Vec<Line> {
    let style = match ended.outcome {
        Outcome::Completed => theme().muted,
        Outcome::Failed | Outcome::Interrupted => theme().bad,
        _ => theme().warning,
    };
    let mut facts = Vec::from_iter(took.map(duration));
    if ended.usage.tokens() > 0 {
        facts.push(render::usage(&ended.usage));
    }
    if render::is_worth_continuing(ended) {
        facts.push("/continue takes it up".to_owned());
    }
    let mark = if ended.outcome == Outcome::Completed { ' ' } else { '■' };
    let mut rows = marked(style, mark, &Line::new(style, render::outcome(ended)), width);
    add_facts(&mut rows, &facts, width);
    if let Some(error) = &ended.error {
        rows.extend(paragraph((PLAIN, ' '), PLAIN, &error.message, width));
    }
    rows
}

/// How a turn ended that tried a merge.
pub fn merge(merged: &Merged, width: usize) -> Vec<Line> {
    let (style, mark) =
        if merged.is_merged() { (theme().muted, ' ') } else { (theme().warning, '■') };
    marked(style, mark, &Line::new(style, render::merge_outcome(merged)), width)
}

/// What the turn changed, with the lines that it added and removed if those are known.
pub fn changes(
    ended: &TurnEnded,
    lines: Option<(u64, u64)>,
    cwd: &Path,
    width: usize,
) -> Vec<Line> {
    let Some(mut files) = render::changed_files(ended, cwd) else { return Vec::new() };
    if let Some(first_letter) = files.get_mut(..1) {
        first_letter.make_ascii_uppercase();
    }
    let mut line = Line::from(files);
    if let Some((added, removed)) = lines.filter(|lines| *lines != (0, 0)) {
        line = line
            .then(theme().good, format!("  +{added}"))
            .then(theme().bad, format!(" -{removed}"));
    }
    marked(theme().accent, '±', &line, width)
}
