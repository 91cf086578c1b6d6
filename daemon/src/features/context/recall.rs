//! The tool `recall`, which searches and reads the conversation in the agent's own log.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use cxagent_core::session::{Passage, SessionHandle, Source};
use cxagent_core::tool::{
    Arguments, CallContext, Kind, NOTE_BYTES, Parameter, Prepared, PreparedCall, Tool, ToolError,
    ToolFlags, ToolResult, Workspace, cap, optional, spec, until_cancelled,
};
use cxagent_permission::Access;
use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};

const NAME: &str = "recall";
const PARAMETERS: &[Parameter] = &[optional("query", Kind::Text), optional("seq", Kind::Count)];
const MAX_QUERY_CHARS: usize = 300;
const MAX_HITS: usize = 20;
/// A hit shows this many characters, of which a quarter come before the match.
const EXCERPT_CHARS: usize = 240;

static SPEC: LazyLock<ToolSpec> =
    LazyLock::new(|| spec(NAME, include_str!("prompts/recall.md"), PARAMETERS));

pub struct RecallTool {
    session: Arc<SessionHandle>,
}

impl RecallTool {
    pub fn new(session: Arc<SessionHandle>) -> Self {
        Self { session }
    }
}

impl Tool for RecallTool {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn flags(&self) -> ToolFlags {
        ToolFlags::CONCURRENT
    }

    fn prepare(&self, arguments: &Map<String, Value>, _: &Workspace) -> Prepared {
        let arguments = Arguments::check(NAME, PARAMETERS, arguments)?;
        let query = arguments.text("query").trim().to_owned();
        if query.chars().count() > MAX_QUERY_CHARS {
            return Err(
                format!("Give a few words, of at most {MAX_QUERY_CHARS} characters.").into()
            );
        }
        let seq = arguments.count("seq").map(|seq| seq as u64);
        Ok(Box::new(Recall { session: self.session.clone(), query, seq }))
    }
}

struct Recall {
    session: Arc<SessionHandle>,
    query: String,
    seq: Option<u64>,
}

#[async_trait]
impl PreparedCall for Recall {
    fn summary(&self) -> String {
        match self.seq {
            Some(seq) => format!("Recall entry {seq}"),
            None if self.query.is_empty() => "Recall the user's messages".into(),
            None => format!("Recall {:?}", self.query),
        }
    }

    /// The model has seen all of it before.
    fn access(&self) -> Access {
        Access::Free
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let workspace = workspace.clone();
        until_cancelled(call.cancel, move || {
            let text = match self.seq {
                Some(seq) => self.read(seq)?,
                None => self.search(workspace.output_cap.saturating_sub(NOTE_BYTES))?,
            };
            Ok(ToolResult::text(cap(text, &workspace, &call.id)))
        })
        .await
    }
}

impl Recall {
    fn read(&self, seq: u64) -> Result<String, ToolError> {
        let mut found = None;
        self.session.visit_history(|passage| {
            if passage.seq == seq {
                found = Some(format!("{}\n{}", heading(&passage), whole_text(&passage)));
            }
        })?;
        found.ok_or_else(|| {
            format!("This conversation has no entry {seq}. Find entries with `query`.").into()
        })
    }

    /// Entries that have the words as a phrase come first. Within each kind the oldest do, since
    /// the newest are still in the context.
    fn search(&self, max_bytes: usize) -> Result<String, ToolError> {
        let phrase = fold_case(&self.query);
        let mut with_phrase = Vec::new();
        let mut with_words = Vec::new();
        let mut total = 0;
        self.session.visit_history(|passage| {
            let is_searched = match &passage.source {
                Source::Prompt { .. } => true,
                // This tool's own results would only echo what they found.
                Source::Result(call) if call.name == NAME => false,
                _ => !phrase.is_empty(),
            };
            if !is_searched {
                return;
            }
            let text = whole_text(&passage);
            let folded = fold_case(&text);
            let (hits, place) = match (folded.find(&phrase), find_all_words(&folded, &phrase)) {
                (Some(place), _) => (&mut with_phrase, place),
                (None, Some(place)) => (&mut with_words, place),
                (None, None) => return,
            };
            total += 1;
            if hits.len() < MAX_HITS {
                let excerpt = excerpt(&text, folded[..place].chars().count());
                hits.push(format!("{} {excerpt}\n", heading(&passage)));
            }
        })?;
        if total == 0 {
            return Ok("No entry has all of those words. Try fewer.".into());
        }
        let mut text = String::new();
        let mut shown = 0;
        for hit in with_phrase.iter().chain(&with_words).take(MAX_HITS) {
            if text.len() + hit.len() > max_bytes {
                break;
            }
            text.push_str(hit);
            shown += 1;
        }
        let advice = if shown < total { " More words narrow the search." } else { "" };
        Ok(format!("{text}[{shown} of {total} entries. `seq` reads one whole.{advice}]"))
    }
}

fn heading(passage: &Passage) -> String {
    let source = match &passage.source {
        Source::Prompt { origin, .. } => format!("message from {origin}"),
        Source::Reply => "your reply".to_owned(),
        Source::Result(call) => format!("call of {}", call.name),
        Source::Check { .. } => "check".to_owned(),
    };
    format!("seq {}, {source}:", passage.seq)
}

fn whole_text(passage: &Passage) -> String {
    let text = &passage.text;
    match &passage.source {
        Source::Prompt { appendix, .. } => format!("{text}{appendix}"),
        Source::Reply => text.clone(),
        Source::Result(call) => format!("{}\n{text}", Value::from(call.arguments.clone())),
        Source::Check { command } => format!("{command}\n{text}"),
    }
}

/// Keeps the number of characters, so that a place in the result is also one in the text.
fn fold_case(text: &str) -> String {
    text.chars().map(|letter| letter.to_lowercase().next().unwrap_or(letter)).collect()
}

/// Gives the place of the longest word, if the text has all of them.
fn find_all_words(text: &str, words: &str) -> Option<usize> {
    if !words.split_whitespace().all(|word| text.contains(word)) {
        return None;
    }
    text.find(words.split_whitespace().max_by_key(|word| word.len())?)
}

/// Gives the text around the character at `place`, on one line.
fn excerpt(text: &str, place: usize) -> String {
    let start = place.saturating_sub(EXCERPT_CHARS / 4);
    let mut rest = text.chars().skip(start);
    let part: String = rest.by_ref().take(EXCERPT_CHARS).collect();
    let before = if start > 0 { "…" } else { "" };
    let after = if rest.next().is_some() { "…" } else { "" };
    format!("{before}{}{after}", part.trim().replace('\n', " ⏎ "))
}
