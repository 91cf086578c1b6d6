//! Ranked search of the manual's sections.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use cxagent_protocol::{Correction, DocsHit, DocsHits};

use super::PAGES;

const MAX_HITS: usize = 8;
const MAX_NEAR_HITS: usize = 3;
const MAX_WORDS: usize = 20;
const MAX_QUERY: usize = 500;
/// A shorter word is a slip away from too many others.
const MIN_CORRECTED: usize = 5;
const MAX_CORRECTIONS: usize = 3;
const MAX_SNIPPET: usize = 300;

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let sections = PAGES.iter().flat_map(|page| page.sections.iter().map(move |it| (page, it)));
    let entries = sections.map(|(page, section)| {
        let text = &page.text[section.span.clone()];
        Entry {
            address: page.address(section),
            title: format!("{} {}", page.name, section.heading.to_lowercase()),
            lowered: text.to_lowercase(),
            text,
        }
    });
    entries.collect()
});

/// Names such as `shell.timeoutSeconds` are there whole and in parts.
static VOCABULARY: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
    let words = ENTRIES.iter().flat_map(|entry| entry.lowered.split_whitespace().map(bare));
    let words = words.flat_map(|word| word.split(|it: char| !it.is_alphanumeric()).chain([word]));
    words.filter(|word| word.len() >= MIN_CORRECTED - 1).collect()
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

pub fn search(query: &str) -> Result<DocsHits, String> {
    rank(query, Needs::AllWords)
}

fn rank(query: &str, needs: Needs) -> Result<DocsHits, String> {
    if query.len() > MAX_QUERY || query.split_whitespace().count() > MAX_WORDS {
        return Err(format!("A search has at most {MAX_WORDS} words and {MAX_QUERY} bytes."));
    }
    // Models sometimes write the address as they would a URL.
    let query = query.to_lowercase().replace("%20", " ");
    let words = query.split(|it: char| it.is_whitespace() || it == '+').map(bare);
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    if words.is_empty() {
        return Err("Give a word to search for.".into());
    }
    let terms: Vec<_> = words.iter().map(|word| Term::new(word)).collect();
    let corrections = words.iter().zip(&terms).filter(|(word, term)| term.spellings != [**word]);
    let corrections = corrections.map(|(word, term)| {
        let to = term.spellings.iter().map(|it| it.to_string()).collect();
        Correction { word: word.to_string(), to }
    });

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
    Ok(DocsHits { hits: hits.collect(), corrections: corrections.collect() })
}

/// A search as people and models read it.
pub fn report(query: &str) -> Result<String, String> {
    let DocsHits { mut hits, corrections, .. } = search(query)?;
    let corrections = corrections.iter().map(|Correction { word, to, .. }| {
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

/// Without the punctuation around it. The dashes of a flag stay.
fn bare(word: &str) -> &str {
    word.trim_matches(|it: char| !it.is_alphanumeric() && it != '-')
}

fn first_cell(line: &str) -> Option<&str> {
    line.strip_prefix("| ")?.split(" | ").next()
}

impl<'a> Term<'a> {
    fn new(word: &'a str) -> Self {
        let mut term = Self { spellings: vec![word], weight: 0.0 };
        let sections = |term: &Self| ENTRIES.iter().filter(|it| term.is_in(&it.lowered)).count();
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

/// The words of the manual that are the fewest edits away, if that is few enough.
fn nearest(word: &str) -> Option<Vec<&'static str>> {
    let length = Some(word.chars().count()).filter(|length| *length >= MIN_CORRECTED)?;
    let most = if length < 7 { 1 } else { 2 };
    let similar = VOCABULARY.iter().filter(|known| known.len().abs_diff(word.len()) <= most);
    let measured: Vec<_> =
        similar.map(|known| (strsim::osa_distance(word, known), *known)).collect();
    let least = measured.iter().map(|(edits, _)| *edits).min().filter(|edits| *edits <= most)?;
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
            let matches = term.spellings.iter().flat_map(|it| self.lowered.matches(it));
            let count = matches.count() as f64;
            term.weight * (count / (count + damping) + f64::from(term.is_in(&self.title)))
        };
        terms.iter().map(of_term).sum::<f64>() + self.best_line(terms).1
    }

    /// The index and weight of the first line below the heading that has the most of the query.
    fn best_line(&self, terms: &[Term]) -> (usize, f64) {
        let sum = |text| terms.iter().filter(|it| it.is_in(text)).map(|it| it.weight).sum::<f64>();
        // A table's first cell is to its row what a heading is to a section.
        let weight = |line| sum(line) + first_cell(line).map_or(0.0, sum);
        let lines = self.lowered.lines().enumerate().skip(1).filter(|(_, line)| !line.is_empty());
        let weighed = lines.map(|(index, line)| (index, weight(line)));
        weighed.min_by(|left: &(_, f64), right| right.1.total_cmp(&left.1)).unwrap_or_default()
    }

    fn snippet(&self, terms: &[Term]) -> String {
        let line = self.text.lines().nth(self.best_line(terms).0).unwrap_or_default().trim();
        let cut = if line.chars().count() > MAX_SNIPPET { "…" } else { "" };
        format!("{line:.MAX_SNIPPET$}{cut}")
    }
}
