//! Ranked search of the manual's sections.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use cxagent_protocol::{Correction, DocsHit, DocsHits};

use super::page::PAGES;

const MAX_HITS: usize = 8;
const MAX_NEAR_HITS: usize = 3;
const MAX_WORDS: usize = 20;
const MAX_QUERY_BYTES: usize = 500;
/// A shorter word is not corrected, since it is one typo away from too many others.
const MIN_CORRECTED_CHARS: usize = 5;
const MAX_CORRECTIONS: usize = 3;
const MAX_SNIPPET_CHARS: usize = 300;

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut entries = Vec::new();
    for page in PAGES.iter() {
        for section in &page.sections {
            let text = &page.text[section.span.clone()];
            entries.push(Entry {
                address: page.address(section),
                title: format!("{} {}", page.name, section.heading.to_lowercase()),
                lowered: text.to_lowercase(),
                text,
            });
        }
    }
    entries
});

/// The manual's words. Names such as `shell.timeoutSeconds` are in it whole and in parts.
static VOCABULARY: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
    let mut words = BTreeSet::new();
    for entry in ENTRIES.iter() {
        for word in entry.lowered.split_whitespace().map(bare) {
            words.insert(word);
            words.extend(word.split(|letter: char| !letter.is_alphanumeric()));
        }
    }
    words.retain(|word| word.len() >= MIN_CORRECTED_CHARS - 1);
    words
});

/// A section without its subsections.
struct Entry {
    address: String,
    /// The page's name and the heading, in lower case.
    title: String,
    text: &'static str,
    lowered: String,
}

/// A word of the query.
struct Term<'a> {
    /// The word, or its corrections.
    spellings: Vec<&'a str>,
    /// A word that few sections have says more.
    weight: f64,
}

#[derive(Clone, Copy)]
enum Needs {
    AllWords,
    AnyWord,
}

pub fn search(query: &str) -> Result<DocsHits> {
    rank(query, Needs::AllWords)
}

fn rank(query: &str, needs: Needs) -> Result<DocsHits> {
    if query.len() > MAX_QUERY_BYTES || query.split_whitespace().count() > MAX_WORDS {
        bail!("A search has at most {MAX_WORDS} words and {MAX_QUERY_BYTES} bytes.");
    }
    // Models sometimes write the address as they would a URL.
    let query = query.to_lowercase().replace("%20", " ");
    let words = query.split(|letter: char| letter.is_whitespace() || letter == '+').map(bare);
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    if words.is_empty() {
        bail!("Give a word to search for.");
    }
    let terms: Vec<_> = words.iter().map(|word| Term::new(word)).collect();
    let mut corrections = Vec::new();
    for (word, term) in words.iter().zip(&terms) {
        if term.spellings != [*word] {
            let to = term.spellings.iter().map(ToString::to_string).collect();
            corrections.push(Correction { word: word.to_string(), to });
        }
    }

    let found = ENTRIES.iter().filter(|entry| match needs {
        Needs::AllWords => terms.iter().all(|term| entry.has(term)),
        Needs::AnyWord => terms.iter().any(|term| entry.has(term)),
    });
    let mut ranked: Vec<_> = found.map(|entry| (entry.score(&terms), entry)).collect();
    ranked.sort_by(|left, right| right.0.total_cmp(&left.0));
    let hits = ranked.iter().take(MAX_HITS).map(|(_, entry)| DocsHit {
        address: entry.address.clone(),
        snippet: entry.snippet(&terms),
    });
    Ok(DocsHits { hits: hits.collect(), corrections })
}

/// Searches, and gives the result as text for people and models.
pub fn report(query: &str) -> Result<String> {
    let DocsHits { mut hits, corrections } = search(query)?;
    let corrections = corrections.iter().map(|Correction { word, to }| {
        format!("\"{word}\" is not in the manual, so the search used \"{}\".", to.join("\" or \""))
    });
    let mut parts: Vec<_> = corrections.collect();
    // Small models search with whole questions, and seldom try again.
    if hits.is_empty() {
        hits = rank(query, Needs::AnyWord)?.hits;
        hits.truncate(MAX_NEAR_HITS);
        let advice = if hits.is_empty() { "Try others." } else { "These have some:" };
        parts.push(format!("No section has all of these words. {advice}"));
    }
    parts.extend(hits.iter().map(|hit| format!("{}\n  {}", hit.address, hit.snippet)));
    Ok(parts.join("\n\n"))
}

