//! What was publicly known of hosted models when this version was built.
//!
//! `scripts/catalogue.py` writes the table, whose head describes it. It is read on first use.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use crate::cloud::is_in_domain;
use crate::pricing::{LongContext, Pricing};
use crate::thinking::{Efforts, Thinking};

const TABLE: &str = include_str!("models.tsv");
/// A name with one of these words can't hold a conversation.
const NOT_FOR_CHAT: [&str; 9] =
    ["audio", "dall-e", "embed", "image", "moderation", "realtime", "rerank", "tts", "whisper"];

static SECTIONS: LazyLock<Vec<Section>> = LazyLock::new(|| sections(TABLE));

/// The models of one service, the best for an agent first.
struct Section {
    domains: &'static str,
    entries: Vec<Entry>,
}

pub struct Entry {
    pub name: &'static str,
    plain_name: String,
    pub window: u64,
    pub max_output: u64,
    pub pricing: Option<Pricing>,
    pub thinking: Thinking,
    /// The figures are those of the model's maker, so they hold behind a gateway too.
    holds_anywhere: bool,
}

/// The models that the service at this host offers, the best for an agent first.
pub fn models_at(host: &str) -> &'static [Entry] {
    let has_host = |domain: &str| {
        if domain.ends_with('.') { host.starts_with(domain) } else { is_in_domain(host, domain) }
    };
    let serves = |section: &&Section| section.domains.split(' ').any(has_host);
    match SECTIONS.iter().find(serves) {
        Some(section) => &section.entries,
        None => &[],
    }
}

/// The entry whose window and prices hold for a model at this host: the host's, or else the maker's.
pub fn figures(host: &str, model: &str) -> Option<&'static Entry> {
    let of_makers = || all_entries().filter(|entry| entry.holds_anywhere);
    find(models_at(host).iter(), model).or_else(|| find(of_makers(), model))
}

/// An entry of this model at any service. It tells how the model reasons, but not what it costs.
pub fn namesake(model: &str) -> Option<&'static Entry> {
    find(all_entries(), model)
}

/// Sorts a server's models by how well they suit an agent. Unknown ones keep their order.
pub fn sort_best_first<Item>(models: &mut [Item], host: &str, name_of: impl Fn(&Item) -> &str) {
    let ranked = models_at(host);
    models.sort_by_cached_key(|item| {
        let name = name_of(item).to_lowercase();
        let rank = find(ranked.iter(), &name)
            .and_then(|found| ranked.iter().position(|entry| entry.name == found.name));
        // Of the names for one model, that without a date or a variant is the shortest.
        let rank = rank.map_or((usize::MAX, 0), |rank| (rank, name.len()));
        (NOT_FOR_CHAT.iter().any(|word| name.contains(word)), rank)
    });
}

/// A model's name without what a gateway or a cloud adds, and with dashes for dots.
/// `us.anthropic.claude-opus-4-6-v1:0` and `anthropic/claude-opus-4.6:nitro` both give `claude-opus-4-6`.
pub fn plain_name(model: &str) -> String {
    let model = model.to_lowercase();
    let mut name = model.rsplit('/').next().unwrap_or_default();
    name = name.split([':', '@']).next().unwrap_or_default();
    while let Some((prefix, rest)) = name.split_once('.')
        && prefix.chars().all(|letter| letter.is_ascii_alphabetic())
    {
        name = rest.strip_suffix("-v1").unwrap_or(rest);
    }
    // Vertex ends the names of other makers' models with this.
    name.trim_end_matches("-maas").replace('.', "-")
}

fn all_entries() -> impl Iterator<Item = &'static Entry> + Clone {
    SECTIONS.iter().flat_map(|section| &section.entries)
}

/// Looks for the exact name, then for the plain one, and then for that without its date.
fn find(
    entries: impl Iterator<Item = &'static Entry> + Clone,
    model: &str,
) -> Option<&'static Entry> {
    if let Some(exact) = entries.clone().find(|entry| entry.name == model) {
        return Some(exact);
    }
    // A variant such as `:free` has prices of its own, which hold for no other name.
    let usual = entries.filter(|entry| !entry.name.ends_with(":free"));
    let plain = plain_name(model);
    let named = |name: &str| usual.clone().find(|entry| entry.plain_name == name);
    named(&plain).or_else(|| named(without_date(&plain)))
}

/// Takes `-20251001` or `-2025-10-01` off the end of a name.
fn without_date(name: &str) -> &str {
    let Some((start, rest)) = name.rsplit_once("-20") else { return name };
    let digits = rest.replace('-', "");
    let is_date = digits.len() == 6 && digits.bytes().all(|byte| byte.is_ascii_digit());
    if is_date { start } else { name }
}

fn sections(table: &'static str) -> Vec<Section> {
    let section = |text: &'static str| {
        let mut lines = text.lines();
        let domains = lines.next().unwrap_or_default();
        Section { domains, entries: lines.filter_map(entry).collect() }
    };
    table.split("\n@ ").skip(1).map(section).collect()
}

/// A test makes sure that every row of the table is read.
fn entry(row: &'static str) -> Option<Entry> {
    let cells: Vec<_> = row.split('\t').collect();
    let [name, window, max_output, usual, long, reasoning, scope] = cells[..] else { return None };
    Some(Entry {
        name,
        plain_name: plain_name(name),
        window: window.parse().ok()?,
        max_output: max_output.parse().ok()?,
        pricing: prices(usual).map(|usual| Pricing { long_context: long_context(long), ..usual }),
        thinking: thinking(reasoning),
        holds_anywhere: scope == "any",
    })
}

fn prices(cell: &str) -> Option<Pricing> {
    let mut numbers = cell.split(',').map(|number| number.parse::<f64>().ok());
    let mut next = || numbers.next().flatten();
    Some(Pricing {
        input: next()?,
        output: next()?,
        cached_input: next(),
        cache_write: next(),
        ..Pricing::default()
    })
}

fn long_context(cell: &str) -> Option<LongContext> {
    let (above_tokens, rest) = cell.split_once(',')?;
    Some(LongContext::new(above_tokens.parse().ok()?, prices(rest)?))
}

fn thinking(cell: &str) -> Thinking {
    let has = |word: &str| cell.split(',').any(|written| written == word);
    Thinking {
        efforts: Efforts::named(cell.split(',')),
        can_stop: has("none"),
        takes_on: has("on"),
        takes_budget: has("budget"),
        has_chat_switch: has("switch"),
        ..Thinking::NEVER
    }
}
