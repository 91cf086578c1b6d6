//! The form that starts a session.

use std::path::{Path, PathBuf};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::message::Task;
use crate::output::Line;
use crate::render::home_as_tilde;
use crate::terminal::theme::theme;
use crate::terminal::tty::character;
use crate::terminal::view::{hints, indented, muted, rule};
use crate::terminal::widget::{Editor, mentions};

pub const PROMPT_ROWS: usize = 5;
const LABEL_COLUMNS: usize = 12;
const NAME_CHARACTERS: usize = 12;

#[derive(Default)]
pub struct StartForm {
    /// True from Enter until the daemon's reply.
    pub is_starting: bool,
    /// Where `top` was started.
    home_folder: PathBuf,
    /// An index into [`FIELDS`].
    focus: usize,
    prompt: Editor,
    has_worktree: bool,
    check: Editor,
    name: Editor,
    folder: Editor,
    model: Editor,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Prompt,
    Worktree,
    Check,
    Name,
    Folder,
    Model,
}

const FIELDS: [Field; 6] =
    [Field::Prompt, Field::Worktree, Field::Check, Field::Name, Field::Folder, Field::Model];

impl StartForm {
    pub fn new(home_folder: PathBuf, has_worktree: bool) -> Self {
        Self { home_folder, has_worktree, ..Self::default() }
    }

    /// Empties what belongs to one task.
    pub fn clear(&mut self) {
        self.is_starting = false;
        self.focus = 0;
        self.prompt = Editor::default();
        self.name = Editor::default();
    }

    pub fn paste(&mut self, text: &str) {
        if let Some(editor) = self.editor() {
            editor.paste(text);
        }
    }

    pub fn key(&mut self, key: KeyEvent) -> Option<Task> {
        match (key.code, FIELDS[self.focus]) {
            _ if self.is_starting => {}
            (KeyCode::Tab, _) => self.focus = (self.focus + 1) % FIELDS.len(),
            (KeyCode::BackTab, _) => self.focus = (self.focus + FIELDS.len() - 1) % FIELDS.len(),
            (KeyCode::Down, Field::Prompt) if !self.prompt.shown().contains('\n') => self.focus = 1,
            (_, Field::Prompt) => {
                if is_sent_by(&mut self.prompt, key) {
                    return self.task();
                }
            }
            (KeyCode::Down, _) => self.focus = (self.focus + 1) % FIELDS.len(),
            (KeyCode::Up, _) => self.focus -= 1,
            (KeyCode::Enter, _) => {
                self.focus = 0;
                return self.task();
            }
            (_, Field::Worktree) => self.has_worktree ^= character(&key) == Some(' '),
            _ => self.editor()?.key(key),
        }
        None
    }

    pub fn rows(&self, width: usize) -> Vec<Line> {
        let title = Line::new(theme().accent.bold(), "New session");
        let mut rows = vec![rule(theme().accent, title, width)];
        let has_focus = |field| !self.is_starting && FIELDS[self.focus] == field;
        let hint = "What should the agent do?";
        rows.extend(self.prompt.rows(hint, has_focus(Field::Prompt), width, PROMPT_ROWS));
        rows.push(Line::default());

        let label = |text, field| {
            let style = if has_focus(field) { theme().accent.bold() } else { theme().muted };
            indented(Line::new(style, text)).cell(LABEL_COLUMNS)
        };
        let tick = if self.has_worktree { "[x] " } else { "[ ] " };
        let place =
            if self.has_worktree { "on a branch of its own" } else { "in the folder itself" };
        rows.push(
            label("Worktree", Field::Worktree).join(indented(tick.into())).join(muted(place)),
        );
        let home_folder = home_as_tilde(&self.home_folder);
        for (field, text, editor, hint) in [
            (Field::Check, "Check", &self.check, "none; a command that must pass"),
            (Field::Name, "Name", &self.name, "from the prompt"),
            (Field::Folder, "Folder", &self.folder, home_folder.as_str()),
            (Field::Model, "Model", &self.model, "the default"),
        ] {
            let value = editor.rows(hint, has_focus(field), width.saturating_sub(LABEL_COLUMNS), 1);
            rows.extend(value.into_iter().map(|value| label(text, field).join(value)));
        }

        let mut keys = vec![("Enter", "starts"), ("Tab", "next field"), ("Esc", "goes back")];
        if has_focus(Field::Worktree) {
            keys.insert(0, ("Space", "switches"));
        }
        let last =
            if self.is_starting { indented(muted("Starting…")) } else { hints(&keys, width) };
        rows.extend([Line::default(), last]);
        rows
    }

    fn editor(&mut self) -> Option<&mut Editor> {
        match FIELDS[self.focus] {
            _ if self.is_starting => None,
            Field::Prompt => Some(&mut self.prompt),
            Field::Worktree => None,
            Field::Check => Some(&mut self.check),
            Field::Name => Some(&mut self.name),
            Field::Folder => Some(&mut self.folder),
            Field::Model => Some(&mut self.model),
        }
    }

    fn task(&self) -> Option<Task> {
        let prompt = filled(&self.prompt)?;
        let typed = filled(&self.folder).unwrap_or_default();
        let folder = match (Path::new(&typed).strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.home_folder.join(&typed),
        };
        Some(Task {
            name: Some(filled(&self.name).unwrap_or_else(|| name_from(&prompt))),
            prompt,
            mentions: mentions(&self.prompt.written()),
            folder,
            has_worktree: self.has_worktree,
            check: filled(&self.check),
            model: filled(&self.model),
            trust: None,
        })
    }
}

/// Gives the key to the editor of a prompt, unless it is the one that sends the prompt.
pub fn is_sent_by(editor: &mut Editor, key: KeyEvent) -> bool {
    let is_escaped = editor.before_cursor().ends_with('\\');
    if key.code != KeyCode::Enter {
        editor.key(key);
    } else if is_escaped || key.modifiers.contains(KeyModifiers::SHIFT) {
        editor.replace_before_cursor(is_escaped.into(), "\n");
    } else {
        return filled(editor).is_some();
    }
    false
}

fn filled(editor: &Editor) -> Option<String> {
    let text = editor.text().trim().to_owned();
    if text.is_empty() { None } else { Some(text) }
}

/// The prompt's first words. A random end keeps the name, and so the branch, from being an old one.
fn name_from(prompt: &str) -> String {
    let mut name = String::new();
    let prompt = prompt.to_lowercase();
    let words = prompt.split(|character: char| !character.is_alphanumeric());
    for word in words.filter(|word| !matches!(*word, "" | "a" | "an" | "the")) {
        if name.chars().count() + word.chars().count() > NAME_CHARACTERS {
            break;
        }
        name += &format!("{word}-");
    }
    let start = if name.is_empty() { "task-" } else { &name };
    format!("{start}{:03x}", fastrand::u16(..0x1000))
}
