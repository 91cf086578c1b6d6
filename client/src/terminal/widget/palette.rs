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

/// A word after `@`, which may name a file, some lines of one, or a folder.
#[derive(Clone, Debug, PartialEq)]
pub struct Mention(pub String);

impl Mention {
    /// Reads it as `PATH:LINE` or `PATH:FIRST-LAST`.
    pub fn with_lines(&self) -> Option<(&str, u64, u64)> {
        let (path, lines) = self.0.rsplit_once(':')?;
        let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
        Some((path, first.parse().ok()?, last.parse().ok()?))
    }
}

impl Palette {
    pub fn completions(&self, editor: &Editor) -> Vec<Completion> {
        match word(editor).split_at_checked(1) {
            Some(("/", name)) if editor.shown() == word(editor) => self.commands(name),
            _ if editor.shown().starts_with('!') => Vec::new(),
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
pub fn mentions(text: &str) -> Vec<Mention> {
    let first_word = |text: &str| {
        let word = text.split(char::is_whitespace).next().unwrap_or_default();
        word.trim_end_matches(['.', ',', ';', ':', '?', '!', ')']).to_owned()
    };
    let mut mentions = Vec::new();
    for (at, _) in text.match_indices('@') {
        if at > 0 && !text[..at].ends_with([' ', '\n', '\t', '(']) {
            continue;
        }
        let rest = &text[at + 1..];
        let path = match rest.strip_prefix('"').map(|quoted| quoted.split_once('"')) {
            Some(Some((path, after))) => match Mention(format!("{path}{}", first_word(after))) {
                ranged if after.starts_with(':') && ranged.with_lines().is_some() => ranged.0,
                _ => path.to_owned(),
            },
            Some(None) => continue,
            None => first_word(rest),
        };
        if !path.is_empty() {
            mentions.push(Mention(path));
        }
    }
    mentions
}

fn file(path: &str) -> Completion {
    let quote = if path.contains(char::is_whitespace) { "\"" } else { "" };
    let (folder, name) =
        path.split_at(path.trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1));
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
        let mentions: Vec<_> = super::mentions(text).into_iter().map(|mention| mention.0).collect();
        assert_eq!(mentions, ["a.rs", "src/b.rs", "my notes.md"]);
    }
}
