//! Walks the parser's tree, and keeps track of the folder that each command would run in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use brush_parser::Parser;
use brush_parser::ast::{
    AndOr, AndOrList, AssignmentValue, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand,
    CompoundList, CompoundListItem, IoFileRedirectKind as Kind, IoFileRedirectTarget as Target,
    IoRedirect, Pipeline, RedirectList, SeparatorOperator, SimpleCommand,
};
use cxagent_protocol::Variables;

use super::feeds::Substitution;
use super::script::{Part, RESERVED, Script};
use super::word::{SUBSTITUTES, Word, options};
use super::{feeds, here_text, programs};
use crate::path::{real_path, without_dots};

/// Each `cd` that may fail doubles the folders that the shell could be in.
const MAX_DIRS: usize = 16;

impl Script {
    /// Takes apart a line that starts in `dir`. `variables` only improve the guess at words that
    /// are unclear anyway.
    pub fn parse(line: &str, dir: &Path, variables: &Variables) -> Self {
        let mut walker = Walker { script: Self::default(), variables };
        walker.text(&here_text::inline(line), &[dir.into()].into());
        walker.script
    }
}

struct Walker<'a> {
    script: Script,
    variables: &'a Variables,
}

/// The folders that the shell could be in.
type Dirs = BTreeSet<PathBuf>;

/// Where the shell could be after a command, by its status.
#[derive(Default)]
struct After {
    success: Dirs,
    failure: Dirs,
}

impl After {
    fn unchanged(dirs: &Dirs) -> Self {
        Self { success: dirs.clone(), failure: dirs.clone() }
    }

    fn either(&self) -> Dirs {
        &self.success | &self.failure
    }
}

