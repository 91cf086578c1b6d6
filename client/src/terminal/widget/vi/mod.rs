//! vi's modes and commands for an [`Editor`]. In insert mode, the editor takes the keys itself.

mod field;
mod syntax;
#[cfg(test)]
mod tests;

use std::ops::Range;

use super::Editor;
use field::Field;
use syntax::{Action, Command, Motion, Target};

/// A count must not make `p` or `.` fill the field with more than it can draw quickly.
const MAX_INSERTED_CHARACTERS: usize = 8192;

/// What a command leaves to the composer.
pub enum Request {
    Up,
    Down,
    /// The key is meant as text.
    Type,
}

#[derive(Default)]
pub struct Vi {
    is_normal: bool,
    /// The keys of a command that is not whole yet.
    pending: String,
    register: Register,
    last_find: Option<(char, char)>,
    /// What `.` repeats: a command, and the text that was typed after it.
    last_change: Option<(Command, Vec<char>)>,
    /// The field as it was when a command began insert mode.
    before_typing: Option<Field>,
    undo: Vec<Field>,
}

#[derive(Default)]
struct Register {
    text: Vec<char>,
    is_lines: bool,
}

impl Vi {
    pub fn is_inserting(&self) -> bool {
        !self.is_normal
    }

    /// A draft starts in insert mode.
    pub fn start_draft(&mut self) {
        self.is_normal = false;
        self.pending.clear();
        self.before_typing = None;
        self.undo.clear();
    }

    /// Leaves insert mode, or drops half a command. Returns whether there was either.
    pub fn escape(&mut self, editor: &mut Editor) -> bool {
        if self.is_normal {
            return !std::mem::take(&mut self.pending).is_empty();
        }
        let mut field = read(editor);
        if let Some(before) = self.before_typing.take()
            && let Some((_, typed)) = &mut self.last_change
        {
            let added = field.text.len().saturating_sub(before.text.len());
            *typed = field.text[field.cursor.saturating_sub(added)..field.cursor].to_vec();
        }
        self.leave_insert_mode(&mut field);
        write(&field, editor);
        true
    }

    /// Takes a key in normal mode.
    pub fn command(&mut self, key: char, editor: &mut Editor) -> Option<Request> {
        self.pending.push(key);
        let command = syntax::parse(&self.pending)?;
        self.pending.clear();
        let mut field = read(editor);
        field.settle_cursor();
        let before = field.clone();
        match command.action {
            Action::Other('k') => return Some(Request::Up),
            Action::Other('j') => return Some(Request::Down),
            Action::Other('/' | '!' | '@') if field.text.is_empty() => {
                self.is_normal = false;
                return Some(Request::Type);
            }
            Action::Other('u') => field = self.undo.pop()?,
            Action::Other('.') => {
                self.repeat(command.count, &mut field)?;
                self.undo.push(before);
            }
            _ => {
                self.run(command, &mut field)?;
                if self.is_inserting() || field.text != before.text {
                    self.last_change = Some((command, Vec::new()));
                    self.undo.push(before);
                }
            }
        }
        if self.is_normal {
            field.settle_cursor();
        } else {
            self.before_typing = Some(field.clone());
        }
        write(&field, editor);
        None
    }

    fn leave_insert_mode(&mut self, field: &mut Field) {
        self.is_normal = true;
        field.cursor = field.cursor.saturating_sub(1).max(field.line_start(field.cursor));
    }

    fn repeat(&mut self, count: usize, field: &mut Field) -> Option<()> {
        let (command, typed) = self.last_change.clone()?;
        self.run(if count > 1 { Command { count, ..command } } else { command }, field)?;
        if self.is_inserting() {
            insert(field, field.cursor, &typed);
            self.leave_insert_mode(field);
        }
        Some(())
    }

    /// Gives nothing, and changes nothing, if the command can't be carried out.
    fn run(&mut self, Command { count, action }: Command, field: &mut Field) -> Option<()> {
        let (at, line_end) = (field.cursor, field.line_end(field.cursor));
        match action {
            Action::Move(motion) => {
                field.cursor = field.destination(self.resolve(motion)?, count)?
            }
            Action::Operate(operator, target) => self.operate(operator, target, count, field)?,
            Action::Replace(character) if at + count <= line_end => {
                field.text[at..at + count].fill(character);
                field.cursor += count - 1;
            }
            Action::Other('~') => {
                field.cursor = (at + count).min(line_end);
                for character in &mut field.text[at..field.cursor] {
                    *character = other_case(*character);
                }
            }
            Action::Other('J') if line_end < field.text.len() => {
                let next_word = field.first_nonblank(line_end + 1);
                field.text.splice(line_end..next_word, [' ']);
                field.cursor = line_end;
            }
            Action::Other(key @ ('p' | 'P')) => self.put(key == 'p', count, field)?,
            Action::Other(key) => self.enter_insert_mode(key, field)?,
            Action::Replace(_) => return None,
        }
        Some(())
    }