/// Trims the punctuation around a word. The dashes of a flag stay.
fn bare(word: &str) -> &str {
    word.trim_matches(|letter: char| !letter.is_alphanumeric() && letter != '-')
}

fn first_cell(line: &str) -> Option<&str> {
    line.strip_prefix("| ")?.split(" | ").next()
}

impl<'a> Term<'a> {
    fn new(word: &'a str) -> Self {
        let mut term = Self { spellings: vec![word], weight: 0.0 };
        let sections =
            |term: &Self| ENTRIES.iter().filter(|entry| term.is_in(&entry.lowered)).count();
        let mut count = sections(&term);
        if count == 0
            && let Some(nearest) = nearest(word)
        {
            term.spellings = nearest;
            count = sections(&term);
        }
        Self { weight: (ENTRIES.len() as f64 / count.max(1) as f64).ln_1p(), ..term }
    }

    fn is_in(&self, lowered: &str) -> bool {
        self.spellings.iter().any(|spelling| lowered.contains(spelling))
    }
}

/// Finds the words of the manual that are the fewest edits away, if that is few enough.
fn nearest(word: &str) -> Option<Vec<&'static str>> {
    let length = word.chars().count();
    if length < MIN_CORRECTED_CHARS {
        return None;
    }
    let most = if length < 7 { 1 } else { 2 };
    let similar = VOCABULARY.iter().filter(|known| known.len().abs_diff(word.len()) <= most);
    let measured: Vec<_> =
        similar.map(|known| (strsim::osa_distance(word, known), *known)).collect();
    let least = measured.iter().map(|(edits, _)| *edits).min()?;
    if least > most {
        return None;
    }
    let best = measured.into_iter().filter(|(edits, _)| *edits == least);
    Some(best.map(|(_, known)| known).take(MAX_CORRECTIONS).collect())
}

impl Entry {
    fn has(&self, term: &Term) -> bool {
        term.is_in(&self.lowered) || term.is_in(&self.title)
    }

    /// BM25, plus a bonus for words in the title and for words that share a line.
    fn score(&self, terms: &[Term]) -> f64 {
        let damping = 0.6 + self.lowered.len() as f64 / 2000.0;
        let of_term = |term: &Term| {
            let matches = term.spellings.iter().flat_map(|spelling| self.lowered.matches(spelling));
            let count = matches.count() as f64;
            term.weight * (count / (count + damping) + f64::from(term.is_in(&self.title)))
        };
        terms.iter().map(of_term).sum::<f64>() + self.best_line(terms).1
    }

    /// Finds the line below the heading that has the most of the query, and gives its index and
    /// weight.
    fn best_line(&self, terms: &[Term]) -> (usize, f64) {
        let sum = |text| {
            terms.iter().filter(|term| term.is_in(text)).map(|term| term.weight).sum::<f64>()
        };
        // A table's first cell is to its row what a heading is to a section.
        let weight = |line| sum(line) + first_cell(line).map_or(0.0, sum);
        let lines = self.lowered.lines().enumerate().skip(1).filter(|(_, line)| !line.is_empty());
        let weighed = lines.map(|(index, line)| (index, weight(line)));
        weighed.min_by(|left: &(_, f64), right| right.1.total_cmp(&left.1)).unwrap_or_default()
    }

    fn snippet(&self, terms: &[Term]) -> String {
        let line = self.text.lines().nth(self.best_line(terms).0).unwrap_or_default().trim();
        let cut = if line.chars().count() > MAX_SNIPPET_CHARS { "…" } else { "" };
        format!("{line:.MAX_SNIPPET_CHARS$}{cut}")
    }
}
