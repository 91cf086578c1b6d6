//! What can complete the word at the cursor: a slash command, or a file after `@`.

use cxagent_protocol::CommandInfo;

use super::Editor;
use crate::output::Line;
use crate::terminal::view::muted;

const WIDEST_SYNOPSIS: usize = 32;

#[derive(Default)]
pub struct Palette {
    pub commands: Vec<CommandInfo>,
    /// The newest query that the daemon has answered, and its files.
    pub files: (String, Vec<String>),
}

pub struct Completion {
    /// What takes the place of the word, its `/` or `@` included.
    pub text: String,
    pub label: Line,
    /// Whether it is a command that can run with no argument.
    pub is_complete: bool,
}

impl Palette {
    pub fn completions(&self, editor: &Editor) -> Vec<Completion> {
        match word(editor).split_at_checked(1) {
            Some(("/", name)) if editor.shown() == word(editor) => self.commands(name),
            // The last answer stays while the next is on its way, so that the list doesn't blink.
            Some(("@", _)) => self.files.1.iter().map(|path| file(path)).collect(),
            _ => Vec::new(),
        }
    }

    /// The arguments of the command that is being typed.
    pub fn usage(&self, editor: &Editor) -> Option<Line> {
        let shown = editor.shown();
        let (name, _) = shown.strip_prefix('/')?.split_once(' ')?;
        let command = self.commands.iter().find(|command| command.name == name)?;
        Some(describe(command, synopsis(command).width()))
    }

    /// The exact name comes first, then those that start so, then those that hold it.
    fn commands(&self, typed: &str) -> Vec<Completion> {
        let typed = typed.to_lowercase();
        let mut matches: Vec<_> =
            self.commands.iter().filter(|command| command.name.contains(&typed)).collect();
        matches.sort_by_key(|command| (command.name != typed, !command.name.starts_with(&typed)));
        let widest = matches.iter().map(|command| synopsis(command).width()).max().unwrap_or(0);
        let complete = |command: &CommandInfo| Completion {
            text: format!("/{}", command.name),
            label: describe(command, widest.min(WIDEST_SYNOPSIS)),
            is_complete: command.argument_hint.as_ref().is_none_or(|hint| hint.starts_with('[')),
        };
        matches.into_iter().map(complete).collect()
    }
}

/// The word that ends at the cursor.
pub fn word(editor: &Editor) -> &str {
    editor.before_cursor().rsplit(char::is_whitespace).next().unwrap_or_default()
}

/// The paths after `@` in a prompt. One with spaces is in double quotes.
pub fn mentions(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for (at, _) in text.match_indices('@') {
        if at > 0 && !text[..at].ends_with([' ', '\n', '\t', '(']) {
            continue;
        }
        let rest = &text[at + 1..];
        let path = if let Some(quoted) = rest.strip_prefix('"') {
            quoted.split_once('"').map_or("", |(path, _)| path)
        } else {
            let word = rest.split(char::is_whitespace).next().unwrap_or_default();
            word.trim_end_matches(['.', ',', ';', ':', '?', '!', ')'])
        };
        if !path.is_empty() {
            paths.push(path.to_owned());
        }
    }
    paths
}

fn file(path: &str) -> Completion {
    let quote = if path.contains(char::is_whitespace) { "\"" } else { "" };
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let label = muted(folder).join(name.into());
    Completion { text: format!("@{quote}{path}{quote}"), label, is_complete: false }
}

fn synopsis(command: &CommandInfo) -> Line {
    let hint = command.argument_hint.as_ref().map(|hint| format!(" {hint}"));
    Line::from(format!("/{}", command.name)).join(muted(hint.unwrap_or_default()))
}

fn describe(command: &CommandInfo, columns: usize) -> Line {
    synopsis(command).cell(columns).join(muted(format!("  {}", command.description)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn mentions_end_before_punctuation() {
        let text = "@a.rs, see (@src/b.rs) or @\"my notes.md\"? Not me@example.com or @ or @\"open";
        assert_eq!(super::mentions(text), ["a.rs", "src/b.rs", "my notes.md"]);
    }
}
