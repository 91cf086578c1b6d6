//! The pattern of a `run_shell` rule, which matches one command word by word.

use std::str::FromStr;

use anyhow::{Context, bail};

/// Words, quoted as in a shell. A `*` alone stands for any words, and inside a word for any
/// letters.
#[derive(Clone, Debug)]
pub struct CommandPattern(Vec<Word>);

/// A word's letters, with `None` for each `*` that is not quoted.
type Word = Vec<Option<char>>;

impl CommandPattern {
    pub fn matches(&self, words: &[impl AsRef<str>]) -> bool {
        let is_same = |pattern: &Word, word: &dyn AsRef<str>| {
            let letters: Vec<char> = word.as_ref().chars().collect();
            wildcard(pattern, &letters, Option::is_none, |wanted, letter| *wanted == Some(*letter))
        };
        wildcard(&self.0, words, |word| *word == [None], |pattern, word| is_same(pattern, word))
    }

    /// Matches for a deny rule, which also takes the pattern as other agents do: as one line of
    /// text, in which a `*` may span words, and in which `:*` at the end stands for any further
    /// words.
    pub fn matches_widely(&self, words: &[&str]) -> bool {
        let mut pattern = Self(self.0.iter().map(|word| with_home(word)).collect());
        let line: Vec<char> = words.join(" ").chars().collect();
        let is_same = |wanted: &Option<char>, letter: &char| *wanted == Some(*letter);
        if self.matches(words)
            || pattern.matches(words)
            || wildcard(&pattern.0.join(&Some(' ')), &line, Option::is_none, is_same)
        {
            return true;
        }
        match pattern.0.last_mut() {
            Some(last) if last.len() > 2 && last.ends_with(&[Some(':'), None]) => {
                last.truncate(last.len() - 2);
                pattern.0.push(vec![None]);
                pattern.matches(words)
            }
            _ => false,
        }
    }

    /// Says why no command can match the pattern, and what to write instead.
    pub fn flaw(&self) -> Option<&'static str> {
        let program: String = self.0.first()?.iter().map(|letter| letter.unwrap_or('*')).collect();
        let is_quoted_whole = self.0.len() == 1 && program.contains(' ');
        if is_quoted_whole && !program.starts_with(['/', '.', '~', '*']) {
            Some("the quotes make it one word; leave them out")
        } else if program.is_empty() || program.starts_with('-') {
            Some("it doesn't start with a program; write one, or `*` for any")
        } else if program.starts_with(['^', '(', '!']) {
            Some("a pattern is no regular expression; write words and `*`, as in `git push *`")
        } else if program.contains('\u{a0}') {
            Some("it has a no-break space, as text from a web page may; type a plain one")
        } else if program.contains(',') {
            Some("a pattern is for one command; write a rule for each")
        } else {
            None
        }
    }

    /// Gives the text of a pattern that matches these words and no others.
    pub fn quote(words: &[impl AsRef<str>]) -> String {
        let is_plain = |letter: char| letter.is_alphanumeric() || "-_./=:,+@%".contains(letter);
        let quoted = words.iter().map(AsRef::as_ref).map(|word| {
            if !word.is_empty() && word.chars().all(is_plain) {
                return word.to_owned();
            }
            format!("'{}'", word.replace('\'', r"'\''"))
        });
        quoted.collect::<Vec<_>>().join(" ")
    }
}

/// A command's words have `~` and `$HOME` expanded by the time that they are matched.
fn with_home(word: &[Option<char>]) -> Word {
    for spelling in ["~", "$HOME", "${HOME}"] {
        let start: Word = spelling.chars().map(Some).collect();
        if let Some(rest @ ([] | [Some('/') | None, ..])) = word.strip_prefix(start.as_slice())
            && let Some(home) = std::env::home_dir()
        {
            return home.to_string_lossy().chars().map(Some).chain(rest.iter().copied()).collect();
        }
    }
    word.to_vec()
}

/// Matches a sequence against one in which a star stands for any run of items.
fn wildcard<Wanted, Item>(
    pattern: &[Wanted],
    items: &[Item],
    is_star: impl Fn(&Wanted) -> bool,
    is_same: impl Fn(&Wanted, &Item) -> bool,
) -> bool {
    let fits = |run: &[Wanted], items: &[Item]| {
        run.len() == items.len()
            && run.iter().zip(items).all(|(wanted, item)| is_same(wanted, item))
    };
    let runs: Vec<_> = pattern.split(is_star).collect();
    let [first, middle @ .., last] = runs.as_slice() else { return fits(pattern, items) };
    if items.len() < first.len() + last.len() {
        return false;
    }
    let (head, rest) = items.split_at(first.len());
    let (mut rest, tail) = rest.split_at(rest.len() - last.len());
    for run in middle.iter().filter(|run| !run.is_empty()) {
        match rest.windows(run.len()).position(|window| fits(run, window)) {
            Some(start) => rest = &rest[start + run.len()..],
            None => return false,
        }
    }
    fits(first, head) && fits(last, tail)
}

impl FromStr for CommandPattern {
    type Err = anyhow::Error;

    /// Splitters such as `shlex` don't tell a quoted `*` from a bare one.
    fn from_str(text: &str) -> anyhow::Result<Self> {
        let mut words = Vec::new();
        let mut word: Option<Word> = None;
        let mut letters = text.chars();
        while let Some(letter) = letters.next() {
            match letter {
                ' ' | '\t' => {
                    if let Some(word) = word.take() {
                        words.push(word);
                    }
                }
                '*' => word.get_or_insert_default().push(None),
                '\\' => word.get_or_insert_default().push(letters.next().or(Some('\\'))),
                '\'' | '"' => {
                    let (quoted, rest) =
                        letters.as_str().split_once(letter).context("a quote is not closed")?;
                    word.get_or_insert_default().extend(quoted.chars().map(Some));
                    letters = rest.chars();
                }
                '|' | '&' | ';' | '<' | '>' | '\n' => {
                    bail!("a pattern is for one command, so {letter:?} can't match outside quotes")
                }
                _ => word.get_or_insert_default().push(Some(letter)),
            }
        }
        if let Some(word) = word {
            words.push(word);
        }
        Ok(Self(words))
    }
}
