//! The rows of `top`: a summary, the list with its preview or a review, and a form or the keys.

use std::time::Instant;

use cxagent_protocol::{Endpoint, Session};
use jiff::Timestamp;

use super::board::{Board, Form};
use super::message::{Intent, Query};
use super::start::PROMPT_ROWS;
use crate::output::{BOLD, Line, PLAIN};
use crate::render::{count, home_as_tilde, name_or_id};
use crate::terminal::screen::Size;
use crate::terminal::theme::theme;
use crate::terminal::view::{
    Column, Group, Listing, Standing, change_count, hints, indented, is_merged, muted, paragraph,
    rule, tail,
};
use crate::terminal::widget::Editor;

const COLUMNS: [Column; 10] = {
    use Column::*;
    [Name, Status, Check, Changes, Cost, Branch, Context, Active, Folder, Doing]
};
/// From this width on, two panes stand side by side.
const MIN_COLUMNS_FOR_PANES: usize = 180;
const MIN_ROWS_FOR_PREVIEW: usize = 9;
/// Of a thousand rows, only those near the screen decide the columns. With these, a form that
/// covers some leaves the columns as they were.
const MIN_ROWS_MEASURED: usize = 20;
const DIVIDER_COLUMNS: usize = 3;
const MAX_SLOTS_DRAWN: u32 = 16;

const HELP: [(&str, &str); 13] = [
    ("n", "Start a session, in a worktree or not"),
    ("p", "Send a prompt or a /command"),
    ("a", "Answer an ask"),
    ("r", "Review the changes, and take a file back"),
    ("m", "Merge, or resolve what stopped the merge"),
    ("c", "Cancel the turn"),
    ("x", "Close the session"),
    ("Enter w", "Attach, or only watch; Ctrl+D comes back"),
    ("/", "Filter by name, prompt, state, branch or folder"),
    ("s", "Search the conversations"),
    ("o", "Show or fold the finished one-shot runs"),
    ("↑↓ j k", "Select"),
    ("q", "Leave; the sessions go on"),
];

impl Board {
    /// Also asks for what the frame lacks. The lower parts get their room first.
    pub fn frame(&mut self, size: Size, now: Timestamp, instant: Instant) -> Vec<Line> {
        let Size { width, height } = size;
        // What is selected stays so when another session takes the first row.
        self.roster.select(self.roster.selected().map(|session| session.id.clone()));
        self.close_answered_ask();
        if !self.slots.is_loading && (!self.slots.is_fresh || self.is_busy()) {
            self.slots.is_loading = true;
            self.slots.is_fresh = true;
            self.intents.push(Intent::Read(Query::Endpoints));
        }

        let mut lower = Vec::new();
        if let Some((style, text)) = &self.message {
            lower = paragraph((PLAIN, ' '), *style, text, width);
            lower.truncate((height / 3).max(1));
            lower.insert(0, rule(theme().border, Line::default(), width));
        }
        let room = Size { width, height: height.saturating_sub(lower.len() + 1) };
        match self.form_rows(room, instant) {
            Some(form) => lower.extend(form),
            None => {
                if lower.is_empty() {
                    lower = self.slot_rows(size);
                }
                lower.push(hints(&self.keys(), width));
            }
        }
        let room = Size { width, height: height.saturating_sub(lower.len() + 1) };
        let mut main =
            if self.review.is_some() { self.review_rows(room) } else { self.list_rows(room, now) };
        main.resize(room.height, Line::default());
        tail([vec![self.summary()], main, lower].concat(), height)
    }

    pub fn title(&self) -> String {
        let mut parts: Vec<_> = self.counts().into_iter().map(|(_, text)| text).collect();
        if self.outage.is_some() {
            parts = vec!["offline".into()];
        }
        parts.push("cxagent top".into());
        parts.join(" · ")
    }

    /// A form in which the user writes stays, or the rest of the words would be taken for keys.
    fn close_answered_ask(&mut self) {
        if let Some(Form::Ask(id, form, _)) = &self.form
            && !self
                .roster
                .get(id)
                .is_some_and(|session| session.asks.iter().any(|ask| ask.ask_id == form.ask.ask_id))
        {
            if !form.is_writing() {
                self.form = None;
            }
            self.tell("That ask was settled elsewhere.");
        }
    }

    fn counts(&self) -> Vec<(Group, String)> {
        let groups: Vec<_> = self.roster.all().map(|session| Standing::of(session).group).collect();
        let mut counts = Vec::new();
        for (group, word) in [
            (Group::Asking, "asking"),
            (Group::Trouble, "in trouble"),
            (Group::Ready, "to review"),
            (Group::Working, "running"),
        ] {
            match groups.iter().filter(|other| **other == group).count() {
                0 => {}
                number => counts.push((group, format!("{number} {word}"))),
            }
        }
        counts
    }

