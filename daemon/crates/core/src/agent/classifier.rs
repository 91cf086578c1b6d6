//! The model that reviews an action in the edit mode `auto`. The gate decides what its opinion counts for.

use std::time::Duration;

use cxagent_protocol::{ErrorKind, ToolCall};
use cxagent_provider::{Message, Request, Stop};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::abort::TurnAbort;
use super::completion::{Purpose, complete};
use super::context::AgentContext;
use super::window::clip_text;
use crate::session::{Conversation, Error, PrivateEntry};

const DEADLINE: Duration = Duration::from_secs(10);
/// Arguments are never shortened, as the part left out could be the one that matters.
const MAX_ARGUMENT_BYTES: usize = 8000;
const MAX_PROMPTS: usize = 4;
const MAX_PROMPT_BYTES: usize = 1500;
const MAX_SENTENCE_BYTES: usize = 300;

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

/// Asks the classifier whether a call is routine for what the user has asked.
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
    if arguments.to_string().len() > MAX_ARGUMENT_BYTES {
        return Err(failed("the action is too long to review"));
    }
    // After a redirect, only the summary names the new address.
    let summary = clipped(summary, MAX_SENTENCE_BYTES);
    let action = json!({"tool": call.name, "arguments": arguments, "summary": summary});
    let task = latest_prompts(&agent.root().session.state().conversation);
    let text = json!({"task": task, "folder": agent.session.cwd(), "action": action}).to_string();

    let provider = agent.snapshot.provider(Some(name)).map_err(Error::config)?;
    let env = agent.env_for(&provider);
    let preparing = agent.core.providers.model(provider, &env);
    let Some(model) = cancel.run_until_cancelled(preparing).await else {
        return Err(TurnAbort::Stopped);
    };
    let model = model?;
    let request = Request {
        system: include_str!("prompts/classifier.md"),
        messages: &[Message::User { text, images: Vec::new() }.into()],
        deadline: Some(DEADLINE),
        ..Request::default()
    };
    let reply = complete(agent, &model, request, Purpose::Review, cancel).await?;
    match Opinion::parse(&reply.text) {
        Some(opinion) if reply.stop == Stop::Finished => Ok(opinion),
        _ => Err(failed("its reply was not a clear ALLOW, DENY or ASK")),
    }
}

/// The user's last prompts. Earlier turns count too, since this one may be no more than "go on".
fn latest_prompts(conversation: &Conversation) -> Vec<String> {
    let Conversation { messages, turn_prompts, .. } = conversation;
    let turn_start = turn_prompts.first().map_or(messages.len(), |prompt| prompt.index);
    let mut prompts = Vec::new();
    for message in messages.iter().take(turn_start) {
        if let Message::User { text, .. } = &**message {
            prompts.push(text);
        }
    }
    for prompt in turn_prompts {
        prompts.push(&prompt.text);
    }
    let latest = &prompts[prompts.len().saturating_sub(MAX_PROMPTS)..];
    latest.iter().map(|text| clipped(PrivateEntry::trusted_start(text), MAX_PROMPT_BYTES)).collect()
}

impl Opinion {
    /// Only capitals count, so that "Allow me to explain" is no verdict.
    fn parse(reply: &str) -> Option<Self> {
        let is_separator = |character: char| !character.is_alphanumeric();
        let reply = reply.trim_start_matches(is_separator);
        let (first, rest) = reply.split_at(reply.find(is_separator).unwrap_or(reply.len()));
        let names_another = rest.split(is_separator).any(|word| ["DENY", "ASK"].contains(&word));
        let decision = match first {
            "ALLOW" if !names_another => Decision::Allow,
            "DENY" => Decision::Deny,
            "ASK" => Decision::Ask,
            _ => return None,
        };
        let rest = rest.trim_start_matches(|character: char| {
            character.is_whitespace() || "*\":.,-–—".contains(character)
        });
        let reason = rest.split_whitespace().collect::<Vec<_>>().join(" ");
        Some(Self { decision, reason: clipped(&reason, MAX_SENTENCE_BYTES) })
    }

    /// Returns the sentence, followed by the reason if there is one.
    pub fn with_reason(&self, sentence: &str) -> String {
        match self.reason.as_str() {
            "" => format!("{sentence}."),
            reason => format!("{sentence}: {}.", reason.trim_end_matches('.')),
        }
    }
}

fn clipped(text: &str, max_bytes: usize) -> String {
    let mut text = text.to_owned();
    clip_text(&mut text, max_bytes);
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
            assert_eq!(Opinion::parse(reply), expected, "{reply:?}");
        }
    }
}
