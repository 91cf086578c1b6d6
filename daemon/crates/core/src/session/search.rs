//! Finds the sessions whose messages have some words. It reads the logs and keeps no index, so
//! nothing of a deleted session stays behind.

use std::collections::HashMap;

use cxagent_protocol::{Match, code};
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::Value;

use super::error::{Error, Result};
use crate::store::{Key, Store};

const MAX_QUERY_BYTES: usize = 500;
const MAX_WORDS: usize = 20;
const SNIPPET_BYTES_BEFORE: usize = 40;
const SNIPPET_BYTES_AFTER: usize = 120;

pub struct Query(Vec<Word>);

struct Word {
    in_text: Regex,
    /// This finds the word as JSON spells it, so that most events need not be parsed.
    in_json: Regex,
}

#[derive(Deserialize)]
struct Message {
    seq: u64,
    text: String,
}

impl Query {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_QUERY_BYTES || text.split_whitespace().count() > MAX_WORDS {
            let message =
                format!("a query has at most {MAX_WORDS} words and {MAX_QUERY_BYTES} bytes");
            return Err(Error::new(code::OVER_LIMIT, message));
        }
        let mut words = Vec::new();
        for word in text.split_whitespace() {
            let quoted = Value::from(word).to_string();
            words.push(Word {
                in_text: in_any_case(word)?,
                in_json: in_any_case(&quoted[1..quoted.len() - 1])?,
            });
        }
        if words.is_empty() {
            return Err(Error::invalid("the query is empty; give at least one word"));
        }
        Ok(Self(words))
    }

    /// The newest message that has all the words, of each session that has one. This blocks.
    pub fn search(&self, store: &Store) -> Result<HashMap<Key, Match>> {
        let mut matches = HashMap::new();
        store.scan_events(|key, json| {
            if is_message(json)
                && !matches.contains_key(&key)
                && let Some(found) = self.find_in(json)
            {
                matches.insert(key, found);
            }
        })?;
        Ok(matches)
    }

    fn find_in(&self, json: &str) -> Option<Match> {
        if !self.0.iter().all(|word| word.in_json.is_match(json)) {
            return None;
        }
        // A damaged event is reported when its session is loaded, and must not spoil a search.
        let Message { seq, text } = serde_json::from_str(json).ok()?;
        let (first, others) = self.0.split_first()?;
        let found = first.in_text.find(&text)?;
        if !others.iter().all(|word| word.in_text.is_match(&text)) {
            return None;
        }
        Some(Match { seq, snippet: snippet(&text, found) })
    }
}

fn in_any_case(word: &str) -> Result<Regex> {
    RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build().map_err(Error::invalid)
}

/// An event's JSON starts with its `seq`, its time and its type, none of which holds a comma.
fn is_message(json: &str) -> bool {
    let third_field = json.split(',').nth(2);
    matches!(third_field, Some(r#""type":"user.message""# | r#""type":"assistant.message""#))
}

fn snippet(text: &str, found: regex::Match) -> String {
    let start = text.floor_char_boundary(found.start().saturating_sub(SNIPPET_BYTES_BEFORE));
    let end = text.floor_char_boundary(found.end() + SNIPPET_BYTES_AFTER);
    let words: Vec<_> = text[start..end].split_whitespace().collect();
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", ellipsis(start > 0), words.join(" "), ellipsis(end < text.len()))
}
