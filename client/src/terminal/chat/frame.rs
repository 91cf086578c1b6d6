//! The live rows of a chat, from what is under way down to the status line.

use std::time::Instant;

use cxagent_protocol::StepWaiting;
use jiff::Timestamp;

use super::model::{Chat, Focus};
use crate::output::{BOLD, Line, PLAIN};
use crate::render::{count, excerpt, parked_times, short_id, spinner, whole_seconds};
use crate::terminal::screen::Size;
use crate::terminal::theme::theme;
use crate::terminal::view::{hints, indented, muted, rule, running_workflow, status_line, tail};

const PALETTE_ROWS: usize = 9;
const WAITING_ROWS: usize = 4;

impl Chat {
    /// The lower parts get their room first. One row of the screen is left to the settled ones.
    pub fn frame(&mut self, now: Timestamp) -> Vec<Line> {
        let height = self.size.height.saturating_sub(1).max(1);
        let mut lower = self.controls(height);
        if self.form.is_none() {
            let panel = self.panel_rows(height.saturating_sub(lower.len() + 3));
            let commands = [self.awaited_rows(now), self.shell_rows()].concat();
            lower = [self.workflows(), self.progress(now), commands, panel, lower].concat();
        }
        let room = height.saturating_sub(lower.len() + 1);
        let live = tail(self.conversation.live(now, room), room);
        tail([live, vec![Line::default()], lower].concat(), height)
    }

    /// Whether the frame changes by itself, as a spinner does.
    pub fn is_animated(&self) -> bool {
        let is_at_work = self.state.session.turn_id.is_some() && self.outage.is_none();
        let is_blocked = self.form.is_some() && !self.conversation.has_running_calls();
        (is_at_work && !is_blocked || !self.awaited.is_empty()) && self.pager.is_none()
    }

    /// When the focus moves by itself.
    pub fn deadline(&self) -> Option<Instant> {
        match self.form {
            Some((_, Focus::Undecided(moment))) => Some(moment),
            _ => None,
        }
    }

    fn controls(&mut self, height: usize) -> Vec<Line> {
        let width = self.size.width;
        let rows = match &self.chooser {
            Some((chooser, _)) => chooser.rows(Size { width, height: height * 2 / 3 }),
            None => self.composer_rows(height),
        };
        let Some((form, focus)) = &mut self.form else { return rows };
        let keys: &[_] = match focus {
            _ if self.is_watching => &[],
            Focus::Form if form.is_writing() => &[("Esc", "goes back")],
            Focus::Form => &[("Esc", "cancels the turn"), ("Tab", "goes to the composer")],
            Focus::Undecided(_) => &[],
            _ if self.chooser.is_some() => &[],
            _ => &[("Tab", "comes here to answer")],
        };
        let size = Size { width, height: height.saturating_sub(rows.len() + 1) };
        [form.rows(*focus == Focus::Form, keys, size), rows].concat()
    }

    fn composer_rows(&self, height: usize) -> Vec<Line> {
        let width = self.size.width;
        let focus = self.form.as_ref().map(|(_, focus)| *focus);
        let is_empty = self.composer.editor().is_empty();
        let (style, title) = if self.composer.is_shell_command() {
            let title = "Shell command · Enter runs it as you, outside the sandbox";
            (theme().warning, Line::new(theme().warning, title))
        } else {
            (theme().border, Line::default())
        };
        let mut rows = vec![rule(style, title, width)];
        if self.is_watching {
            rows.push(hints(&[("Watching", "read-only"), ("q", "leaves")], width));
        } else if focus.is_none() || focus == Some(Focus::Composer) || !is_empty {
            let has_focus = focus != Some(Focus::Form);
            let height = (height / 3).max(1);
            rows.extend(self.composer.editor().rows(self.placeholder(), has_focus, width, height));
            rows.push(rule(style, muted(self.composer.mode().unwrap_or_default()), width));
        }
        let palette = self.composer.palette_rows(PALETTE_ROWS.min(height / 2));
        rows.extend(if palette.is_empty() { vec![self.footer()] } else { palette });
        rows
    }

    fn shell_rows(&self) -> Vec<Line> {
        let row = |line: &String| {
            let command = excerpt(line, self.size.width.saturating_sub(24));
            Line::new(theme().accent, "… Running ").then(PLAIN, command).join(muted(" · Esc stops"))
        };
        self.shell_commands.iter().take(WAITING_ROWS).map(row).collect()
    }

