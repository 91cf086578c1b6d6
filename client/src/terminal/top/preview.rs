//! The end of the selected session's conversation.

use anstyle::Style;
use cxagent_protocol::{Event, MergeOutcome, Merged, Session};
use jiff::Timestamp;

use super::message::{LogQuery, Redraw};
use crate::output::{BOLD, Line, PLAIN};
use crate::render::{self, excerpt, home_as_tilde, name_or_id, tokens};
use crate::terminal::screen::Size;
use crate::terminal::theme::theme;
use crate::terminal::view::{
    Conversation, Group, Standing, indented, muted, paragraph, rule, tail,
};

const OUTPUT_ROWS: usize = 3;
const KEPT_ROWS: usize = 200;
const MIN_ROWS_FOR_BLANKS: usize = 20;
const REMARK_ROWS: usize = 4;

#[derive(Default)]
pub struct Preview {
    /// A low window has no room for it.
    pub is_shown: bool,
    /// What to read next.
    query: LogQuery,
    is_loading: bool,
    /// The session's `head` when its log was last asked for.
    asked_at: Option<u64>,
    /// Whether the log has grown since then.
    is_behind: bool,
    conversation: Conversation,
    settled: Vec<Line>,
    failure: Option<String>,
}

impl Preview {
    /// Turns to this session, and gives what there is to read. One read runs at a time.
    pub fn follow(&mut self, session: &Session, width: usize) -> Option<LogQuery> {
        let last = session.matched.as_ref().map(|found| found.seq);
        if self.query.id != session.id
            || self.query.last != last
            || self.conversation.width != width
        {
            *self = Self {
                query: LogQuery { id: session.id.clone(), last, seen: None },
                conversation: Conversation::new(&session.cwd, Some(OUTPUT_ROWS), width),
                is_loading: self.is_loading,
                ..Self::default()
            };
        }
        self.is_shown = true;
        self.is_behind = self.asked_at.is_none_or(|head| last.is_none() && head != session.head);
        let is_streaming = last.is_none() && Standing::of(session).group == Group::Working;
        if self.is_loading || !(self.is_behind || is_streaming) {
            return None;
        }
        self.is_behind = false;
        self.is_loading = true;
        self.asked_at = Some(session.head);
        Some(self.query.clone())
    }

    pub fn add(&mut self, query: &LogQuery, events: Result<Vec<Event>, String>) -> Redraw {
        self.is_loading = false;
        if *query != self.query {
            // The next frame asks for the session that is selected by now.
            return Redraw::Now;
        }
        let events = match events {
            Ok(events) => events,
            Err(error) => {
                self.failure = Some(error);
                return Redraw::Soon;
            }
        };
        self.failure = None;
        let Some(last) = events.last() else {
            return if self.is_behind { Redraw::Soon } else { Redraw::Never };
        };
        self.query.seen = Some(last.seq);
        // The page may have been full.
        self.asked_at.take_if(|head| self.query.last.is_none() && last.seq < *head);
        for event in &events {
            self.conversation.apply(event);
        }
        self.settled.extend(self.conversation.take_settled());
        self.settled = tail(std::mem::take(&mut self.settled), KEPT_ROWS);
        if query.seen.is_none() { Redraw::Now } else { Redraw::Soon }
    }

    pub fn rows(&self, session: &Session, size: Size, now: Timestamp) -> Vec<Line> {
        let Size { width, height } = size;
        let mut remarks = remarks(session, width, now);
        if let Some(failure) = &self.failure {
            remarks = paragraph((theme().bad, '✗'), theme().bad, failure, width);
        }
        remarks.truncate(REMARK_ROWS);
        let room = height.saturating_sub(1 + remarks.len());
        let live = self.conversation.live(now, room);
        // Blank rows would take half of a low pane.
        let is_shown = |row: &&Line| height >= MIN_ROWS_FOR_BLANKS || !row.is_empty();
        let newest_first = self.settled.iter().chain(&live).rev().filter(is_shown);
        let mut body: Vec<_> = newest_first.take(room).cloned().collect();
        body.reverse();
        if session.title.is_empty() && body.is_empty() {
            body.push(indented(muted("No prompt yet; p sends one.")));
        }
        [vec![heading(session, width)], body, remarks].concat()
    }
}

fn heading(session: &Session, width: usize) -> Line {
    let mut facts = String::new();
    if let Some(worktree) = &session.worktree {
        facts += &format!(" · {}", worktree.branch);
    }
    let folder = session.worktree.as_ref().map_or(&session.cwd, |worktree| &worktree.source);
    facts += &format!(" · {}", home_as_tilde(folder));
    if session.usage.tokens() > 0 {
        facts += &format!(" · {} tokens", tokens(session.usage.tokens()));
    }
    rule(theme().border, Line::new(BOLD, name_or_id(session)).join(muted(facts)), width)
}

/// What holds now, and the conversation doesn't say.
fn remarks(session: &Session, width: usize, now: Timestamp) -> Vec<Line> {
    let warning = theme().warning;
    if let Some(ask) = session.asks.first() {
        paragraph((warning.bold(), '?'), PLAIN, &excerpt(&ask.summary, 2 * width), width)
    } else if let Some(parked) = &session.parked {
        let text = format!("Parked, {}", render::parked(parked, now));
        paragraph((warning, '!'), warning, &text, width)
    } else if let Some(merged) = &session.merge
        && session.turn_id.is_none()
    {
        let (style, text) = merge_result(merged);
        paragraph((style, if merged.is_merged() { '✓' } else { '!' }), style, &text, width)
    } else {
        Vec::new()
    }
}

/// The daemon's own text for a conflict or a failing check names a flag of the command line.
pub fn merge_result(merged: &Merged) -> (Style, String) {
    let text = match (merged.outcome, merged.conflicts.as_slice()) {
        (MergeOutcome::Conflict, [file]) => {
            format!("Not merged: {} is in conflict. m offers to resolve it.", file.display())
        }
        (MergeOutcome::Conflict, files) => {
            format!("Not merged: {} files are in conflict. m offers to resolve them.", files.len())
        }
        (MergeOutcome::CheckFailed, _) => {
            "Not merged: the check fails on the result. m offers to mend that.".into()
        }
        _ => merged.text.clone(),
    };
    (if merged.is_merged() { theme().good } else { theme().bad }, text)
}
