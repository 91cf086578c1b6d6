//! Where prompts are written: an editor with history and completion.

use std::collections::HashSet;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use cxagent_protocol::{Attachment, KeyBindings};

use super::palette::{self, Completion, Mention, Palette};
use super::vi::{Request, Vi};
use super::{Choice, Chooser, Editor, Image, Menu};
use crate::output::Line;
use crate::terminal::history::LONGEST_BYTES;
use crate::terminal::tty::{character, control};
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
    recalled: Option<(usize, String)>,
    /// Absent unless the config asks for vi's keys.
    vi: Option<Vi>,
}

#[derive(Debug, PartialEq)]
pub struct Submission {
    pub text: String,
    /// The words after `@`, outside long pastes. Those that are files get attached.
    pub mentions: Vec<Mention>,
    pub images: Vec<Attachment>,
    pub is_shell_command: bool,
    pub is_steering: bool,
}

impl Composer {
    pub fn new(history: Vec<String>) -> Self {
        Self { history, ..Self::default() }
    }

    pub fn set_keys(&mut self, keys: Option<KeyBindings>) {
        let vi = self.vi.take().unwrap_or_default();
        self.vi = if keys == Some(KeyBindings::Vi) { Some(vi) } else { None };
    }

    pub fn key(&mut self, key: KeyEvent) -> Option<Submission> {
        if self.vi_takes(key) {
            return None;
        }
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

    pub fn attach(&mut self, image: Image) {
        self.editor.attach(image);
    }

    /// Closes the palette, and leaves vi's insert mode. Returns whether there was such a use for Esc.
    pub fn escape(&mut self) -> bool {
        let was_open = self.is_completing();
        self.is_palette_closed = true;
        let was_used = self.vi.as_mut().is_some_and(|vi| vi.escape(&mut self.editor));
        was_open || was_used
    }

    /// Only a `!` that is in sight counts, so a long paste that starts with one is a prompt.
    pub fn is_shell_command(&self) -> bool {
        self.editor.shown().starts_with('!')
    }

    /// The name of vi's mode.
    pub fn mode(&self) -> Option<&'static str> {
        self.vi.as_ref().map(|vi| if vi.is_inserting() { "INSERT" } else { "NORMAL" })
    }

    /// The history as a list, newest first.
    pub fn search_history(&self) -> Chooser {
        let mut seen = HashSet::new();
        let entries = self.history.iter().rev().filter(|entry| seen.insert(*entry));
        let choices = entries.map(|entry| Choice {
            text: entry[..entry.floor_char_boundary(LONGEST_BYTES)].into(),
            detail: String::new(),
            value: entry.clone(),
        });
        Chooser::new("History", &[("puts it in the composer", "")], choices.collect())
    }

    /// Shows an entry of the history. ↓ leads back to the draft.
    pub fn recall(&mut self, entry: &str) {
        if let Some(index) = self.history.iter().rposition(|known| known == entry) {
            self.show_entry(index);
        }
    }

    pub fn set_text(&mut self, text: &str) {
        self.editor.set_text(text);
        self.is_palette_closed = true;
    }

    /// Takes the draft for sending.
    pub fn submit(&mut self, is_steering: bool) -> Option<Submission> {
        let mentions = palette::mentions(&self.editor.written());
        let images = self.editor.images();
        let is_shell_command = self.is_shell_command();
        let text = self.take();
        if text.is_empty() {
            return None;
        }
        Some(Submission { text, mentions, images, is_shell_command, is_steering })
    }

    pub fn is_completing(&self) -> bool {
        !self.completions().is_empty()
    }

    /// Empties it. The text stays in the history.
    pub fn take(&mut self) -> String {
        let text = self.editor.text().trim_end().to_owned();
        self.editor.clear();
        self.recalled = None;
        if let Some(vi) = &mut self.vi {
            vi.start_draft();
        }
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
        self.set_text(&texts.join("\n"));
    }

    pub fn editor(&self) -> &Editor {
        &self.editor
    }

    /// The start of a path that is being typed after `@`.
    pub fn file_query(&self) -> Option<&str> {
        if self.is_shell_command() { None } else { palette::word(&self.editor).strip_prefix('@') }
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

    /// Returns whether the key was a command of vi's normal mode.
    fn vi_takes(&mut self, mut key: KeyEvent) -> bool {
        let Some(vi) = &mut self.vi else { return false };
        // A terminal sends a key that quickly follows Esc as that key with Alt.
        if key.modifiers.contains(KeyModifiers::ALT) && key.code.as_char().is_some() {
            vi.escape(&mut self.editor);
            key.modifiers -= KeyModifiers::ALT;
        }
        let typed = match key.code {
            _ if vi.is_inserting() => return false,
            KeyCode::Backspace => 'h',
            _ if let Some(typed) = character(&key) => typed,
            _ => return false,
        };
        self.is_palette_closed = true;
        match vi.command(typed, &mut self.editor) {
            Some(Request::Up) => self.go_vertically(true),
            Some(Request::Down) => self.go_vertically(false),
            Some(Request::Type) => return false,
            None => {}
        }
        true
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
        self.submit(modifiers.contains(KeyModifiers::ALT))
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
        if wanted < self.history.len() {
            self.show_entry(wanted);
        } else if let Some((_, draft)) = self.recalled.take() {
            self.set_text(&draft);
        }
    }

    fn show_entry(&mut self, index: usize) {
        let draft = self.recalled.take().map_or_else(|| self.editor.text(), |(_, draft)| draft);
        self.recalled = Some((index, draft));
        self.editor.set_text(&self.history[index]);
        self.is_palette_closed = true;
    }
}
