//! The pattern of a `run_shell` rule, which matches one command word by word.

use std::str::FromStr;

use anyhow::{Context, bail};

/// Words, quoted as in a shell. A `*` alone stands for any words, and inside a word for any letters.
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

    /// The text of a pattern that matches these words and no others.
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
                ' ' | '\t' => words.extend(word.take()),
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
        words.extend(word);
        Ok(Self(words))
    }
}