    fn summary(&self) -> Line {
        let mut line = Line::new(theme().accent, "◆ ").then(theme().accent.bold(), "cxagent top");
        if let Some(reason) = &self.outage {
            return line.then(theme().bad, format!("  Offline: {reason}"));
        }
        if let Some(session) = self.review.as_ref().and_then(|review| self.roster.get(&review.id)) {
            let name = Line::new(BOLD, format!("Changes of {}  ", name_or_id(session)));
            return line.join(muted(" · ")).join(name).join(change_count(session));
        }
        line = line.join(muted(format!(" · {}", count(self.roster.all().count(), "session"))));
        for (group, text) in self.counts() {
            line = line.join(muted(" · ")).then(group.style(), text);
        }
        line
    }

    fn list_rows(&mut self, size: Size, now: Timestamp) -> Vec<Line> {
        let Size { width, height } = size;
        self.preview.is_shown = false;
        let shown = self.roster.shown();
        let selected = shown.get(self.roster.menu(&shown).selected).copied();
        let Some(selected) = selected.filter(|_| height >= MIN_ROWS_FOR_PREVIEW) else {
            return self.table(&shown, size, now);
        };
        let is_wide = width >= MIN_COLUMNS_FOR_PANES;
        let left = if is_wide { width * 5 / 8 } else { width };
        let table_height = if is_wide { height } else { height * 3 / 5 };
        let mut table = self.table(&shown, Size { width: left, height: table_height }, now);
        let pane = if is_wide {
            Size { width: width - left - DIVIDER_COLUMNS, height }
        } else {
            table.push(Line::default());
            Size { width, height: height.saturating_sub(table.len()) }
        };
        if let Some(query) = self.preview.follow(selected, pane.width) {
            self.intents.push(Intent::Read(Query::Log(query)));
        }
        let preview = self.preview.rows(selected, pane, now);
        if is_wide { side_by_side(table, left, preview, height) } else { [table, preview].concat() }
    }

    fn table(&self, shown: &[&Session], size: Size, now: Timestamp) -> Vec<Line> {
        let menu = self.roster.menu(shown);
        let mut notes = self.table_notes(shown.len());
        let mut room = size.height.saturating_sub(2 + notes.len());
        if shown.len() > room && room > 1 {
            room -= 1;
            notes.insert(0, format!("{} of {}", menu.selected + 1, shown.len()));
        }
        let measured = &shown[menu.window(shown.len(), room.max(MIN_ROWS_MEASURED))];
        let listing = Listing::new(&COLUMNS, measured, size.width.saturating_sub(2), now);
        let mut rows = vec![Line::default()];
        if !shown.is_empty() {
            rows.push(indented(listing.heading()));
        }
        rows.extend(menu.rows(shown.len(), room, |index| listing.row(shown[index])));
        rows.extend(notes.into_iter().map(|note| indented(muted(note))));
        rows
    }

    fn table_notes(&self, shown: usize) -> Vec<String> {
        let mut conditions = Vec::new();
        if let Some(search) = &self.roster.search {
            conditions.push(format!("\"{}\" in the conversation", search.words));
        }
        if !self.roster.filter.is_empty() {
            conditions.push(format!("\"{}\"", self.roster.filter));
        }
        let mut notes = Vec::new();
        if !conditions.is_empty() {
            let conditions = conditions.join(" and ");
            notes.push(format!("{} with {conditions} · Esc shows all", count(shown, "session")));
        } else if shown == 0 {
            notes.push("There are no sessions to show; n starts one.".into());
        }
        match self.roster.folded() {
            0 => {}
            runs => notes.push(format!("{} · o unfolds", count(runs, "finished one-shot run"))),
        }
        notes
    }

    fn review_rows(&mut self, size: Size) -> Vec<Line> {
        let Size { width, height } = size;
        let Some(review) = &mut self.review else { return Vec::new() };
        if self.roster.get(&review.id).is_some_and(|session| review.wants_changes(session)) {
            self.intents.push(Intent::Read(Query::Changes(review.id.clone())));
        }
        let mut files = vec![Line::default()];
        if width >= MIN_COLUMNS_FOR_PANES {
            let left = width / 4;
            files.extend(review.file_rows(Size { width: left, height: height.saturating_sub(1) }));
            let diff = review.diff_rows(Size { width: width - left - DIVIDER_COLUMNS, height });
            return side_by_side(files, left, diff, height);
        }
        files.extend(review.file_rows(Size { width, height: (height / 4).max(1) }));
        let diff = review.diff_rows(Size { width, height: height.saturating_sub(files.len()) });
        [files, diff].concat()
    }

