//! What `top` shows, and what its keys do. It does no I/O.

use std::cmp::Reverse;
use std::collections::HashMap;

use crossterm::event::{KeyCode, KeyEvent};
use cxagent_protocol::{Answer, DaemonEvent, Endpoint, Session, Status};
use jiff::Timestamp;

use crate::output::{BOLD, Line, PLAIN};
use crate::render::{self, count, excerpt, name_or_id, short_id, workflow_progress};
use crate::terminal::screen::Size;
use crate::terminal::theme::theme;
use crate::terminal::tty::{character, control, is_escape};
use crate::terminal::view::{Column, Listing, hints, indented, muted, rule};
use crate::terminal::widget::{AskForm, Menu};

const COLUMNS: [Column; 8] = {
    use Column::*;
    [Name, Status, Context, Spend, Clients, Active, Folder, Title]
};
const MAX_SLOTS_DRAWN: u32 = 16;

#[derive(Default)]
pub struct Board {
    pub sessions: HashMap<String, Session>,
    pub endpoints: Vec<Endpoint>,
    /// Why there is no connection.
    pub outage: Option<String>,
    /// Shown until the next key.
    pub failure: Option<String>,
    /// The selection follows a session as the order changes. Without one, it is the first.
    selected: Option<String>,
    /// Only a key opens it, so it can't catch keys that were meant for something else.
    form: Option<AskForm>,
}

pub enum Action {
    Attach { id: String, is_watching: bool },
    Answer(Answer),
    Leave,
}

impl Board {
    pub fn apply(&mut self, change: DaemonEvent) {
        match change {
            DaemonEvent::Changed(changed) => {
                self.sessions.insert(changed.session.id.clone(), *changed.session);
            }
            DaemonEvent::Deleted(deleted) => {
                self.sessions.remove(&deleted.session_id);
            }
            DaemonEvent::Config(_) | DaemonEvent::Unknown => {}
        }
    }

    pub fn is_busy(&self) -> bool {
        let is_busy = |session: &Session| {
            matches!(session.status, Status::Running | Status::Waiting | Status::Parked)
                || !session.workflows.is_empty()
        };
        self.outage.is_none() && self.sessions.values().any(is_busy)
    }

    pub fn paste(&mut self, text: &str) {
        if let Some(form) = &mut self.form
            && form.takes_text()
        {
            form.paste(text);
        }
    }

    pub fn key(&mut self, key: KeyEvent) -> Option<Action> {
        self.failure = None;
        if let Some(form) = &mut self.form {
            if is_escape(&key) {
                if !form.close_words() {
                    self.form = None;
                }
                return None;
            }
            let answer = form.key(key)?;
            self.form = None;
            return Some(Action::Answer(answer));
        }
        let sessions = self.ordered();
        let mut menu = self.menu(&sessions);
        let selected = sessions.get(menu.selected);
        let attach = |is_watching| Some(Action::Attach { id: selected?.id.clone(), is_watching });
        match (key.code, character(&key)) {
            (_, Some('q')) => return Some(Action::Leave),
            _ if is_escape(&key) || control(&key) == Some('d') => return Some(Action::Leave),
            (KeyCode::Enter, _) => return attach(false),
            (_, Some('w')) => return attach(true),
            (_, Some('a')) => {
                let asking = selected
                    .into_iter()
                    .chain(&sessions)
                    .find(|session| !session.asks.is_empty())?;
                let id = asking.id.clone();
                let form = AskForm::new(asking, asking.asks[0].clone());
                self.selected = Some(id);
                self.form = Some(form);
                return None;
            }
            (_, Some('j')) => menu.navigate(&KeyCode::Down.into(), sessions.len()),
            (_, Some('k')) => menu.navigate(&KeyCode::Up.into(), sessions.len()),
            _ => menu.navigate(&key, sessions.len()),
        };
        self.selected = sessions.get(menu.selected).map(|session| session.id.clone());
        None
    }

    pub fn rows(&mut self, size: Size, now: Timestamp) -> Vec<Line> {
        let Size { width, height } = size;
        let asks = || self.sessions.values().flat_map(|session| &session.asks);
        self.form.take_if(|form| !asks().any(|ask| ask.ask_id == form.ask.ask_id));
        let mut lower = match &mut self.form {
            Some(form) => form.rows(
                true,
                &[("Esc", "goes back")],
                Size { width, height: height.saturating_sub(6) },
            ),
            None => self.overview(size, now),
        };
        if let Some(failure) = &self.failure {
            lower.push(indented(Line::new(theme().bad, failure)));
        }

        let sessions = self.ordered();
        let listing = Listing::new(&COLUMNS, &sessions, width.saturating_sub(2), now);
        let mut rows = vec![self.summary(), Line::default(), indented(listing.heading())];
        let room = height.saturating_sub(rows.len() + lower.len()).max(1);
        rows.extend(
            self.menu(&sessions).rows(sessions.len(), room, |index| listing.row(sessions[index])),
        );
        if sessions.is_empty() {
            rows.push(indented(muted("There are none; `cxagent` starts one.")));
        }
        rows.resize(height.saturating_sub(lower.len()), Line::default());
        rows.extend(lower);
        rows
    }

