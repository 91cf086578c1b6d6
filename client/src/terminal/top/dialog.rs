//! The questions that `top` asks before it acts.

use crossterm::event::{KeyCode, KeyEvent};
use cxagent_protocol::{ChangedFile, FileStatus, Merge, MergeOutcome, Session};

use super::message::{Action, Task};
use crate::output::{BOLD, Line, PLAIN};
use crate::render::{count, home_as_tilde, name_or_id};
use crate::terminal::questions::{TRUST, TRUST_CHOICES, trust_answer};
use crate::terminal::theme::theme;
use crate::terminal::tty::character;
use crate::terminal::view::{INDENT, change_count, hints, indented, muted, rule};
use crate::terminal::widget::{Menu, numbered};

const CONFLICTS_NAMED: usize = 5;

pub struct Dialog {
    title: String,
    body: Vec<Line>,
    choices: Vec<(&'static str, Action)>,
    /// Without it nothing is selected yet, and Enter does nothing.
    menu: Option<Menu>,
}

pub enum Verdict {
    Open,
    Dismissed,
    Chosen(Box<Action>),
}

#[derive(Clone, Copy, Default)]
pub struct MergeOptions {
    squashes: bool,
    removes: bool,
}

impl Dialog {
    fn new(title: String, body: Vec<Line>, choices: Vec<(&'static str, Action)>) -> Self {
        Self { title, body, choices, menu: Some(Menu::default()) }
    }

    /// Enter has opened this one, so nothing is selected.
    pub fn trust(task: &Task) -> Self {
        let choice = |(index, (label, _)): (usize, (&'static str, char))| {
            let trust = Some(trust_answer(&task.folder, index));
            (label, Action::Start(Task { trust, ..task.clone() }))
        };
        Self {
            title: "Trust this folder?".into(),
            body: vec![Line::new(BOLD, home_as_tilde(&task.folder)), muted(TRUST)],
            choices: TRUST_CHOICES.into_iter().enumerate().map(choice).collect(),
            menu: None,
        }
    }

    pub fn cancel(session: &Session) -> Self {
        let mut body = vec![muted("What it has changed so far stays.")];
        if !session.queue.is_empty() {
            body.push(format!("This also drops {}.", count(session.queue.len(), "prompt")).into());
        }
        let choices = vec![("Cancel the turn", Action::Cancel(session.id.clone()))];
        Self::new(format!("Cancel the turn of {}?", name_or_id(session)), body, choices)
    }

    pub fn close(session: &Session) -> Self {
        let body = "Its turns and jobs end. Its files stay, and a prompt opens it again.";
        let choices = vec![("Close the session", Action::Close(session.id.clone()))];
        Self::new(format!("Close {}?", name_or_id(session)), vec![muted(body)], choices)
    }

    pub fn take_back(session: &Session, file: &ChangedFile, name: String) -> Self {
        let effect = match file.status {
            FileStatus::Added => "The file is removed, and the agent is told.",
            _ => "The file is again as it was before this session, and the agent is told.",
        };
        let mut body = vec![muted(effect)];
        if file.uncertain {
            body.push(Line::new(theme().warning, "The change may be someone else's."));
        }
        let action = Action::TakeBack { id: session.id.clone(), path: file.path.clone() };
        Self::new(format!("Take {name} back?"), body, vec![("Take it back", action)])
    }

    /// After a conflict or a failing check, the first choice is to have the agent see to it.
    pub fn merge(session: &Session, options: MergeOptions) -> Self {
        let last = session.merge.as_ref().filter(|merge| !merge.is_merged());
        let action = |resolves| {
            Action::Merge(Merge {
                session_id: session.id.clone(),
                into: last.map(|merge| merge.into.clone()),
                squash: Some(options.squashes),
                remove: Some(options.removes),
                resolve: Some(resolves),
                ..Merge::default()
            })
        };
        let again = ("Try the merge again as it is", action(false));
        let has_failed_check = session.last_check.as_ref().is_some_and(|check| !check.passed);
        let choices = match last.map(|merge| merge.outcome) {
            Some(MergeOutcome::Conflict) => {
                vec![("Have the agent resolve the conflict, then merge", action(true)), again]
            }
            _ if has_failed_check => {
                vec![("Have the agent make the check pass, then merge", action(true)), again]
            }
            _ => vec![("Merge", action(false))],
        };
        let target = session.worktree.as_ref().and_then(|worktree| worktree.target.as_ref());
        let into = last.map(|merge| &merge.into).or(target);
        let into = into.map(|branch| format!(" into {branch}")).unwrap_or_default();
        let body = [merge_facts(session), vec![Line::default()], options.rows()].concat();
        Self::new(format!("Merge {}{into}?", name_or_id(session)), body, choices)
    }

    /// Any other letter dismisses it, so that a sentence which is typed by mistake confirms nothing.
    pub fn key(&mut self, key: &KeyEvent) -> Verdict {
        let length = self.choices.len();
        let chosen = match (key.code, character(key), &mut self.menu) {
            (_, Some(typed), _) => numbered(typed, length),
            (KeyCode::Enter, _, Some(menu)) => Some(menu.selected),
            (_, _, Some(menu)) => {
                menu.navigate(key, length);
                return Verdict::Open;
            }
            (code, _, None) => {
                if matches!(code, KeyCode::Up | KeyCode::Down) {
                    self.menu = Some(Menu::default());
                }
                return Verdict::Open;
            }
        };
        match chosen {
            Some(index) => Verdict::Chosen(self.choices[index].1.clone().into()),
            None => Verdict::Dismissed,
        }
    }

    pub fn rows(&self, width: usize) -> Vec<Line> {
        let title = Line::new(theme().accent.bold(), &self.title);
        let mut rows = vec![rule(theme().accent, title, width)];
        let room = width.saturating_sub(INDENT.len());
        rows.extend(self.body.iter().flat_map(|line| line.wrap(room)).map(indented));
        rows.push(Line::default());
        let labels = self.choices.iter().map(|(label, _)| Line::from(*label)).collect();
        let (menu, key) = match &self.menu {
            Some(menu) => (menu, ("Enter", "confirms")),
            None => (&Menu { selected: usize::MAX }, ("1 2 3", "choose")),
        };
        rows.extend(menu.numbered_rows(labels, width));
        rows.extend([Line::default(), hints(&[key, ("Esc", "goes back")], width)]);
        rows
    }
}

fn merge_facts(session: &Session) -> Vec<Line> {
    let branch = session.worktree.as_ref().map_or("", |worktree| &worktree.branch);
    let mut rows = vec![muted(format!("{branch}  ")).join(change_count(session))];
    let last_command = session.last_check.as_ref().map(|check| &check.command);
    if let Some(check) = session.until.as_ref().or(last_command) {
        rows.push(muted("The merged result must pass ").then(theme().code, check));
    }
    match &session.merge {
        Some(merge) if !merge.conflicts.is_empty() => {
            let named = merge.conflicts.iter().take(CONFLICTS_NAMED);
            let mut names: Vec<_> = named.map(|path| path.display().to_string()).collect();
            if merge.conflicts.len() > CONFLICTS_NAMED {
                names.push(format!("and {} more", merge.conflicts.len() - CONFLICTS_NAMED));
            }
            rows.push(Line::new(theme().bad, format!("In conflict: {}", names.join(", "))));
        }
        _ if session.last_check.as_ref().is_some_and(|check| !check.passed) => {
            rows.push(Line::new(theme().bad, "The check failed when it last ran."));
        }
        _ => {}
    }
    rows
}

impl MergeOptions {
    /// Returns whether the key is that of an option.
    pub fn toggle(&mut self, key: &KeyEvent) -> bool {
        match character(key) {
            Some('s') => self.squashes = !self.squashes,
            Some('d') => self.removes = !self.removes,
            _ => return false,
        }
        true
    }

    fn rows(self) -> Vec<Line> {
        let row = |is_on, label, key| {
            let tick = if is_on { "[x] " } else { "[ ] " };
            Line::from(tick).then(PLAIN, label).join(muted(format!(" ({key})")))
        };
        vec![
            row(self.squashes, "Squash into one commit", 's'),
            row(self.removes, "Delete the worktree and its branch afterwards", 'd'),
        ]
    }
}
