//! The body of a custom command, with its arguments put in. Nothing is read or run here.

use std::ops::Range;

use cxagent_protocol::MAX_LINE_BYTES;

use crate::features::instructions::markup::{self, Code};

const ALL: &str = "$ARGUMENTS";

#[derive(Debug, PartialEq)]
pub enum Part {
    Text(String),
    /// A shell command, whose output takes its place.
    Command(String),
}

/// Only the body's own text names a command or a file. An argument never does.
pub struct Template {
    pub parts: Vec<Part>,
    /// What follows each `@`, which may be a file's path.
    pub mentions: Vec<String>,
}

impl Template {
    /// Gives nothing if the result could be larger than a prompt can be.
    pub fn new(body: &str, line: &str) -> Option<Self> {
        if body.matches('$').count().saturating_mul(line.len()) > MAX_LINE_BYTES {
            return None;
        }
        let mut arguments = Arguments::new(body, line);
        let mut parts = Vec::new();
        let mut copied_up_to = 0;
        for place in inline_commands(body) {
            parts.push(Part::Text(arguments.put_in_text(&body[copied_up_to..place.start])));
            parts.push(Part::Command(
                arguments.put_in_command(&body[place.start + 2..place.end - 1]),
            ));
            copied_up_to = place.end;
        }
        let mut end = arguments.put_in_text(&body[copied_up_to..]);
        let mentions =
            markup::mentions(body).iter().map(|name| arguments.put_in_text(name)).collect();
        if !arguments.are_all_used() {
            end += &format!("\n\n{line}");
        }
        parts.push(Part::Text(end));
        Some(Self { parts, mentions })
    }
}

/// Finds each `` !`command` `` that starts a word and is no example in code.
fn inline_commands(body: &str) -> Vec<Range<usize>> {
    let code = Code::of(body);
    let mut places: Vec<Range<usize>> = Vec::new();
    for (start, _) in body.match_indices("!`") {
        let is_in_last = places.last().is_some_and(|last| start < last.end);
        if !is_in_last
            && markup::starts_word(body, start)
            && !code.holds(start)
            && let Some(length @ 1..) = body[start + 2..].find('`')
        {
            places.push(start..start + length + 3);
        }
    }
    places
}

struct Arguments<'a> {
    line: &'a str,
    words: Vec<String>,
    is_used: Vec<bool>,
    /// The number of the first word. Claude Code once counted from `$1`, and now does from `$0`.
    first_number: usize,
}

/// What a placeholder stands for.
enum Placeholder {
    Line,
    Word(usize),
}

impl<'a> Arguments<'a> {
    fn new(body: &str, line: &'a str) -> Self {
        // Quotes group words. A line with a lone apostrophe, a `#` or a backslash is not shell.
        let quoted = if line.contains(['#', '\\']) { None } else { shlex::split(line) };
        let words = quoted.unwrap_or_else(|| line.split_whitespace().map(String::from).collect());
        let counts_from_zero =
            body.match_indices("$0").any(|(at, _)| digit_at(&body[at..]).is_some());
        Self {
            line,
            is_used: vec![false; words.len()],
            words,
            first_number: usize::from(!counts_from_zero),
        }
    }

    fn are_all_used(&self) -> bool {
        self.is_used.iter().all(|is_used| *is_used)
    }