    /// Those that need a person come first. Those at work keep their order, so that rows don't jump.
    fn ordered(&self) -> Vec<&Session> {
        let mut sessions: Vec<_> = self.sessions.values().collect();
        sessions.sort_by_key(|session| {
            let (rank, time) = match session.status {
                Status::Asking => (0, session.created_at),
                Status::Running | Status::Waiting | Status::Parked => (1, session.created_at),
                _ if !session.workflows.is_empty() => (1, session.created_at),
                Status::Closed => (3, session.updated_at),
                _ => (2, session.updated_at),
            };
            (rank, Reverse(time), &session.id)
        });
        sessions
    }

    fn menu(&self, sessions: &[&Session]) -> Menu {
        let selected =
            sessions.iter().position(|session| Some(&session.id) == self.selected.as_ref());
        Menu { selected: selected.unwrap_or(0) }
    }

    fn summary(&self) -> Line {
        let title = Line::new(theme().accent, "◆ ").then(theme().accent.bold(), "cxagent top");
        if let Some(reason) = &self.outage {
            return title.then(theme().bad, format!("  Offline: {reason}"));
        }
        let mut facts = format!(" · {}", count(self.sessions.len(), "session"));
        for status in [Status::Asking, Status::Running, Status::Waiting, Status::Parked] {
            match self.sessions.values().filter(|session| session.status == status).count() {
                0 => {}
                number => facts += &format!(" · {number} {status}"),
            }
        }
        title.join(muted(facts))
    }

    /// The open asks, the parked turns, the workflows, the endpoints and the keys.
    fn overview(&self, Size { width, height }: Size, now: Timestamp) -> Vec<Line> {
        let mut asks = Vec::new();
        let mut parked = Vec::new();
        let mut workflows = Vec::new();
        for session in self.ordered() {
            let name = format!("  {}  ", name_or_id(session));
            for ask in &session.asks {
                asks.push(
                    Line::new(theme().warning, &name).then(PLAIN, excerpt(&ask.summary, width)),
                );
            }
            if let Some(parking) = &session.parked {
                let text = render::parked(parking, now);
                parked.push(Line::new(theme().warning, &name).then(PLAIN, text).fit(width));
            }
            for run in &session.workflows {
                let progress = muted(format!(" · {}", workflow_progress(run)));
                let line = Line::new(theme().accent, &name).then(PLAIN, &run.name).join(progress);
                workflows.push(line.fit(width));
            }
        }
        let mut keys =
            vec![("Enter", "attaches"), ("w", "watches"), ("↑↓", "select"), ("q", "leaves")];
        if !asks.is_empty() {
            keys.insert(0, ("a", "answers"));
        }
        let endpoints = self.endpoints.iter().map(|endpoint| self.endpoint(endpoint)).collect();
        let mut rows = Vec::new();
        for (title, lines) in
            [("Asks", asks), ("Parked", parked), ("Workflows", workflows), ("Endpoints", endpoints)]
        {
            let hidden = lines.len().saturating_sub(height / 5);
            let more = if hidden == 0 { String::new() } else { format!(" · {hidden} more") };
            if !lines.is_empty() {
                rows.push(rule(theme().border, Line::new(BOLD, title).join(muted(more)), width));
                rows.extend(lines.into_iter().take(height / 5));
            }
        }
        rows.extend([rule(theme().border, Line::default(), width), hints(&keys, width)]);
        rows
    }

    fn endpoint(&self, endpoint: &Endpoint) -> Line {
        let Endpoint { url, limit, active, waiting, holders } = endpoint;
        let slots = |mark: &str, number: u32| mark.repeat(number.min(MAX_SLOTS_DRAWN) as usize);
        let load = match limit {
            0 => format!(" {active} active, no limit"),
            _ => format!(" {active} of {}", count(*limit as usize, "slot")),
        };
        let name = |id: &String| self.sessions.get(id).map_or(short_id(id), name_or_id).to_owned();
        let holders = holders.iter().map(name).collect::<Vec<_>>().join(", ");
        let mut line = Line::from(format!("  {url}  "))
            .then(theme().accent, slots("■", *active))
            .then(theme().muted, slots("□", limit.saturating_sub(*active)))
            .then(PLAIN, load);
        if *waiting > 0 {
            line = line.then(theme().warning, format!(" · {waiting} waiting"));
        }
        if !holders.is_empty() {
            line = line.join(muted(format!(" · held by {holders}")));
        }
        line
    }
}
