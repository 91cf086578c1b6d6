//! A session's changes, file by file.

use crossterm::event::{KeyCode, KeyEvent};
use cxagent_protocol::{ChangedFile, Changes, FileStatus, Session};

use crate::output::{BOLD, Line, PLAIN};
use crate::terminal::screen::Size;
use crate::terminal::theme::theme;
use crate::terminal::view::{diff, indented, line_count, muted, paragraph, rule};
use crate::terminal::widget::Menu;

#[derive(Default)]
pub struct Review {
    pub id: String,
    /// How many files were taken back here, and can be brought back.
    pub taken_back: usize,
    changes: Option<Result<Changes, String>>,
    is_loading: bool,
    /// The session's `head` when its changes were last asked for.
    asked_at: Option<u64>,
    menu: Menu,
    /// How many rows of the diff are scrolled away, and how many fit.
    top: usize,
    page: usize,
    drawn: Option<Drawn>,
}

/// The first rows of the selected file. A diff may have many thousands, so they come as needed.
struct Drawn {
    width: usize,
    rows: Vec<Line>,
    is_whole: bool,
}

impl Review {
    pub fn new(id: &str) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    /// Whether to read the changes now. During a turn they stay as they were when it was opened.
    pub fn wants_changes(&mut self, session: &Session) -> bool {
        let is_stale = |head| head != session.head && session.turn_id.is_none();
        if self.is_loading || !self.asked_at.is_none_or(is_stale) {
            return false;
        }
        self.is_loading = true;
        self.asked_at = Some(session.head);
        true
    }

    pub fn show(&mut self, changes: Result<Changes, String>) {
        let path = self.selected().map(|(file, _)| file.path.clone());
        self.changes = Some(changes);
        self.is_loading = false;
        self.drawn = None;
        match self.files().iter().position(|file| Some(&file.path) == path.as_ref()) {
            Some(index) => self.menu.selected = index,
            None => {
                self.menu.selected = self.menu.selected.min(self.files().len().saturating_sub(1));
                self.top = 0;
            }
        }
    }

    /// The selected file, and its name.
    pub fn selected(&self) -> Option<(&ChangedFile, String)> {
        let file = self.files().get(self.menu.selected)?;
        Some((file, self.name(file)))
    }

    pub fn file_count(&self) -> usize {
        self.files().len()
    }

    pub fn key(&mut self, key: &KeyEvent) {
        match key.code {
            KeyCode::Char('j') => self.top += 1,
            KeyCode::Char('k') => self.top = self.top.saturating_sub(1),
            KeyCode::PageDown | KeyCode::Char(' ') => self.top += self.page,
            KeyCode::PageUp => self.top = self.top.saturating_sub(self.page),
            KeyCode::Home => self.top = 0,
            _ => {
                let length = self.files().len();
                if self.menu.navigate(key, length) {
                    self.top = 0;
                    self.drawn = None;
                }
            }
        }
    }

    pub fn file_rows(&self, size: Size) -> Vec<Line> {
        let row = |index: usize| {
            let file = &self.files()[index];
            let (style, letter) = match file.status {
                FileStatus::Added => (theme().good, "A "),
                FileStatus::Removed => (theme().bad, "D "),
                FileStatus::Modified | FileStatus::Unknown => (theme().muted, "M "),
            };
            let lines = line_count(file.lines_added, file.lines_removed);
            let name =
                Line::from(self.name(file)).fit(size.width.saturating_sub(lines.width() + 6));
            Line::new(style, letter).join(name).then(PLAIN, "  ").join(lines)
        };
        self.menu.rows(self.files().len(), size.height, row)
    }

    pub fn diff_rows(&mut self, size: Size) -> Vec<Line> {
        let Size { width, height } = size;
        self.page = height.saturating_sub(1).max(1);
        let needed = self.top + self.page + 1;
        let is_enough =
            |drawn: &Drawn| drawn.width == width && (drawn.is_whole || drawn.rows.len() >= needed);
        let drawn = self.drawn.take().filter(is_enough).unwrap_or_else(|| {
            let rows = self.first_rows(width, 2 * needed);
            Drawn { width, is_whole: rows.len() < 2 * needed, rows }
        });
        self.top = self.top.min(drawn.rows.len().saturating_sub(self.page));

        let mut title = Line::default();
        if let Some((_, name)) = self.selected() {
            let place = format!(" · {} of {}", self.menu.selected + 1, self.files().len());
            title = Line::new(BOLD, name).join(muted(place));
        }
        if drawn.rows.len() > self.top + self.page {
            title = title.then(theme().warning, " · ↓ more (Space)");
        }
        let mut rows = vec![rule(theme().border, title, width)];
        rows.extend(drawn.rows.iter().skip(self.top).take(self.page).cloned());
        self.drawn = Some(drawn);
        rows
    }

    fn first_rows(&self, width: usize, most: usize) -> Vec<Line> {
        let warn = |text: &str| paragraph((theme().warning, '!'), theme().warning, text, width);
        let changes = match &self.changes {
            None => return vec![indented(muted("Reading the changes…"))],
            Some(Err(error)) => return warn(error),
            Some(Ok(changes)) => changes,
        };
        let mut rows: Vec<_> = changes.remarks.iter().flat_map(|remark| warn(remark)).collect();
        let Some(file) = changes.files.get(self.menu.selected) else {
            rows.push(indented(muted("No file is changed.")));
            return rows;
        };
        if let Some(caveat) = &file.caveat {
            rows.extend(warn(&format!("The diff is not whole: {caveat}.")));
        }
        if file.conflict {
            rows.extend(warn("Someone else has changed this file too."));
        }
        if file.uncertain {
            rows.extend(warn("The change may be someone else's."));
        }
        if file.diff.contains("\nGIT binary patch\n") {
            rows.push(indented(muted("A binary file.")));
        } else if !file.diff.is_empty() {
            // Git's own lines above the file's names tell a reader only of a changed mode.
            let (header, patch) =
                file.diff.split_at(file.diff.find("\n--- ").map_or(0, |end| end + 1));
            let modes = header
                .lines()
                .filter(|line| line.starts_with("old mode") || line.starts_with("new mode"));
            rows.extend(modes.map(|line| indented(muted(line))));
            let lines = diff(patch, width.saturating_sub(2)).flatten();
            rows.extend(lines.take(most).map(indented));
        }
        rows
    }

    fn files(&self) -> &[ChangedFile] {
        match &self.changes {
            Some(Ok(changes)) => &changes.files,
            _ => &[],
        }
    }

    fn name(&self, file: &ChangedFile) -> String {
        let within = match &self.changes {
            Some(Ok(changes)) => file.path.strip_prefix(&changes.root).ok(),
            _ => None,
        };
        within.unwrap_or(&file.path).display().to_string()
    }
}