impl Walker<'_> {
    fn text(&mut self, text: &str, dirs: &Dirs) {
        let Ok(program) = Parser::new(text.as_bytes(), &options()).parse_program() else {
            return self.guess(text, dirs, "it can't be parsed");
        };
        let mut dirs = dirs.clone();
        for list in &program.complete_commands {
            dirs = self.list(list, &dirs).either();
        }
    }

    fn unclear(&mut self, reason: &str) {
        self.script.unclear.get_or_insert_with(|| reason.into());
    }

    fn guess(&mut self, text: &str, dirs: &Dirs, reason: &str) {
        self.unclear(reason);
        for dir in dirs {
            self.script.parts.extend(Script::guess(text, dir, reason).parts);
        }
    }

    fn list(&mut self, list: &CompoundList, dirs: &Dirs) -> After {
        let mut after = After::unchanged(dirs);
        for CompoundListItem(commands, separator) in &list.0 {
            let before = after.either();
            after = self.and_or(commands, &before);
            if matches!(separator, SeparatorOperator::Async) {
                self.script.detaches = true;
                after = After::unchanged(&before);
            }
        }
        after
    }

    fn and_or(&mut self, list: &AndOrList, dirs: &Dirs) -> After {
        let mut after = self.pipeline(&list.first, dirs);
        for next in &list.additional {
            after = match next {
                AndOr::And(pipeline) => {
                    let next = self.pipeline(pipeline, &after.success);
                    After { failure: &next.failure | &after.failure, ..next }
                }
                AndOr::Or(pipeline) => {
                    let next = self.pipeline(pipeline, &after.failure);
                    After { success: &next.success | &after.success, ..next }
                }
            };
        }
        after
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dirs: &Dirs) -> After {
        if dirs.len() > MAX_DIRS {
            self.unclear("it changes folder too often to follow");
            return self.pipeline(pipeline, &dirs.iter().take(MAX_DIRS).cloned().collect());
        }
        let after = if let [only] = pipeline.seq.as_slice() {
            self.command(only, dirs)
        } else {
            // The stages of a pipe run in subshells, so they don't change the shell's folder.
            for (index, stage) in pipeline.seq.iter().enumerate() {
                let first_part = self.script.parts.len();
                self.command(stage, dirs);
                if let Some(feed) = feeds::of_pipe(&pipeline.seq[..=index]) {
                    for part in &mut self.script.parts[first_part..] {
                        part.feeds.push(feed.clone());
                    }
                }
            }
            After::unchanged(dirs)
        };
        if pipeline.bang { After::unchanged(&after.either()) } else { after }
    }

    fn command(&mut self, command: &Command, dirs: &Dirs) -> After {
        match command {
            Command::Simple(simple) => {
                let success = dirs.iter().map(|dir| self.simple(simple, dir)).collect();
                After { success, failure: dirs.clone() }
            }
            Command::Compound(compound, redirects) => {
                self.redirects(redirects.as_ref(), dirs);
                let after = self.compound(compound, dirs);
                After { failure: &after.failure | dirs, ..after }
            }
            Command::Function(function) => {
                self.unclear("it defines a function");
                self.redirects(function.body.1.as_ref(), dirs);
                self.compound(&function.body.0, dirs)
            }
            Command::ExtendedTest(..) => {
                self.guess(&command.to_string(), dirs, "it uses `[[ ]]`");
                After::unchanged(dirs)
            }
        }
    }

    fn compound(&mut self, compound: &CompoundCommand, dirs: &Dirs) -> After {
        let mut words = Vec::new();
        let mut bodies = Vec::new();
        match compound {
            CompoundCommand::BraceGroup(group) => return self.list(&group.list, dirs),
            CompoundCommand::Subshell(subshell) => {
                self.list(&subshell.list, dirs);
                return After::unchanged(dirs);
            }
            CompoundCommand::ForClause(clause) => {
                words.extend(clause.values.iter().flatten());
                bodies.push(&clause.body.list);
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                bodies.extend([&clause.0, &clause.1.list]);
            }
            CompoundCommand::IfClause(clause) => {
                bodies.extend([&clause.condition, &clause.then]);
                for other in clause.elses.iter().flatten() {
                    if let Some(condition) = &other.condition {
                        bodies.push(condition);
                    }
                    bodies.push(&other.body);
                }
            }
            other => self.guess(&other.to_string(), dirs, "it uses `case`, `coproc` or arithmetic"),
        }
        self.unclear("it uses a loop or a condition");
        for dir in dirs {
            let mut argv = vec!["for".to_owned()];
            argv.extend(words.iter().flat_map(|word| self.expand(&word.value, dir)));
            self.script.nested.push(Part { dir: dir.clone(), argv, ..Part::default() });
        }
        let mut dirs = dirs.clone();
        for body in bodies {
            dirs = self.list(body, &dirs).either();
        }
        After::unchanged(&dirs)
    }

    /// Returns the folder that the shell is in if the command succeeds.
    fn simple(&mut self, simple: &SimpleCommand, dir: &Path) -> PathBuf {
        let mut part = Part { dir: dir.into(), ..Part::default() };
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            match item {
                Item::AssignmentWord(assignment, word) => {
                    if matches!(assignment.value, AssignmentValue::Array(_)) {
                        self.guess(&word.value, &[dir.into()].into(), "it makes an array");
                    }
                    part.assignments.push(self.word(Word::parse(&word.value, self.variables), dir));
                }
                other => self.item(other, &mut part),
            }
        }
        if let Some(name) = &simple.word_or_name {
            let words = self.expand(&name.value, dir);
            let program = Word::parse(&name.value, self.variables).text();
            if words != [program.as_str()]
                || program.starts_with('-')
                || RESERVED.contains(&program.as_str())
            {
                self.unclear("it doesn't name its program plainly");
            }
            part.argv.extend(words);
        }
        let mut follows_both = false;
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            // Where bash is missing, `sh` starts a new command at `&>`.
            if follows_both && !matches!(item, Item::IoRedirect(_)) {
                self.unclear("it has words after `&>`");
            }
            follows_both |= matches!(item, Item::IoRedirect(IoRedirect::OutputAndError(..)));
            self.item(item, &mut part);
        }
        for text in programs::shell_texts(&part) {
            let inner = Script::parse(text, dir, self.variables);
            self.script.nested.extend(inner.parts.into_iter().chain(inner.nested));
        }
        let next = self.next_dir(&part);
        self.script.parts.push(part);
        next
    }

    fn next_dir(&mut self, part: &Part) -> PathBuf {
        let argv: Vec<_> = part.argv.iter().map(String::as_str).collect();
        match argv.as_slice() {
            ["cd", target] if !target.starts_with('-') => {
                // Bash takes `..` off the path as written, but tries the real parent if that fails.
                let written = part.dir.join(target);
                let next = without_dots(&written);
                if real_path(&next).ok() != real_path(&written).ok() {
                    self.unclear("it changes folder through a link and `..`");
                }
                return next;
            }
            ["cd" | "pushd" | "popd", ..] => {
                self.unclear("it changes to a folder that it doesn't name")
            }
            _ => {}
        }
        part.dir.clone()
    }

    fn item(&mut self, item: &Item, part: &mut Part) {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => {
                self.argument(&word.value, part);
            }
            Item::IoRedirect(redirect) => self.redirect(redirect, part),
            Item::ProcessSubstitution(_, subshell) => self.substitution(&subshell.list, &part.dir),
        }
    }

    fn argument(&mut self, source: &str, part: &mut Part) {
        let program = part.argv.first().map(String::as_str);
        // `echo` only prints a status or an output, so any stands for all.
        let is_echo = program == Some("echo");
        if !matches!(program, None | Some("cd"))
            && let Some(substitution) = Substitution::of(source)
            && let feed = substitution.feed(part.argv.len())
            && (is_echo || feed.is_some())
        {
            self.text(substitution.command, &[part.dir.clone()].into());
            self.script.substitutes = true;
            if !is_echo {
                part.feeds.extend(feed);
            }
            part.argv.push(substitution.text);
        } else if is_echo {
            let source = source.replace("$?", "0").replace("${PIPESTATUS[0]}", "0");
            part.argv.extend(self.expand(&source, &part.dir));
        } else {
            part.argv.extend(self.expand(source, &part.dir));
        }
    }

    fn substitution(&mut self, list: &CompoundList, dir: &Path) {
        self.unclear(SUBSTITUTES);
        self.list(list, &[dir.into()].into());
    }

    /// The redirections of a group count as a command that has no words.
    fn redirects(&mut self, redirects: Option<&RedirectList>, dirs: &Dirs) {
        let Some(redirects) = redirects else { return };
        for dir in dirs {
            let mut part = Part { dir: dir.clone(), ..Part::default() };
            for redirect in &redirects.0 {
                self.redirect(redirect, &mut part);
            }
            self.script.parts.push(part);
        }
    }

    fn redirect(&mut self, redirect: &IoRedirect, part: &mut Part) {
        let dir = &part.dir;
        match redirect {
            IoRedirect::File(_, kind, Target::Filename(word) | Target::Duplicate(word)) => {
                let mut files = self.expand(&word.value, dir);
                if matches!(kind, Kind::DuplicateInput | Kind::DuplicateOutput) {
                    // In `2>&1` and `2>&-`, the word names no file.
                    let is_descriptor = |word: &str| {
                        word == "-" || (word.parse::<u8>().is_ok() && !word.starts_with('+'))
                    };
                    files.retain(|file| !is_descriptor(file));
                }
                if matches!(kind, Kind::Read | Kind::ReadAndWrite | Kind::DuplicateInput) {
                    part.reads.extend(files.clone());
                }
                if !matches!(kind, Kind::Read | Kind::DuplicateInput) {
                    part.writes.extend(files);
                }
            }
            IoRedirect::File(_, _, Target::Fd(_)) => {}
            IoRedirect::File(_, _, Target::ProcessSubstitution(_, subshell)) => {
                self.substitution(&subshell.list, dir);
            }
            IoRedirect::OutputAndError(word, _) => {
                part.writes.extend(self.expand(&word.value, dir))
            }
            IoRedirect::HereString(_, word) => {
                part.input = Some(self.word(Word::parse(&word.value, self.variables), dir));
            }
            IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                let body = Word::parse_here_document(&here.doc.value, self.variables);
                part.input = Some(self.word(body, dir));
            }
            IoRedirect::HereDocument(_, here) => part.input = Some(here.doc.value.clone()),
        }
    }

    /// Gives the arguments that a word becomes.
    fn expand(&mut self, source: &str, dir: &Path) -> Vec<String> {
        let word = Word::parse(source, self.variables);
        self.script.has_glob |= word.is_glob();
        let expanded = word.expand(dir);
        let text = self.word(word, dir);
        match expanded {
            Ok(words) => words,
            Err(reason) => {
                self.unclear(&reason.to_string());
                vec![text]
            }
        }
    }

    /// Walks the commands in a word, and gives its text.
    fn word(&mut self, word: Word, dir: &Path) -> String {
        let dirs = [dir.into()].into();
        if let Some(reason) = word.unclear {
            self.unclear(reason);
            for command in &word.commands {
                self.text(command, &dirs);
            }
            for text in &word.unexplained {
                self.guess(text, &dirs, reason);
            }
        }
        word.text()
    }
}
