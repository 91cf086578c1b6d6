//! A scripted stand-in for a model, for trying the interface and developing plugins.

use std::time::Duration;

use crate::message::{Message, Progress, RawCall, Reply, Request};

const LABEL: &str = "[mock model]";
const HELP: &str = include_str!("mock.md");
const WORD_TIME: Duration = Duration::from_millis(4);
/// The most characters of a prompt or a result that a reply repeats.
const MAX_ECHO: usize = 200;

pub async fn complete(request: &Request<'_>, progress: &(dyn Fn(Progress) + Send + Sync)) -> Reply {
    let prompt = match request.messages.last().map(AsRef::as_ref) {
        Some(Message::User { text, .. }) => text.as_str(),
        _ => "",
    };
    let may_act = !request.forbid_tools && !request.tools.is_empty();
    let orders = |verb| {
        let lines = prompt.lines().filter(move |_| may_act);
        lines.filter_map(move |line| line.trim().strip_prefix(verb))
    };
    let calls: Vec<_> = orders("call ").filter_map(call).collect();
    let text = match (results(request), &calls[..]) {
        (_, [_, ..]) => {
            let names: Vec<_> = calls.iter().map(|call| call.name.as_str()).collect();
            format!("{LABEL} Calling {}.", excerpt(&names.join(", ")))
        }
        (results, _) if !results.is_empty() => format!("{LABEL} {}", results.join("\n")),
        _ => format!("{LABEL} You said: {}\n\n{}", excerpt(prompt), HELP.trim_end()),
    };
    for word in text.split_inclusive(' ') {
        progress(Progress::Text(word.into()));
        tokio::time::sleep(WORD_TIME).await;
    }
    let seconds = orders("sleep ").find_map(|seconds| seconds.trim().parse().ok());
    if let Some(pause) = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        tokio::time::sleep(pause).await;
    }
    Reply { text, calls, ..Reply::default() }
}

/// Reads `NAME {ARGUMENTS}`. Prose such as "call me later" is no call.
fn call(order: &str) -> Option<RawCall> {
    let (name, arguments) = order.split_at(order.find('{')?);
    let name = name.trim();
    let is_one_word = name.split_whitespace().count() == 1;
    is_one_word.then(|| RawCall {
        id: String::new(),
        name: name.into(),
        arguments: arguments.into(),
    })
}

/// A sentence for each of the results that end the conversation.
fn results(request: &Request) -> Vec<String> {
    let mut results: Vec<_> = (request.messages.iter().rev())
        .map_while(|message| match &**message {
            Message::Tool { name, output, is_error, .. } => {
                let verb = if *is_error { "failed" } else { "returned" };
                Some(format!("{name} {verb}: {}", excerpt(output)))
            }
            _ => None,
        })
        .collect();
    results.reverse();
    results
}

fn excerpt(text: &str) -> String {
    match text.char_indices().nth(MAX_ECHO) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text.trim_end().into(),
    }
}
