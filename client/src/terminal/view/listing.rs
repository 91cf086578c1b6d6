//! Sessions as the rows of a table that fits the screen.

use cxagent_protocol::{Currency, Session};
use jiff::Timestamp;

use super::rows::muted;
use super::standing::Standing;
use super::status::context;
use crate::output::{COLUMN_GAP, Line, PLAIN, table_row};
use crate::render::{self, count, excerpt, home_as_tilde, name_or_id, tokens, workflow_progress};
use crate::terminal::theme::theme;

const WIDEST_CELL: usize = 28;
const NARROWEST_TEXT: usize = 14;
const TEXT_CHARACTERS: usize = 200;

/// When room is short, the last of these go first.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Column {
    Name,
    Status,
    Title,
    /// What the session asks or does, or else its title.
    Doing,
    Changes,
    Check,
    Cost,
    Branch,
    Active,
    Folder,
    Context,
}

pub struct Listing {
    columns: Vec<(Column, usize)>,
    now: Timestamp,
}

impl Listing {
    /// The last column takes the room that the others leave. A column that is empty is left out.
    pub fn new(columns: &[Column], sessions: &[&Session], width: usize, now: Timestamp) -> Self {
        let measure = |column: &Column| {
            if matches!(column, Column::Title | Column::Doing) {
                return Some((*column, NARROWEST_TEXT.max(width / 6)));
            }
            let widths = sessions.iter().map(|session| column.cell(session, now).width());
            let widest = widths.max().filter(|widest| *widest > 0)?;
            Some((*column, widest.clamp(column.heading().len(), WIDEST_CELL)))
        };
        let mut columns: Vec<_> = columns.iter().filter_map(measure).collect();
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
        table_row(self.columns.iter().map(|&(column, width)| (cell(column).fit(width), width)))
    }
}

impl Column {
    fn heading(self) -> &'static str {
        match self {
            Self::Name => "SESSION",
            Self::Status => "  STATE",
            Self::Title => "TITLE",
            Self::Context => "CONTEXT",
            Self::Doing => "DOING",
            Self::Changes => "CHANGES",
            Self::Check => "CHECK",
            Self::Cost => "COST",
            Self::Branch => "BRANCH",
            Self::Active => "ACTIVE",
            Self::Folder => "FOLDER",
        }
    }

    fn cell(self, session: &Session, now: Timestamp) -> Line {
        match self {
            Self::Name => name_or_id(session).into(),
            Self::Status => status(session),
            Self::Title if session.title.is_empty() => muted("no prompt yet"),
            Self::Title => session.title.as_str().into(),
            Self::Context => context(session.context),
            Self::Doing => doing(session, now),
            Self::Changes => change_count(session),
            Self::Check => match &session.last_check {
                Some(check) if check.passed => Line::new(theme().good, "✓"),
                Some(_) => Line::new(theme().bad, "✗"),
                None => Line::default(),
            },
            Self::Cost => match (session.usage.cost, session.usage.tokens()) {
                (Some(cost), _) if session.usage.currency == Currency::USD => {
                    muted(format!("${cost:.2}"))
                }
                (Some(cost), _) => muted(format!("{cost:.2} {}", session.usage.currency)),
                (None, 0) => Line::default(),
                (None, used) => muted(format!("{} tok", tokens(used))),
            },
            Self::Branch => {
                muted(session.worktree.as_ref().map_or("", |worktree| &worktree.branch))
            }
            Self::Active => match now.duration_since(session.updated_at) {
                age if age.as_secs() < 120 => muted("just now"),
                age => muted(format!("{} ago", render::duration(age))),
            },
            Self::Folder => {
                let folder = session.worktree.as_ref().map_or(&session.cwd, |tree| &tree.source);
                let path = home_as_tilde(folder);
                match folder.file_name() {
                    Some(name) if path.len() > WIDEST_CELL => {
                        muted(format!("…/{}", name.display()))
                    }
                    _ => muted(path),
                }
            }
        }
    }
}

fn status(session: &Session) -> Line {
    let status = Standing::of(session).line();
    match session.queue.len() {
        0 => status,
        queued => status.join(muted(format!(" +{queued}"))),
    }
}

fn doing(session: &Session, now: Timestamp) -> Line {
    let short = |text: &str| excerpt(text, TEXT_CHARACTERS);
    if let Some(found) = &session.matched {
        short(&found.snippet).into()
    } else if let Some(ask) = session.asks.first() {
        Line::new(theme().warning, short(&ask.summary))
    } else if let Some(parked) = &session.parked {
        Line::new(theme().warning, short(&render::parked(parked, now)))
    } else if let Some(run) = session.workflows.first() {
        Line::from(&run.name).join(muted(format!(" · {}", workflow_progress(run))))
    } else if let Some(activity) = &session.activity {
        Line::new(theme().code, activity)
    } else {
        Column::Title.cell(session, now)
    }
}

/// Such as `2 files +3 -1`, or nothing if no file is changed.
pub fn change_count(session: &Session) -> Line {
    match &session.changes {
        Some(changes) if changes.files > 0 => muted(count(changes.files as usize, "file"))
            .then(PLAIN, " ")
            .join(line_count(changes.lines_added, changes.lines_removed)),
        _ => Line::default(),
    }
}

pub fn line_count(added: u64, removed: u64) -> Line {
    Line::new(theme().good, format!("+{added}")).then(theme().bad, format!(" -{removed}"))
}
