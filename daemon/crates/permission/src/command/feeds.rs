//! Recognises the plain ways in which one command's output becomes another's arguments.

use brush_parser::Parser;
use brush_parser::ast::{
    Command, CommandPrefixOrSuffixItem as Item, CompoundListItem, SeparatorOperator,
};
use cxagent_protocol::Variables;

use super::script::{Feed, Way};
use super::word::{Word, options};

/// A word with one `$(…)`, whose end no shell could see elsewhere.
pub struct Substitution<'a> {
    /// The word, with `$()` in the place of the output.
    pub text: String,
    pub command: &'a str,
    pub is_quoted: bool,
}

impl<'a> Substitution<'a> {
    pub fn of(word: &'a str) -> Option<Self> {
        let quoted = word.strip_prefix('"').and_then(|inner| inner.strip_suffix('"'));
        let (before, rest) = quoted.unwrap_or(word).split_once("$(")?;
        let (command, after) = rest.split_once(')')?;
        let is_inert = |letter: char| letter.is_alphanumeric() || " -_./=:,+^".contains(letter);
        let is_plain = !command.contains(['(', '$', '`', '\\', '#', '<', '\n'])
            && before.chars().chain(after.chars()).all(is_inert);
        let text = format!("{before}$(){after}");
        if is_plain { Some(Self { text, command, is_quoted: quoted.is_some() }) } else { None }
    }

    /// Gives the feed of the word at this index, if the command in it is mere words.
    pub fn feed(&self, index: usize) -> Option<Feed> {
        let program = Parser::new(self.command.as_bytes(), &options()).parse_program().ok()?;
        let [list] = program.complete_commands.as_slice() else { return None };
        let [CompoundListItem(commands, SeparatorOperator::Sequence)] = list.0.as_slice() else {
            return None;
        };
        let ([command], []) = (commands.first.seq.as_slice(), commands.additional.as_slice())
        else {
            return None;
        };
        let way = Way::Substitution { index, is_quoted: self.is_quoted };
        Some(Feed { source: plain_words(command)?, way })
    }
}

/// Gives the feed of the last of these stages of a pipe, if that is `xargs`.
pub fn of_pipe(stages: &[Command]) -> Option<Feed> {
    let [first, filters @ .., last] = stages else { return None };
    if plain_words(last)?.first()? != "xargs" {
        return None;
    }
    for filter in filters {
        let words = plain_words(filter)?;
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["sort"] | ["head"] => {}
            ["head", "-n", count] if count.parse::<u32>().is_ok() => {}
            ["head", flag] if flag.parse::<i32>().is_ok_and(i32::is_negative) => {}
            ["grep", "-v", pattern] | ["grep", pattern] if !pattern.starts_with('-') => {}
            _ => return None,
        }
    }
    Some(Feed { source: plain_words(first)?, way: Way::Pipe { is_filtered: !filters.is_empty() } })
}

/// Gives the words of a command that has no expansion and no variable, and redirects nothing but
/// its errors to `/dev/null`.
fn plain_words(command: &Command) -> Option<Vec<String>> {
    let Command::Simple(simple) = command else { return None };
    if simple.prefix.as_ref().is_some_and(|prefix| !prefix.0.is_empty()) {
        return None;
    }
    let mut sources = vec![&simple.word_or_name.as_ref()?.value];
    for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => sources.push(&word.value),
            Item::IoRedirect(redirect) if redirect.to_string() == "2> /dev/null" => {}
            _ => return None,
        }
    }
    sources.iter().map(|source| Word::parse(source, &Variables::new()).literal()).collect()
}
