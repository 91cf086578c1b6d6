//! A text with a cursor, and the places in it that vi's motions and objects name.

use std::ops::Range;

use super::syntax::Motion;

#[derive(Clone)]
pub struct Field {
    pub text: Vec<char>,
    pub cursor: usize,
}

#[derive(PartialEq)]
enum Class {
    Blank,
    Word,
    Punctuation,
}

impl Field {
    pub fn line_start(&self, at: usize) -> usize {
        self.text[..at].iter().rposition(|character| *character == '\n').map_or(0, |end| end + 1)
    }

    pub fn line_end(&self, at: usize) -> usize {
        self.skip(at, |index| self.text[index] != '\n')
    }

    pub fn first_nonblank(&self, at: usize) -> usize {
        self.skip(self.line_start(at), |index| matches!(self.text[index], ' ' | '\t'))
    }

    /// The start of the line that is so many lines further down, or else of the last.
    pub fn line_below(&self, lines: usize) -> usize {
        let next = |at: usize| self.line_start((self.line_end(at) + 1).min(self.text.len()));
        (0..lines).fold(self.line_start(self.cursor), |at, _| next(at))
    }

    /// In normal mode the cursor is on a character, and never behind a line's last.
    pub fn settle_cursor(&mut self) {
        self.cursor = self.cursor.min(self.text.len());
        if self.cursor == self.line_end(self.cursor) && self.cursor > self.line_start(self.cursor) {
            self.cursor -= 1;
        }
    }

    /// Where a motion leads, or nothing if it can't be made.
    pub fn destination(&self, motion: Motion, count: usize) -> Option<usize> {
        let at = self.cursor;
        let repeat = |step: &dyn Fn(usize) -> usize| (0..count).fold(at, |at, _| step(at));
        let key = match motion {
            Motion::Key(key) => key,
            Motion::Find(kind, wanted) => return self.find(kind, wanted, count),
        };
        let is_big = key.is_uppercase();
        Some(match key {
            'h' => at.saturating_sub(count).max(self.line_start(at)),
            'l' | ' ' => (at + count).min(self.line_end(at)),
            'j' => self.line_below(count),
            'k' => repeat(&|at| self.line_start(self.line_start(at).saturating_sub(1))),
            '0' => self.line_start(at),
            '^' => self.first_nonblank(at),
            '$' => self.line_end(at),
            'g' => self.first_nonblank(0),
            'G' => self.first_nonblank(self.text.len()),
            'w' | 'W' => repeat(&|at| self.skip_blanks(self.run_end(at, is_big))),
            'e' | 'E' => repeat(&|at| {
                self.run_end(self.skip_blanks(at + 1), is_big).saturating_sub(1).max(at)
            }),
            'b' | 'B' => repeat(&|at| {
                let before =
                    self.text[..at].iter().rposition(|character| !character.is_whitespace());
                self.run_start(before.unwrap_or(0), is_big)
            }),
            _ => return None,
        })
    }

    /// The end of the last of so many words, of which the cursor is in the first.
    pub fn words_end(&self, count: usize, is_big: bool) -> usize {
        (0..count).fold(self.cursor, |at, _| self.run_end(self.skip_blanks(at), is_big))
    }

    /// `extent` is `i` for the inside of the object, or `a` for all of it.
    pub fn object(&self, extent: char, key: char) -> Option<Range<usize>> {
        let (open, close) = match key {
            'w' | 'W' => return self.word(extent == 'a', key == 'W'),
            '"' | '\'' | '`' => self.quotes(key)?,
            '(' | ')' | 'b' => self.brackets('(', ')')?,
            '[' | ']' => self.brackets('[', ']')?,
            '{' | '}' | 'B' => self.brackets('{', '}')?,
            '<' | '>' => self.brackets('<', '>')?,
            _ => return None,
        };
        Some(if extent == 'a' { open..close + 1 } else { open + 1..close })
    }

    fn word(&self, with_blanks: bool, is_big: bool) -> Option<Range<usize>> {
        self.text.get(self.cursor).filter(|character| **character != '\n')?;
        let start = self.run_start(self.cursor, is_big).max(self.line_start(self.cursor));
        let end = self.run_end(self.cursor, is_big).min(self.line_end(self.cursor));
        if !with_blanks {
            return Some(start..end);
        }
        let after = self.skip(end, |index| self.text[index] == ' ');
        let before = self.text[..start].iter().rev().take_while(|blank| **blank == ' ').count();
        Some(if after > end { start..after } else { start - before..end })
    }

    /// The pair in this line that holds the cursor, or else the next.
    fn quotes(&self, quote: char) -> Option<(usize, usize)> {
        let line = self.line_start(self.cursor)..self.line_end(self.cursor);
        let quotes: Vec<_> = line.filter(|index| self.text[*index] == quote).collect();
        let mut pairs = quotes.chunks_exact(2).map(|pair| (pair[0], pair[1]));
        pairs.find(|(_, close)| *close >= self.cursor)
    }

    /// The innermost pair that holds the cursor.
    fn brackets(&self, open: char, close: char) -> Option<(usize, usize)> {
        let mut opened = Vec::new();
        for (index, character) in self.text.iter().enumerate() {
            if *character == open {
                opened.push(index);
            } else if *character == close
                && let Some(start) = opened.pop()
                && (start..=index).contains(&self.cursor)
            {
                return Some((start, index));
            }
        }
        None
    }

    fn find(&self, kind: char, wanted: char, count: usize) -> Option<usize> {
        let at = self.cursor;
        let is_wanted = |index: &usize| self.text[*index] == wanted;
        if kind.is_lowercase() {
            let found = (at + 1..self.line_end(at)).filter(is_wanted).nth(count - 1)?;
            Some(if kind == 't' { found - 1 } else { found })
        } else {
            let found = (self.line_start(at)..at).rev().filter(is_wanted).nth(count - 1)?;
            Some(if kind == 'T' { found + 1 } else { found })
        }
    }

    /// The end of the characters of one class, from this one on.
    fn run_end(&self, at: usize, is_big: bool) -> usize {
        self.skip(at, |index| self.class(index, is_big) == self.class(at, is_big))
    }

    fn run_start(&self, at: usize, is_big: bool) -> usize {
        let is_other = |index: &usize| self.class(*index, is_big) != self.class(at, is_big);
        (0..at).rfind(is_other).map_or(0, |other| other + 1)
    }

    fn skip_blanks(&self, at: usize) -> usize {
        self.skip(at, |index| self.text[index].is_whitespace())
    }

    /// The first index from `at` on of which `holds` is not true, or else the end.
    fn skip(&self, at: usize, holds: impl Fn(usize) -> bool) -> usize {
        (at..self.text.len()).find(|index| !holds(*index)).unwrap_or(self.text.len())
    }

    /// A big word is all that lies between blanks.
    fn class(&self, at: usize, is_big: bool) -> Class {
        match self.text[at] {
            character if character.is_whitespace() => Class::Blank,
            character if is_big || character.is_alphanumeric() || character == '_' => Class::Word,
            _ => Class::Punctuation,
        }
    }
}
