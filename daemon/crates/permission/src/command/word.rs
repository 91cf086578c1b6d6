//! One word of a command: its quotes, and the expansions in it.

use std::path::Path;

use brush_parser::ParserOptions;
use brush_parser::word::{
    self, Parameter, ParameterExpr, TildeExpr, WordPiece, WordPieceWithSource,
};
use cxagent_protocol::Variables;

use super::expand::{Letter, Quoting, expand, is_glob, text_of};

pub const SUBSTITUTES: &str = "it uses the output of another command";
const EXPANDS: &str = "it uses a variable or another expansion";
const TILDE: &str = "it uses `~`";

#[derive(Default)]
pub struct Word {
    letters: Vec<Letter>,
    /// Why the word's text is only a guess.
    pub unclear: Option<&'static str>,
    /// The commands whose output the word uses.
    pub commands: Vec<String>,
    /// Text in the word that may hold commands which the parser doesn't show.
    pub unexplained: Vec<String>,
}

impl Word {
    pub fn parse(source: &str, variables: &Variables) -> Self {
        let pieces = word::parse(source, &options()).ok();
        let mut word = Self::from_pieces(source, pieces, Quoting::Bare, variables);
        // Bash also expands `~` in an argument that looks like an assignment.
        let follows_sign = |pair: &[Letter]| pair[1].is_bare('~') && "=:".contains(pair[0].value);
        if word.letters.windows(2).any(follows_sign) {
            word.unclear.get_or_insert(TILDE);
        }
        word
    }

    pub fn parse_here_document(body: &str, variables: &Variables) -> Self {
        let pieces = word::parse_heredoc(body, &options()).ok();
        Self::from_pieces(body, pieces, Quoting::Double, variables)
    }

    pub fn text(&self) -> String {
        text_of(&self.letters)
    }

    pub fn is_glob(&self) -> bool {
        is_glob(&self.letters)
    }

    /// Gives the word's text, if the shell expands nothing in it.
    pub fn literal(&self) -> Option<String> {
        let has_braces = self.letters.iter().any(|letter| letter.is_bare('{'));
        if self.unclear.is_some() || has_braces || self.is_glob() {
            None
        } else {
            Some(self.text())
        }
    }

    /// Gives the arguments that the word becomes. An error says why they aren't known.
    pub fn expand(&self, dir: &Path) -> anyhow::Result<Vec<String>> {
        expand(&self.letters, dir)
    }

    fn from_pieces(
        source: &str,
        pieces: Option<Vec<WordPieceWithSource>>,
        quoting: Quoting,
        variables: &Variables,
    ) -> Self {
        let mut word = Self::default();
        for piece in pieces.iter().flatten() {
            word.add(piece, source, quoting, variables);
        }
        if pieces.is_none() || word.has_missed_expansion() {
            word.unclear.get_or_insert(EXPANDS);
            word.unexplained.push(source.into());
        }
        word
    }

    fn add(
        &mut self,
        piece: &WordPieceWithSource,
        source: &str,
        quoting: Quoting,
        variables: &Variables,
    ) {
        let written = source.get(piece.start_index..piece.end_index).unwrap_or(source);
        let value = |name: &str| variables.get(name).map_or(written, String::as_str);
        match &piece.piece {
            WordPiece::Text(text) => self.push(text, quoting),
            WordPiece::SingleQuotedText(text) => self.push(text, Quoting::Literal),
            WordPiece::EscapeSequence(escape) => self.push(&escape[1..], Quoting::Literal),
            WordPiece::DoubleQuotedSequence(pieces) => {
                for piece in pieces {
                    self.add(piece, source, Quoting::Double, variables);
                }
            }
            WordPiece::TildeExpansion(TildeExpr::Home) => self.guess(value("HOME"), TILDE),
            WordPiece::TildeExpansion(_) => self.guess(written, TILDE),
            WordPiece::AnsiCQuotedText(text) => self.guess(text, "it uses `$'…'` quotes"),
            WordPiece::ParameterExpansion(ParameterExpr::Parameter {
                parameter: Parameter::Named(name),
                ..
            }) => self.guess(value(name), EXPANDS),
            WordPiece::CommandSubstitution(command)
            | WordPiece::BackquotedCommandSubstitution(command) => {
                self.commands.push(command.clone());
                self.guess("$()", SUBSTITUTES);
            }
            _ => {
                self.unexplained.push(written.into());
                self.guess(written, EXPANDS);
            }
        }
    }

    fn push(&mut self, text: &str, quoting: Quoting) {
        self.letters.extend(text.chars().map(|value| Letter { value, quoting }));
    }

    fn guess(&mut self, text: &str, reason: &'static str) {
        self.unclear.get_or_insert(reason);
        self.push(text, Quoting::Literal);
    }

    /// The parser hands back as text what it fails to read, such as some substitutions.
    fn has_missed_expansion(&self) -> bool {
        let is_unquoted = |letter: &Letter| letter.quoting != Quoting::Literal;
        let starts_expansion = |pair: &[Letter]| match (pair[0].value, pair[1].value) {
            ('$', next) => next.is_alphanumeric() || "({[_@*#?-$!".contains(next),
            ('\\', '\n') => true,
            _ => false,
        };
        let has_backtick =
            self.letters.iter().any(|letter| is_unquoted(letter) && letter.value == '`');
        let mut pairs = self.letters.windows(2);
        has_backtick || pairs.any(|pair| pair.iter().all(is_unquoted) && starts_expansion(pair))
    }
}

/// Gives the parser the options with which `bash -c` starts.
pub fn options() -> ParserOptions {
    ParserOptions { enable_extended_globbing: false, ..ParserOptions::default() }
}