    /// Reads the placeholder at the start of `text`, and gives its length too.
    fn placeholder(&self, text: &str) -> Option<(Placeholder, usize)> {
        let Some(rest) = text.strip_prefix(ALL) else {
            let index = digit_at(text)?.checked_sub(self.first_number)?;
            return Some((Placeholder::Word(index), 2));
        };
        if let Some((number, _)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'))
            && let Ok(index) = number.parse()
        {
            return Some((Placeholder::Word(index), ALL.len() + number.len() + 2));
        }
        Some((Placeholder::Line, ALL.len()))
    }

    fn take(&mut self, placeholder: &Placeholder) -> Vec<String> {
        let places = match *placeholder {
            Placeholder::Line => 0..self.words.len(),
            Placeholder::Word(index) if index < self.words.len() => index..index + 1,
            Placeholder::Word(_) => 0..0,
        };
        self.is_used[places.clone()].fill(true);
        self.words[places].to_vec()
    }

    /// A number without a word stays as it is, since it may be a price.
    fn put_in_text(&mut self, mut text: &str) -> String {
        let mut filled = String::new();
        while let Some(start) = text.find('$') {
            filled += &text[..start];
            text = &text[start..];
            let Some((placeholder, length)) = self.placeholder(text) else {
                filled.push('$');
                text = &text[1..];
                continue;
            };
            let words = self.take(&placeholder);
            filled += match placeholder {
                Placeholder::Line => self.line,
                Placeholder::Word(_) => words.first().map_or(&text[..length], String::as_str),
            };
            text = &text[length..];
        }
        filled + text
    }

    /// Quotes each argument for its place, so that the shell takes it as text.
    fn put_in_command(&mut self, mut command: &str) -> String {
        let mut filled = String::new();
        // The quotes and parentheses that are open, the innermost last.
        let mut open = Vec::new();
        while let Some(letter) = command.chars().next() {
            let inside = open.last().copied();
            // Between single quotes, `$1` belongs to a program such as awk.
            let placeholder = self
                .placeholder(command)
                .filter(|_| inside != Some('\'') || command.starts_with(ALL));
            if let Some((placeholder, length)) = placeholder {
                let words = self.take(&placeholder);
                filled += &match inside {
                    Some(quote @ ('\'' | '"')) => {
                        format!("{quote}{}{quote}", quoted(&words.join(" ")))
                    }
                    _ => words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "),
                };
                command = &command[length..];
                continue;
            }
            let mut length = letter.len_utf8();
            match (inside, letter) {
                (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') => _ = open.pop(),
                (Some('\''), _) => {}
                (_, '\\') => length += command[1..].chars().next().map_or(0, char::len_utf8),
                (Some('"'), '(') if filled.ends_with('$') => open.push(letter),
                (Some('"'), _) => {}
                (_, '\'' | '"' | '(') => open.push(letter),
                _ => {}
            }
            filled += &command[..length];
            command = &command[length..];
        }
        filled
    }
}

/// Reads the digit of a leading `$1`. What goes on as a number, like `$10` or `$1.50`, has none.
fn digit_at(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'$', _, b'0'..=b'9', ..] | [b'$', _, b'.' | b',', b'0'..=b'9', ..] => None,
        [b'$', digit @ b'0'..=b'9', ..] => Some(usize::from(digit - b'0')),
        _ => None,
    }
}

/// A word that needs no quotes gets none, so that rules for commands fit as the user wrote them.
fn quoted(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-./:@+".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Shows each command in angle brackets.
    fn shown(body: &str, line: &str) -> String {
        let parts = Template::new(body, line).unwrap().parts.into_iter();
        let show = |part| match part {
            Part::Text(text) => text,
            Part::Command(command) => format!("<{command}>"),
        };
        parts.map(show).collect()
    }

    #[test]
    fn arguments_take_their_places_and_none_gets_lost() {
        for (body, line, expected) in [
            ("$2, $1.", "a 'b c'", "b c, a."),
            ("$0 $1", "a b", "a b"),
            ("$ARGUMENTS[1] of $ARGUMENTS", "a b", "b of a b"),
            ("$1 for $0.50, $10 or $5", "it's", "it's for $0.50, $10 or $5"),
            ("Fix $1", "#12 and more", "Fix #12\n\n#12 and more"),
            ("$1 $2", "$2 !`x`", "$2 !`x`"),
            ("Now: !`git status`.", "", "Now: <git status>."),
            ("<a>\n!`ls`\n</a>", "", "<a>\n<ls>\n</a>"),
            (
                "Go!`a` `!` b `` !`c` ``\n```\n!`d`\n```",
                "",
                "Go!`a` `!` b `` !`c` ``\n```\n!`d`\n```",
            ),
            ("!`gh pr view $1 $2`", "12", "<gh pr view 12 >"),
            ("!`awk '{print $1}' $1`", "a", "<awk '{print $1}' a>"),
        ] {
            assert_eq!(shown(body, line), expected, "{body}");
        }
        assert_eq!(Template::new("See @$1.", "a.rs @b.rs").unwrap().mentions, ["a.rs"]);
    }

    #[test]
    fn an_argument_stays_text_in_a_command() {
        for place in
            ["$1", "\"$1\"", "'$ARGUMENTS'", "\"$(printf %s $1)\"", "\"$(printf %s \"$1\")\""]
        {
            for word in ["a;b", "$(id)", "`id`", "it's", "\"", "*", "a\\"] {
                let command =
                    Arguments::new("", word).put_in_command(&format!("printf %s {place}"));
                let output = std::process::Command::new("sh").args(["-c", &command]).output();
                assert_eq!(output.unwrap().stdout, word.as_bytes(), "{command}");
            }
        }
    }
}
