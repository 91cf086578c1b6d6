//! The model that reviews an action in the edit mode `auto`. The gate decides what its word is worth.

use std::time::Duration;

use cxagent_protocol::{ErrorKind, ToolCall};
use cxagent_provider::{Message, Request, Stop};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::abort::TurnAbort;
use super::compaction::clip_text;
use super::context::AgentContext;
use super::request;
use super::request::Purpose;
use crate::session::{Conversation, Error, PrivateEntry};

const DEADLINE: Duration = Duration::from_secs(10);
/// They are never shortened, as the part left out could be the one that matters.
const MAX_ARGUMENTS: usize = 8000;
const MAX_REQUESTS: usize = 4;
const MAX_REQUEST: usize = 1500;
const MAX_SENTENCE: usize = 300;

#[derive(Debug, PartialEq)]
pub struct Opinion {
    pub decision: Decision,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Allow,
    Deny,
    Ask,
}

pub async fn review(
    agent: &AgentContext,
    call: &ToolCall,
    summary: &str,
    cancel: &CancellationToken,
) -> Result<Opinion, TurnAbort> {
    let failed = |message: &str| TurnAbort::failed(ErrorKind::Provider, message);
    let name = agent.config().classifier.as_deref();
    let name = name.ok_or_else(|| failed("the config no longer has the key classifier"))?;
    let arguments = json!(call.arguments);
    if arguments.to_string().len() > MAX_ARGUMENTS {
        return Err(failed("the action is too long to review"));
    }
    // After a redirect, only the summary names the new address.
    let summary = clipped(summary, MAX_SENTENCE);
    let action = json!({"tool": call.name, "arguments": arguments, "summary": summary});
    let task = latest_requests(&agent.root().session.state().conversation);
    let text = json!({"task": task, "folder": agent.session.cwd(), "action": action}).to_string();

    let instance = agent.snapshot.provider(Some(name)).map_err(Error::config)?;
    let model = cancel.run_until_cancelled(agent.core.providers.model(instance, &agent.env)).await;
    let request = Request {
        system: include_str!("prompts/classifier.md"),
        messages: &[Message::User { text, images: Vec::new() }.into()],
        deadline: Some(DEADLINE),
        ..Request::default()
    };
    let model = model.ok_or(TurnAbort::Stopped)??;
    let reply = request::complete(agent, &model, request, Purpose::Review, cancel).await?;
    Opinion::read(&reply.text)
        .filter(|_| reply.stop == Stop::Finished)
        .ok_or_else(|| failed("its reply was not a clear ALLOW, DENY or ASK"))
}

/// Earlier turns count too, since this one's request may be no more than "go on".
fn latest_requests(conversation: &Conversation) -> Vec<String> {
    let Conversation { messages, turn_prompts: request, .. } = conversation;
    let earlier = messages.iter().take(request.first().map_or(usize::MAX, |said| said.index));
    let earlier = earlier.filter_map(|message| match &**message {
        Message::User { text, .. } => Some(text),
        _ => None,
    });
    let all: Vec<_> = earlier.chain(request.iter().map(|said| &said.text)).collect();
    let latest = &all[all.len().saturating_sub(MAX_REQUESTS)..];
    latest.iter().map(|text| clipped(PrivateEntry::trusted_start(text), MAX_REQUEST)).collect()
}

impl Opinion {
    /// Only capitals count, so that "Allow me to explain" is no verdict.
    fn read(reply: &str) -> Option<Self> {
        let is_mark = |letter: char| !letter.is_alphanumeric();
        let reply = reply.trim_start_matches(is_mark);
        let (first, rest) = reply.split_at(reply.find(is_mark).unwrap_or(reply.len()));
        let wavers = || rest.split(is_mark).any(|word| ["DENY", "ASK"].contains(&word));
        let decision = match first {
            "ALLOW" if !wavers() => Decision::Allow,
            "DENY" => Decision::Deny,
            "ASK" => Decision::Ask,
            _ => return None,
        };
        let rest = rest.trim_start_matches(|letter: char| {
            letter.is_whitespace() || "*\":.,-–—".contains(letter)
        });
        let reason = rest.split_whitespace().collect::<Vec<_>>().join(" ");
        Some(Self { decision, reason: clipped(&reason, MAX_SENTENCE) })
    }

    /// The sentence, followed by the reason if there is one.
    pub fn with_reason(&self, sentence: &str) -> String {
        match self.reason.as_str() {
            "" => format!("{sentence}."),
            reason => format!("{sentence}: {}.", reason.trim_end_matches('.')),
        }
    }
}

fn clipped(text: &str, length: usize) -> String {
    let mut text = text.to_owned();
    clip_text(&mut text, length);
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_first_word_is_a_verdict() {
        for (reply, expected) in [
            ("ALLOW", Some((Decision::Allow, ""))),
            ("\n**ALLOW** — It runs\nthe tests.", Some((Decision::Allow, "It runs the tests."))),
            ("DENY: `rm` I can't ALLOW", Some((Decision::Deny, "`rm` I can't ALLOW"))),
            ("ASK.", Some((Decision::Ask, ""))),
            ("", None),
            ("Allow me to explain why not.", None),
            ("ALLOWED", None),
            ("I would ALLOW it.", None),
            ("ALLOW or DENY? Hard to say.", None),
        ] {
            let expected =
                expected.map(|(decision, reason)| Opinion { decision, reason: reason.into() });
            assert_eq!(Opinion::read(reply), expected, "{reply:?}");
        }
    }
}
