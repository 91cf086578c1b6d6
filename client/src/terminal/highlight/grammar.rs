//! Finds the tokens of lines of code with syntect, and gives them the theme's styles.

use std::collections::HashMap;

use anstyle::Style;
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use crate::output::{CodeLine, PLAIN, Tokens};
use crate::terminal::theme::theme;

const MAX_KEPT_STATES: usize = 2048;

/// Names that people write after a fence, and that no grammar has.
const ALIASES: [(&str, &str); 7] = [
    ("shell", "sh"),
    ("console", "sh"),
    ("jsx", "tsx"),
    ("jsonc", "json"),
    ("golang", "go"),
    ("csharp", "cs"),
    ("python3", "py"),
];

pub struct Grammars {
    syntaxes: SyntaxSet,
    /// The first scope that fits gives the style.
    styles: Vec<(Scope, Style)>,
    /// Where the parser stands after each recent line, by its key.
    states: HashMap<u64, State>,
}

#[derive(Clone)]
struct State {
    parser: ParseState,
    scopes: ScopeStack,
}

impl Grammars {
    pub fn load() -> Self {
        let colors = &theme().syntax;
        let styles = [
            ("comment", colors.comment),
            ("string", colors.string),
            ("constant", colors.constant),
            ("keyword.operator", PLAIN),
            ("keyword", colors.keyword),
            ("storage", colors.keyword),
            ("variable.language", colors.keyword),
            ("entity.name.function", colors.function),
            ("support.function", colors.function),
            ("support.macro", colors.function),
            ("variable.function", colors.function),
            ("entity", colors.name),
            ("support", colors.name),
            ("markup.heading", colors.keyword),
            ("markup.raw", colors.string),
            ("markup.inserted", theme().good),
            ("markup.deleted", theme().bad),
            ("meta.diff", colors.comment),
            ("meta.interpolation", PLAIN),
        ];
        let styles =
            styles.into_iter().filter_map(|(name, style)| Some((Scope::new(name).ok()?, style)));
        Self {
            syntaxes: two_face::syntax::extra_newlines(),
            styles: styles.collect(),
            states: HashMap::new(),
        }
    }

    /// Gives no tokens for an unknown language, or if its grammar fails.
    pub fn tokens(&mut self, line: &CodeLine) -> Tokens {
        self.parse_up_to(line).unwrap_or_default().into()
    }

    /// Goes on from the nearest line before it whose state is known.
    fn parse_up_to(&mut self, line: &CodeLine) -> Option<Vec<(usize, Style)>> {
        let mut unread = vec![line];
        let mut state = loop {
            let Some(previous) = unread.last().copied()?.previous.as_deref() else {
                let parser = ParseState::new(self.syntax(&line.language)?);
                break State { parser, scopes: ScopeStack::new() };
            };
            match self.states.get(&previous.key) {
                Some(state) => break state.clone(),
                None => unread.push(previous),
            }
        };
        if self.states.len() > MAX_KEPT_STATES {
            self.states.clear();
        }
        let mut tokens = Vec::new();
        for line in unread.into_iter().rev() {
            tokens = self.parse(&line.text, &mut state)?;
            self.states.insert(line.key, state.clone());
        }
        Some(tokens)
    }

    fn parse(&self, text: &str, state: &mut State) -> Option<Vec<(usize, Style)>> {
        let text = format!("{text}\n");
        let operations = state.parser.parse_line(&text, &self.syntaxes).ok()?;
        let mut tokens: Vec<(usize, Style)> = Vec::new();
        let mut end = 0;
        for (piece, operation) in ScopeRegionIterator::new(&operations, &text) {
            state.scopes.apply(operation).ok()?;
            if piece.is_empty() {
                continue;
            }
            end += piece.len();
            let style = self.style(&state.scopes);
            tokens.pop_if(|(_, last)| *last == style);
            tokens.push((end, style));
        }
        Some(tokens)
    }

    /// The innermost scope that has a style decides.
    fn style(&self, scopes: &ScopeStack) -> Style {
        let styled =
            |scope: &Scope| self.styles.iter().find(|(known, _)| known.is_prefix_of(*scope));
        scopes.as_slice().iter().rev().find_map(styled).map_or(PLAIN, |(_, style)| *style)
    }

    /// Takes a language's name, or a file's, such as `Makefile` or `main.rs`.
    fn syntax(&self, name: &str) -> Option<&SyntaxReference> {
        let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, real)| *real);
        let by_extension = || self.syntaxes.find_syntax_by_extension(name.rsplit_once('.')?.1);
        self.syntaxes.find_syntax_by_token(name).or_else(by_extension)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::{CodeBlock, Line};

    #[test]
    fn a_wrapped_line_is_coloured_by_the_lines_before_it() {
        let mut grammars = Grammars::load();
        let colors = &theme().syntax;
        for (language, expected) in [("main.rs", colors.comment), ("unheard-of", theme().code)] {
            let mut block = CodeBlock::new(language);
            block.line(theme().code, "/* open");
            let mut rows = block.line(theme().code, "\tfn 日本語").wrap(8);
            for row in &mut rows {
                row.color(|line| Some(grammars.tokens(line)));
            }
            assert_eq!(rows, [Line::new(expected, "    fn"), Line::new(expected, "日本語")]);
        }
    }
}