    fn placeholder(&self) -> &'static str {
        match self.state.session.turn_id {
            Some(_) => "Enter queues, Alt+Enter steers",
            None => "Ask, or say what to do",
        }
    }

    fn footer(&self) -> Line {
        match (self.hint, &self.outage) {
            (Some(hint), _) => indented(Line::new(theme().warning, hint)),
            (_, Some(reason)) => indented(Line::new(theme().bad, format!("Offline: {reason}")))
                .join(muted(if self.is_watching { "" } else { " · a prompt starts it again" })),
            _ => status_line(&self.state.session, &self.config, self.size.width),
        }
    }

    fn workflows(&self) -> Vec<Line> {
        if self.outage.is_some() {
            return Vec::new();
        }
        let runs = self.state.session.workflows.iter();
        runs.map(|run| running_workflow(run, self.size.width)).collect()
    }

    /// What the turn is doing, and the prompts that wait.
    fn progress(&self, now: Timestamp) -> Vec<Line> {
        let state = &self.state;
        if state.session.turn_id.is_none() || self.outage.is_some() {
            return Vec::new();
        }
        let elapsed = now.duration_since(state.turn_start.unwrap_or(state.session.updated_at));
        let activity = match (&state.session.parked, &state.waiting) {
            (Some(parked), _) => {
                Line::new(theme().warning, format!("Parked, {}", parked_times(parked, now)))
            }
            (None, Some(waiting)) => self.place_in_queue(waiting),
            (None, None) => Line::new(theme().accent, self.conversation.activity()),
        };
        let cancel = if self.is_watching { "" } else { " · Esc cancels" };
        let line = Line::new(theme().accent, format!("{} ", spinner(elapsed.unsigned_abs())));
        let mut rows =
            vec![line.join(activity).join(muted(format!(" · {}{cancel}", whole_seconds(elapsed))))];

        let steers = state.steers.iter().map(|text| ("steers", text));
        let queued = state.session.queue.iter().map(|queued| ("queued", &queued.text));
        let mut waiting = steers.chain(queued);
        rows.extend(waiting.by_ref().take(WAITING_ROWS).map(|(how, text)| {
            muted(format!("  ↳ {how}: ")).then(PLAIN, excerpt(text, self.size.width))
        }));
        let more = waiting.count();
        if more > 0 {
            rows.push(muted(format!("  ↳ and {more} more")));
        }
        rows
    }

    fn awaited_rows(&self, now: Timestamp) -> Vec<Line> {
        let row = |(line, since): &(String, Timestamp)| {
            let elapsed = now.duration_since(*since);
            Line::new(theme().accent, format!("{} ", spinner(elapsed.unsigned_abs())))
                .then(PLAIN, excerpt(line, self.size.width / 2))
                .join(muted(format!(" · {} · Esc cancels", whole_seconds(elapsed))))
        };
        self.awaited.iter().map(row).collect()
    }

    fn place_in_queue(&self, waiting: &StepWaiting) -> Line {
        let name = |id: &String| match self.names.get(id) {
            _ if *id == self.state.session.id => "this session".into(),
            name => name.cloned().unwrap_or(short_id(id).into()),
        };
        let holders: Vec<_> = waiting.holders.iter().map(name).collect();
        let held = if holders.is_empty() { "" } else { " · held by " };
        Line::new(theme().accent, format!("Waiting for a slot, in place {}", waiting.position))
            .join(muted(format!("{held}{}", holders.join(", "))))
    }

    fn panel_rows(&mut self, height: usize) -> Vec<Line> {
        let Some((panel, top)) = &mut self.panel else { return Vec::new() };
        let width = self.size.width;
        let height = height.saturating_sub(1).max(2);
        let mut rows = panel.rows(&self.state.session, width);
        if rows.len() > height {
            let hidden = rows.len() + 1 - height;
            *top = (*top).min(hidden);
            rows = rows.into_iter().skip(*top).take(height - 1).collect();
            rows.push(indented(muted(format!("{} (PgUp, PgDn)", count(hidden, "more row")))));
        }
        let title = Line::new(BOLD, "Session").join(muted(" · F3 closes"));
        rows.insert(0, rule(theme().border, title, width));
        rows
    }
}
