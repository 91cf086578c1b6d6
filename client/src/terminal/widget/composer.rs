//! Where prompts are written: an editor with history and completion.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::palette::{self, Completion, Palette};
use super::{Editor, Menu};
use crate::output::Line;
use crate::terminal::tty::control;
use crate::terminal::view::{indented, muted};

#[derive(Default)]
pub struct Composer {
    pub palette: Palette,
    editor: Editor,
    menu: Menu,
    /// Esc has closed the palette, until the next key.
    is_palette_closed: bool,
    /// Oldest first.
    history: Vec<String>,
    /// While history is shown: the index of the entry, and the draft that it displaced.
    recalled: Option<(usize, Editor)>,
}

#[derive(Debug, PartialEq)]
pub struct Submission {
    pub text: String,
    /// The words after `@`, outside long pastes. Those that are files get attached.
    pub mentions: Vec<String>,
    pub is_steering: bool,
}

impl Composer {
    pub fn new(history: Vec<String>) -> Self {
        Self { history, ..Self::default() }
    }

    pub fn key(&mut self, key: KeyEvent) -> Option<Submission> {
        let completions = self.completions();
        if !completions.is_empty() && self.menu.navigate(&key, completions.len()) {
            return None;
        }
        let chosen = completions.into_iter().nth(std::mem::take(&mut self.menu).selected);
        self.is_palette_closed = false;
        match (key.code, control(&key)) {
            (KeyCode::Enter, _) => return self.enter(key.modifiers, chosen),
            (KeyCode::Tab, _) => {
                if let Some(chosen) = chosen {
                    self.complete(&chosen);
                }
            }
            (KeyCode::Up, _) | (_, Some('p')) => self.go_vertically(true),
            (KeyCode::Down, _) | (_, Some('n')) => self.go_vertically(false),
            _ => self.editor.key(key),
        }
        None
    }

    pub fn paste(&mut self, text: &str) {
        self.editor.paste(text);
    }

    /// Returns whether it was open.
    pub fn close_palette(&mut self) -> bool {
        let was_open = self.is_completing();
        self.is_palette_closed = true;
        was_open
    }

    pub fn is_completing(&self) -> bool {
        !self.completions().is_empty()
    }

    /// Empties it. The text stays in the history.
    pub fn take(&mut self) -> String {
        let text = std::mem::take(&mut self.editor).text().trim_end().to_owned();
        self.recalled = None;
        if !text.is_empty() && self.history.last() != Some(&text) {
            self.history.push(text.clone());
        }
        text
    }

    /// Puts texts that were not sent before the draft.
    pub fn give_back(&mut self, mut texts: Vec<String>) {
        if !self.editor.is_empty() {
            texts.push(self.editor.text());
        }
        self.editor = Editor::with_text(&texts.join("\n"));
        self.is_palette_closed = true;
    }

    pub fn editor(&self) -> &Editor {
        &self.editor
    }

    /// The start of a path that is being typed after `@`.
    pub fn file_query(&self) -> Option<&str> {
        palette::word(&self.editor).strip_prefix('@')
    }

    /// The completions, or else the usage of the command that is being typed.
    pub fn palette_rows(&self, height: usize) -> Vec<Line> {
        let completions = self.completions();
        if completions.is_empty() {
            return self.palette.usage(&self.editor).map(indented).into_iter().collect();
        }
        let all = completions.len();
        let label = |index: usize| completions[index].label.clone();
        if all <= height || height < 2 {
            return self.menu.rows(all, height, label);
        }
        let place = format!("{} of {all} · ↑↓ select · Tab completes", self.menu.selected + 1);
        [self.menu.rows(all, height - 1, label), vec![indented(muted(place))]].concat()
    }

    fn completions(&self) -> Vec<Completion> {
        if self.is_palette_closed { Vec::new() } else { self.palette.completions(&self.editor) }
    }

    fn enter(&mut self, modifiers: KeyModifiers, chosen: Option<Completion>) -> Option<Submission> {
        let is_escaped = self.editor.before_cursor().ends_with('\\');
        if is_escaped || modifiers.contains(KeyModifiers::SHIFT) {
            self.editor.replace_before_cursor(is_escaped.into(), "\n");
            return None;
        }
        let is_stale = self.file_query().is_some_and(|query| query != self.palette.files.0);
        let is_typed = |chosen: &Completion| chosen.text == palette::word(&self.editor);
        if let Some(chosen) = chosen
            && !is_stale
            && !is_typed(&chosen)
        {
            self.complete(&chosen);
            if !chosen.is_complete {
                return None;
            }
        }
        let mentions = palette::mentions(&self.editor.shown());
        let text = self.take();
        let is_steering = modifiers.contains(KeyModifiers::ALT);
        if text.is_empty() { None } else { Some(Submission { text, mentions, is_steering }) }
    }

    fn complete(&mut self, completion: &Completion) {
        let typed = palette::word(&self.editor).chars().count();
        self.editor.replace_before_cursor(typed, &format!("{} ", completion.text));
    }

    /// Past the first or the last row, the history begins.
    fn go_vertically(&mut self, is_up: bool) {
        if self.editor.move_vertically(is_up) {
            return;
        }
        let shown = self.recalled.as_ref().map_or(self.history.len(), |(index, _)| *index);
        let wanted = if is_up { shown.checked_sub(1) } else { Some(shown + 1) };
        self.is_palette_closed = true;
        let Some(wanted) = wanted else { return };
        match (self.history.get(wanted), self.recalled.take()) {
            (Some(entry), recalled) => {
                let displaced = std::mem::replace(&mut self.editor, Editor::with_text(entry));
                self.recalled = Some((wanted, recalled.map_or(displaced, |(_, draft)| draft)));
            }
            (None, Some((_, draft))) => self.editor = draft,
            (None, None) => {}
        }
    }
}
