//! Where a session stands, in the one word that a person needs.

use anstyle::Style;
use cxagent_protocol::{MergeOutcome, Outcome, Session, Status};

use crate::output::Line;
use crate::terminal::theme::theme;

/// The groups are in the order in which they need a person.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Asking,
    Trouble,
    /// Its worktree has work that is not merged.
    Ready,
    Working,
    Resting,
    Closed,
}

pub struct Standing {
    pub group: Group,
    pub word: &'static str,
}

impl Standing {
    pub fn of(session: &Session) -> Self {
        let (group, word) = match session.status {
            Status::Asking => (Group::Asking, "asking"),
            Status::Running => (Group::Working, "running"),
            Status::Waiting => (Group::Working, "waiting"),
            Status::Parked => (Group::Working, "parked"),
            _ if !session.workflows.is_empty() => (Group::Working, "running"),
            Status::Closed if is_merged(session) => (Group::Closed, "merged"),
            Status::Closed => (Group::Closed, "closed"),
            _ => at_rest(session),
        };
        Self { group, word }
    }

    /// The word behind a mark, which tells the groups apart where there are no colours.
    pub fn line(&self) -> Line {
        let mark = match self.group {
            Group::Asking => '?',
            Group::Trouble => '!',
            Group::Ready => '●',
            Group::Working => '▸',
            Group::Resting | Group::Closed => ' ',
        };
        Line::new(self.group.style(), format!("{mark} {}", self.word))
    }
}

impl Group {
    pub fn style(self) -> Style {
        match self {
            Self::Asking => theme().warning.bold(),
            Self::Trouble => theme().bad,
            Self::Ready => theme().good,
            Self::Working => theme().code,
            Self::Resting | Self::Closed => theme().muted,
        }
    }
}

fn at_rest(session: &Session) -> (Group, &'static str) {
    let has_failed_check = session.last_check.as_ref().is_some_and(|check| !check.passed);
    let has_changes = session.changes.as_ref().is_some_and(|changes| changes.files > 0);
    match (session.merge.as_ref().map(|merge| merge.outcome), session.last_outcome) {
        (Some(MergeOutcome::Conflict), _) => (Group::Trouble, "conflict"),
        (Some(MergeOutcome::CheckFailed), _) => (Group::Trouble, "check fails"),
        (Some(MergeOutcome::Failed), _) => (Group::Trouble, "not merged"),
        (_, Some(Outcome::Capped)) if has_failed_check => (Group::Trouble, "check fails"),
        (_, Some(Outcome::Capped)) => (Group::Trouble, "capped"),
        (_, Some(Outcome::Failed)) => (Group::Trouble, "failed"),
        (_, Some(Outcome::Stuck)) => (Group::Trouble, "stuck"),
        (_, Some(Outcome::Interrupted)) => (Group::Trouble, "interrupted"),
        _ if is_merged(session) => (Group::Resting, "merged"),
        (_, Some(Outcome::Cancelled)) => (Group::Resting, "cancelled"),
        _ if session.worktree.is_some() && has_changes => (Group::Ready, "to review"),
        (_, Some(_)) => (Group::Resting, "done"),
        (_, None) => (Group::Resting, "idle"),
    }
}

pub fn is_merged(session: &Session) -> bool {
    session.merge.as_ref().is_some_and(|merge| merge.is_merged())
}
