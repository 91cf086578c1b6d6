//! What passes between the board and its driver.

use std::path::PathBuf;

use cxagent_protocol::{
    Answer, Changes, DaemonEvent, Endpoint, Event, Merge, Merged, Session, TrustFolder,
};

use crate::terminal::widget::Mention;

pub enum Intent {
    Do(Action),
    Read(Query),
    Notify(String),
}

/// Where the user goes from the board.
pub enum Departure {
    Visit(Visit),
    /// To the question whether to approve the settings of the task's project.
    Approve(Box<Task>),
    Leave,
}

pub struct Visit {
    pub id: String,
    pub is_watching: bool,
}

/// What the user asks of the daemon. A lone text is the id of a session.
#[derive(Clone)]
pub enum Action {
    Start(Task),
    Prompt { id: String, text: String, mentions: Vec<Mention> },
    Answer(Answer),
    Merge(Merge),
    TakeBack { id: String, path: PathBuf },
    BringBack(String),
    Cancel(String),
    Close(String),
}

/// A session to start.
#[derive(Clone, Default)]
pub struct Task {
    pub prompt: String,
    pub mentions: Vec<Mention>,
    pub folder: PathBuf,
    pub has_worktree: bool,
    pub check: Option<String>,
    pub name: Option<String>,
    pub model: Option<String>,
    /// The answer to the question of trust, if that was asked.
    pub trust: Option<TrustFolder>,
}

/// What only the screen needs.
pub enum Query {
    Endpoints,
    Log(LogQuery),
    Changes(String),
    Search(String),
}

#[derive(Clone, Default, PartialEq)]
pub struct LogQuery {
    pub id: String,
    /// The preview ends with the event that has this `seq`. Without it, it follows the log.
    pub last: Option<u64>,
    /// The `seq` of the newest event that the preview has.
    pub seen: Option<u64>,
}

/// What comes from the daemon. An error is a text for the user.
pub enum Update {
    All(Vec<Session>),
    Change(DaemonEvent),
    /// Why there is no connection, or None when there is one again.
    Outage(Option<String>),
    Endpoints(Result<Vec<Endpoint>, String>),
    Log(LogQuery, Result<Vec<Event>, String>),
    Changes(String, Result<Changes, String>),
    Found(String, Vec<Session>),
    Started(Box<Session>),
    /// Nobody has decided yet whether to trust the task's folder.
    NeedsTrust(Task),
    /// The settings of the task's project wait for an answer.
    NeedsApproval(Task),
    NotStarted(String),
    Unsent {
        id: String,
        text: String,
        error: String,
    },
    Merged(String, Box<Merged>),
    /// A file of the session with this id was taken back. The second text tells the user.
    TookBack(String, String),
    /// What to tell the user, which may be nothing.
    Done(String),
    Failed(String),
}

/// When an update has to be on the screen.
pub enum Redraw {
    Now,
    Soon,
    Never,
}

impl Update {
    pub fn into_failure(self) -> Option<String> {
        match self {
            Self::NotStarted(error) | Self::Unsent { error, .. } | Self::Failed(error) => {
                Some(error)
            }
            Self::Merged(_, merged) if !merged.is_merged() => Some(merged.text),
            _ => None,
        }
    }
}
