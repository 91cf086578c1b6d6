//! Sessions as the rows of a table that fits the screen.

use cxagent_protocol::{Outcome, Session, Status};
use jiff::Timestamp;

use super::rows::muted;
use super::status::context;
use crate::output::{COLUMN_GAP, Line, table_row};
use crate::render::{self, home_as_tilde, name_or_id, tokens};
use crate::terminal::theme::theme;

const WIDEST_CELL: usize = 24;
const NARROWEST_TITLE: usize = 16;

/// When room is short, the last of these go first.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Column {
    Name,
    Status,
    Title,
    Context,
    Spend,
    Active,
    Folder,
    Clients,
}

pub struct Listing {
    columns: Vec<(Column, usize)>,
    now: Timestamp,
}

impl Listing {
    /// The title has to be the last column, and takes the room that the others leave.
    pub fn new(columns: &[Column], sessions: &[&Session], width: usize, now: Timestamp) -> Self {
        let measure = |column: &Column| {
            let widest = || sessions.iter().map(|session| column.cell(session, now).width()).max();
            match column {
                Column::Title => (*column, NARROWEST_TITLE),
                _ => (*column, widest().unwrap_or(0).clamp(column.heading().len(), WIDEST_CELL)),
            }
        };
        let mut columns: Vec<_> = columns.iter().map(measure).collect();
        let needed = |columns: &[(Column, usize)]| {
            columns.iter().map(|(_, width)| width + COLUMN_GAP).sum::<usize>()
        };
        while needed(&columns) > width + COLUMN_GAP && columns.len() > 2 {
            let least = columns.iter().map(|(column, _)| *column).max();
            columns.retain(|(column, _)| Some(*column) != least);
        }
        let spare = (width + COLUMN_GAP).saturating_sub(needed(&columns));
        if let Some((_, width)) = columns.last_mut() {
            *width += spare;
        }
        Self { columns, now }
    }

    pub fn heading(&self) -> Line {
        self.line(|column| muted(column.heading()))
    }

    pub fn row(&self, session: &Session) -> Line {
        self.line(|column| column.cell(session, self.now))
    }

    fn line(&self, cell: impl Fn(Column) -> Line) -> Line {
        table_row(self.columns.iter().map(|&(column, width)| (cell(column).cell(width), width)))
    }
}

impl Column {
    fn heading(self) -> &'static str {
        match self {
            Self::Name => "SESSION",
            Self::Status => "STATUS",
            Self::Title => "TITLE",
            Self::Context => "CONTEXT",
            Self::Spend => "SPEND",
            Self::Active => "ACTIVE",
            Self::Folder => "FOLDER",
            Self::Clients => "CLIENTS",
        }
    }

    fn cell(self, session: &Session, now: Timestamp) -> Line {
        match self {
            Self::Name => name_or_id(session).into(),
            Self::Status => status(session),
            Self::Title if session.title.is_empty() => muted("no prompt yet"),
            Self::Title => session.title.as_str().into(),
            Self::Context => context(session.context),
            Self::Spend => {
                let currency = session.usage.currency;
                let cost = session.usage.cost.map(|cost| format!(" · {cost:.2} {currency}"));
                muted(tokens(session.usage.tokens()) + &cost.unwrap_or_default())
            }
            Self::Active => match now.duration_since(session.updated_at) {
                age if age.as_secs() < 120 => muted("just now"),
                age => muted(format!("{} ago", render::duration(age))),
            },
            Self::Folder => {
                let path = home_as_tilde(&session.cwd);
                match session.cwd.file_name() {
                    Some(name) if path.len() > WIDEST_CELL => {
                        muted(format!("…/{}", name.display()))
                    }
                    _ => muted(path),
                }
            }
            Self::Clients => muted(session.clients.to_string()),
        }
    }
}

fn status(session: &Session) -> Line {
    let style = match session.status {
        Status::Asking => theme().warning.bold(),
        Status::Running => theme().good,
        Status::Waiting => theme().code,
        Status::Parked => theme().warning,
        _ => theme().muted,
    };
    let mut status = Line::new(style, session.status.to_string());
    if session.turn_id.is_none()
        && let Some(outcome) = session.last_outcome
        && outcome != Outcome::Completed
    {
        status = status.then(theme().warning, format!(", {outcome}"));
    }
    if !session.queue.is_empty() {
        status = status.join(muted(format!(" +{}", session.queue.len())));
    }
    status
}
