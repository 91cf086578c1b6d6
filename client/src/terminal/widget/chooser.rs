//! A list in the composer's place, which typing narrows down.

use crossterm::event::{KeyCode, KeyEvent};

use super::{Editor, Menu};
use crate::output::Line;
use crate::terminal::screen::Size;
use crate::terminal::theme::theme;
use crate::terminal::tty::{control, is_escape};
use crate::terminal::view::{hints, indented, muted, rule};

const CHOICES_SHOWN: usize = 10;

pub struct Choice {
    /// The filter searches all of it, and a row shows the line that fits best.
    pub text: String,
    pub detail: String,
    pub value: String,
}

pub enum Decision {
    Closed,
    Chosen(String),
}

pub struct Chooser {
    title: &'static str,
    /// What Enter does, and what it adds to the value. Tab goes to the next.
    ways: &'static [(&'static str, &'static str)],
    way: usize,
    choices: Vec<Choice>,
    filter: Editor,
    menu: Menu,
}

impl Chooser {
    pub fn new(
        title: &'static str,
        ways: &'static [(&'static str, &'static str)],
        choices: Vec<Choice>,
    ) -> Self {
        Self { title, ways, way: 0, choices, filter: Editor::default(), menu: Menu::default() }
    }

    pub fn select(&mut self, index: usize) {
        self.menu.selected = index;
    }

    pub fn key(&mut self, mut key: KeyEvent) -> Option<Decision> {
        // In a shell, Ctrl+R again goes to the next match.
        if control(&key) == Some('r') {
            key = KeyCode::Down.into();
        }
        let length = self.matches().len();
        match key.code {
            _ if is_escape(&key) || matches!(control(&key), Some('d' | 'g')) => {
                return Some(Decision::Closed);
            }
            _ if self.menu.navigate(&key, length) => {}
            KeyCode::Enter => {
                let matches = self.matches();
                let value = &matches.get(self.menu.selected)?.value;
                return Some(Decision::Chosen(format!("{value}{}", self.ways[self.way].1)));
            }
            KeyCode::Tab => self.way = (self.way + 1) % self.ways.len(),
            _ => {
                self.filter.key(key);
                self.menu = Menu::default();
            }
        }
        None
    }

    pub fn paste(&mut self, text: &str) {
        self.filter.paste(text.trim());
        self.menu = Menu::default();
    }

    pub fn rows(&self, Size { width, height }: Size) -> Vec<Line> {
        let matches = self.matches();
        let title = Line::new(theme().accent.bold(), self.title).join(muted(format!(
            " · {} of {}",
            matches.len(),
            self.choices.len()
        )));
        let mut rows = vec![rule(theme().accent, title, width)];
        rows.extend(self.filter.rows("Type to search", true, width, 1));
        rows.push(Line::default());

        let words = self.words();
        let lines: Vec<_> = matches.iter().map(|choice| best_line(&choice.text, &words)).collect();
        let widest_detail = matches.iter().map(|choice| choice.detail.len()).max().unwrap_or(0);
        let room = width.saturating_sub(widest_detail + 4).max(width / 2);
        let column = lines.iter().map(Line::width).max().unwrap_or(0).min(room);
        let row = |index: usize| {
            lines[index].cell(column).join(muted(format!("  {}", matches[index].detail)))
        };
        let height = CHOICES_SHOWN.min(height.saturating_sub(6)).max(1);
        rows.extend(self.menu.rows(matches.len(), height, row));
        if matches.is_empty() {
            rows.push(indented(muted("Nothing is found.")));
        }

        let mut keys = vec![("Enter", self.ways[self.way].0), ("Esc", "closes")];
        if self.ways.len() > 1 {
            keys.insert(1, ("Tab", "changes that"));
        }
        rows.extend([Line::default(), hints(&keys, width)]);
        rows
    }

    fn words(&self) -> Vec<String> {
        self.filter.text().split_whitespace().map(str::to_lowercase).collect()
    }

    fn matches(&self) -> Vec<&Choice> {
        let words = self.words();
        let is_match = |choice: &&Choice| {
            let text = format!("{} {}", choice.text, choice.detail).to_lowercase();
            words.iter().all(|word| text.contains(word))
        };
        self.choices.iter().filter(is_match).collect()
    }
}

/// The first line that has the first word, with a mark if the text has others.
fn best_line(text: &str, words: &[String]) -> Line {
    let fits = |line: &&str| words.first().is_none_or(|word| line.to_lowercase().contains(word));
    let line = text.lines().find(fits).or(text.lines().next()).unwrap_or_default();
    Line::from(line.trim()).join(muted(if line.len() < text.len() { " …" } else { "" }))
}