    fn form_rows(&mut self, size: Size, now: Instant) -> Option<Vec<Line>> {
        let width = size.width;
        let back = ("Esc", "goes back");
        let field = |title: &str, editor: &Editor, hint, enter, height| {
            let title = rule(theme().accent, Line::new(theme().accent.bold(), title), width);
            let keys = vec![Line::default(), hints(&[("Enter", enter), back], width)];
            [vec![title], editor.rows(hint, true, width, height), keys].concat()
        };
        Some(match self.form.as_mut()? {
            Form::Start => self.start.rows(width),
            Form::Prompt(id) => {
                let session = self.roster.get(id);
                let title = format!("Prompt for {}", session.map_or(id.as_str(), name_or_id));
                let is_running = session.is_some_and(|session| session.turn_id.is_some());
                let enter = if is_running { "queues" } else { "sends" };
                let draft = self.drafts.entry(id.clone()).or_default();
                field(&title, draft, "Say what to do, or give a /command", enter, PROMPT_ROWS)
            }
            Form::Ask(id, form, moment) => {
                let asker = self.roster.get(id).map(|session| asker(session, width));
                let asker = asker.unwrap_or_default();
                let size = Size { width, height: size.height.saturating_sub(asker.len()) };
                let mut rows = form.rows(now >= *moment, &[back], size);
                rows.splice(1..1, asker);
                rows
            }
            Form::Merge(_, dialog) | Form::Confirm(dialog) => dialog.rows(width),
            Form::Filter(words) => {
                field("Filter", words, "Name, prompt, state, branch or folder", "keeps it", 1)
            }
            Form::Search(words) => {
                field("Search the conversations", words, "Words of one message", "searches", 1)
            }
            Form::Help => help(width),
        })
    }

    /// The most useful keys come first, since a narrow screen drops the last.
    fn keys(&self) -> Vec<(&'static str, &'static str)> {
        if let Some(review) = &self.review {
            let mut keys = vec![("Esc", "back")];
            if review.file_count() > 0 {
                keys.extend([("↑↓", "file"), ("j k", "scroll"), ("u", "take back")]);
            }
            if self.roster.get(&review.id).is_some_and(|session| session.worktree.is_some()) {
                keys.push(("m", "merge"));
            }
            keys.push(("p", "prompt"));
            return keys;
        }
        let mut keys = vec![("?", "keys"), ("n", "new")];
        if self.roster.all().any(|session| !session.asks.is_empty()) {
            keys.push(("a", "answer"));
        }
        if let Some(session) = self.roster.selected() {
            keys.extend([("p", "prompt"), ("r", "review")]);
            if session.turn_id.is_some() {
                keys.push(("c", "cancel"));
            } else if session.worktree.is_some() && !is_merged(session) {
                keys.push(("m", "merge"));
            }
            keys.extend([("Enter", "attach"), ("/", "filter"), ("s", "search"), ("x", "close")]);
        }
        keys.push(("q", "leave"));
        keys
    }

    /// A rule, and the endpoints below it.
    fn slot_rows(&self, size: Size) -> Vec<Line> {
        let mut rows = vec![rule(theme().border, Line::default(), size.width)];
        if self.review.is_none() {
            let mut endpoints: Vec<_> = self.slots.endpoints.iter().collect();
            endpoints.sort_by_key(|endpoint| endpoint.active == 0);
            let shown = endpoints.into_iter().take(size.height / 10);
            rows.extend(shown.map(|endpoint| self.endpoint(endpoint)));
        }
        rows
    }

    fn endpoint(&self, endpoint: &Endpoint) -> Line {
        let Endpoint { url, limit, active, waiting, holders } = endpoint;
        let slots = |mark: &str, number: u32| mark.repeat(number.min(MAX_SLOTS_DRAWN) as usize);
        let load = match limit {
            0 => format!(" {active} active, no limit"),
            _ => format!(" {active} of {}", count(*limit as usize, "slot")),
        };
        let holders = holders.iter().take(MAX_SLOTS_DRAWN as usize).map(|id| self.name(id));
        let holders = holders.collect::<Vec<_>>().join(", ");
        let mut line = muted(format!("  {url}  "))
            .then(theme().accent, slots("■", *active))
            .join(muted(slots("□", limit.saturating_sub(*active)) + &load));
        if *waiting > 0 {
            line = line.then(theme().warning, format!(" · {waiting} waiting"));
        }
        if !holders.is_empty() {
            line = line.join(muted(format!(" · held by {holders}")));
        }
        line
    }
}

/// Nothing is cut here, since the same command means another thing in another folder.
fn asker(session: &Session, width: usize) -> Vec<Line> {
    let line = Line::new(theme().accent, name_or_id(session))
        .join(muted(" asks, in "))
        .then(PLAIN, home_as_tilde(&session.cwd));
    line.wrap(width.saturating_sub(2)).into_iter().map(indented).collect()
}

fn help(width: usize) -> Vec<Line> {
    let mut rows = vec![rule(theme().accent, Line::new(theme().accent.bold(), "Keys"), width)];
    for (key, effect) in HELP {
        rows.push(indented(Line::new(BOLD, key).cell(9).then(PLAIN, effect)));
    }
    rows.extend([Line::default(), hints(&[("Esc", "goes back")], width)]);
    rows
}

fn side_by_side(left: Vec<Line>, width: usize, right: Vec<Line>, height: usize) -> Vec<Line> {
    let padded = |rows: Vec<Line>| rows.into_iter().chain(std::iter::repeat(Line::default()));
    let pairs = padded(left).zip(padded(right)).take(height);
    pairs.map(|(left, right)| left.cell(width).then(theme().border, " │ ").join(right)).collect()
}
