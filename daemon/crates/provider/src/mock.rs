//! A scripted stand-in for a model, for trying the interface and developing plugins.

use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::error::ProviderError;
use crate::message::{Message, OnProgress, Progress, RawCall, Reply, Request};
use crate::responder::Responder;

const LABEL: &str = "[mock model]";
const HELP: &str = include_str!("mock.md");
const DELAY_PER_WORD: Duration = Duration::from_millis(4);
/// The most characters of a prompt or a result that a reply repeats.
const MAX_ECHO_CHARS: usize = 200;

/// Follows the lines `call NAME {ARGUMENTS}` and `sleep SECONDS` of a prompt, and echoes the rest.
pub struct Mock;

impl Responder for Mock {
    fn respond<'a>(
        &'a self,
        request: &'a Request<'_>,
        on_progress: OnProgress<'a>,
    ) -> BoxFuture<'a, Result<Reply, ProviderError>> {
        Box::pin(async move { Ok(reply_to(request, on_progress).await) })
    }
}

async fn reply_to(request: &Request<'_>, on_progress: OnProgress<'_>) -> Reply {
    let prompt = match request.messages.last().map(AsRef::as_ref) {
        Some(Message::User { text, .. }) => without_notes(text),
        _ => String::new(),
    };
    let may_act = !request.forbid_tools && !request.tools.is_empty();
    let script = if may_act { prompt.as_str() } else { "" };
    let calls: Vec<_> = script.lines().filter_map(parse_call).collect();
    let results = describe_results(request);
    let text = if !calls.is_empty() {
        let names: Vec<_> = calls.iter().map(|call| call.name.as_str()).collect();
        format!("{LABEL} Calling {}.", excerpt(&names.join(", ")))
    } else if !results.is_empty() {
        format!("{LABEL} {}", results.join("\n"))
    } else {
        format!("{LABEL} You said: {}\n\n{}", excerpt(&prompt), HELP.trim_end())
    };
    for word in text.split_inclusive(' ') {
        on_progress(Progress::Text(word.into()));
        tokio::time::sleep(DELAY_PER_WORD).await;
    }
    if let Some(pause) = script.lines().find_map(parse_sleep) {
        tokio::time::sleep(pause).await;
    }
    Reply { text, calls, ..Reply::default() }
}

/// The daemon's notes share a message with the prompt, but the user didn't write them.
fn without_notes(message: &str) -> String {
    let mut prompt = String::new();
    let mut rest = message;
    while let Some((before, note)) = rest.split_once("<note>\n")
        && let Some((_, after)) = note.split_once("\n</note>")
    {
        prompt.push_str(before);
        rest = after;
    }
    prompt.push_str(rest);
    prompt.trim().into()
}

/// Reads `call NAME {ARGUMENTS}`. Prose such as "call me later" is no call.
fn parse_call(line: &str) -> Option<RawCall> {
    let rest = line.trim().strip_prefix("call ")?;
    let (name, arguments) = rest.split_at(rest.find('{')?);
    if name.split_whitespace().count() != 1 {
        return None;
    }
    Some(RawCall { id: String::new(), name: name.trim().into(), arguments: arguments.into() })
}

fn parse_sleep(line: &str) -> Option<Duration> {
    let seconds = line.trim().strip_prefix("sleep ")?.trim().parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok()
}

/// Returns a sentence for each of the results that end the conversation.
fn describe_results(request: &Request) -> Vec<String> {
    let mut sentences = Vec::new();
    for message in request.messages.iter().rev() {
        let Message::Tool { name, output, is_error, .. } = &**message else { break };
        let verb = if *is_error { "failed" } else { "returned" };
        sentences.push(format!("{name} {verb}: {}", excerpt(output)));
    }
    sentences.reverse();
    sentences
}

fn excerpt(text: &str) -> String {
    match text.char_indices().nth(MAX_ECHO_CHARS) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text.trim_end().into(),
    }
}