    fn enter_insert_mode(&mut self, key: char, field: &mut Field) -> Option<()> {
        let at = field.cursor;
        let (line_start, line_end) = (field.line_start(at), field.line_end(at));
        match key {
            'i' => {}
            'a' => field.cursor = (at + 1).min(line_end),
            'I' => field.cursor = field.first_nonblank(at),
            'A' => field.cursor = line_end,
            'o' => insert(field, line_end, &['\n']),
            'O' => {
                field.text.insert(line_start, '\n');
                field.cursor = line_start;
            }
            _ => return None,
        }
        self.is_normal = false;
        Some(())
    }

    fn operate(
        &mut self,
        operator: char,
        target: Target,
        count: usize,
        field: &mut Field,
    ) -> Option<()> {
        let (mut range, is_lines) = self.extent(operator, target, count, field)?;
        if is_lines || !range.is_empty() {
            self.register = Register { text: field.text[range.clone()].to_vec(), is_lines };
        }
        if operator == 'y' {
            if !is_lines {
                field.cursor = range.start;
            }
            return Some(());
        }
        // Deleted lines take one line break with them.
        if is_lines && operator == 'd' {
            if range.end < field.text.len() {
                range.end += 1;
            } else {
                range.start = range.start.saturating_sub(1);
            }
        }
        field.text.drain(range.clone());
        field.cursor = if is_lines { field.first_nonblank(range.start) } else { range.start };
        self.is_normal = operator != 'c';
        Some(())
    }

    /// What an operator works on, and whether that is whole lines.
    fn extent(
        &mut self,
        operator: char,
        target: Target,
        count: usize,
        field: &Field,
    ) -> Option<(Range<usize>, bool)> {
        let at = field.cursor;
        let lines_to =
            |other: usize| field.line_start(at.min(other))..field.line_end(at.max(other));
        let motion = match target {
            Target::Lines => return Some((lines_to(field.line_below(count - 1)), true)),
            Target::Object(extent, key) => return Some((field.object(extent, key)?, false)),
            Target::Motion(motion) => self.resolve(motion)?,
        };
        let to = field.destination(motion, count)?;
        let is_on_word = field.text.get(at).is_some_and(|character| !character.is_whitespace());
        let end = match motion {
            Motion::Key('j' | 'k') if field.line_start(to) == field.line_start(at) => return None,
            Motion::Key('j' | 'k' | 'g' | 'G') => return Some((lines_to(to), true)),
            // `cw` leaves the blank after the word, and `dw` the break after a line's last word.
            Motion::Key(key @ ('w' | 'W')) if operator == 'c' && is_on_word => {
                field.words_end(count, key == 'W')
            }
            Motion::Key('w' | 'W') if count == 1 => to.min(field.line_end(at)),
            Motion::Key('e' | 'E') | Motion::Find('f' | 't', _) => (to + 1).min(field.text.len()),
            _ => to,
        };
        Some((at.min(end)..at.max(end), false))
    }

    /// Turns `;` and `,` into the search that they repeat.
    fn resolve(&mut self, motion: Motion) -> Option<Motion> {
        match motion {
            Motion::Find(kind, wanted) => self.last_find = Some((kind, wanted)),
            Motion::Key(key @ (';' | ',')) => {
                let (kind, wanted) = self.last_find?;
                return Some(Motion::Find(
                    if key == ',' { other_case(kind) } else { kind },
                    wanted,
                ));
            }
            Motion::Key(_) => {}
        }
        Some(motion)
    }

    fn put(&self, is_after: bool, count: usize, field: &mut Field) -> Option<()> {
        let Register { text, is_lines } = &self.register;
        if (text.is_empty() && !is_lines) || (text.len() + 1) * count > MAX_INSERTED_CHARACTERS {
            return None;
        }
        let at = field.cursor;
        let (line_start, line_end) = (field.line_start(at), field.line_end(at));
        if !is_lines {
            insert(field, if is_after { (at + 1).min(line_end) } else { at }, &text.repeat(count));
            field.cursor -= 1;
        } else if is_after {
            insert(field, line_end, &[&['\n'], text.as_slice()].concat().repeat(count));
            field.cursor = field.first_nonblank(line_end + 1);
        } else {
            insert(field, line_start, &[text.as_slice(), &['\n']].concat().repeat(count));
            field.cursor = field.first_nonblank(line_start);
        }
        Some(())
    }
}

/// Leaves the cursor behind the new text.
fn insert(field: &mut Field, at: usize, text: &[char]) {
    field.text.splice(at..at, text.iter().copied());
    field.cursor = at + text.len();
}

fn other_case(character: char) -> char {
    let other: Vec<_> = if character.is_uppercase() {
        character.to_lowercase().collect()
    } else {
        character.to_uppercase().collect()
    };
    if let [single] = other[..] { single } else { character }
}

fn read(editor: &Editor) -> Field {
    Field { text: editor.shown().chars().collect(), cursor: editor.cursor() }
}

fn write(field: &Field, editor: &mut Editor) {
    editor.set_shown(&String::from_iter(&field.text), field.cursor);
}
