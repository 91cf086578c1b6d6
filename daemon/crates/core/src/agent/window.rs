//! The arithmetic of the context window: when to compact, where to cut, and how to shorten.

use std::sync::Arc;

use cxagent_provider::Message;
use serde_json::Value;

use crate::session::{PrivateEntry, tokens};

/// The threshold for a model whose window is not known.
const DEFAULT_THRESHOLD_TOKENS: u64 = 40_000;
/// The most that a compaction keeps verbatim, however large the window is.
const MAX_KEPT_TOKENS: u64 = 20_000;
/// The most that is left free for a summary, however large the window is.
const MAX_SUMMARY_TOKENS: u64 = 20_000;
/// Ever shorter lengths for the texts of a request that doesn't fit.
const CLIP_BYTES: [usize; 4] = [8000, 2000, 600, 200];

/// The size in tokens at which a conversation is compacted.
pub fn threshold(window: Option<u64>, configured: Option<u64>) -> u64 {
    match (window, configured) {
        (Some(window), Some(configured)) if configured < window => configured,
        (Some(window), _) => window / 5 * 4,
        (None, Some(configured)) => configured,
        (None, None) => DEFAULT_THRESHOLD_TOKENS,
    }
}

/// The most tokens that a request for a summary may take, so that the summary fits too.
pub fn summary_request_limit(window: Option<u64>) -> u64 {
    match window {
        Some(window) => window - (window / 6).min(MAX_SUMMARY_TOKENS),
        None => u64::MAX,
    }
}

/// Whether a compaction brought the size under the threshold, or at least saved a tenth.
pub fn has_made_room(before: u64, after: u64, threshold: u64) -> bool {
    after < threshold.min(before) || after < before / 10 * 9
}

/// Returns the index of the first message that a compaction keeps verbatim, or `None` if no reply
/// would be left to summarise.
///
/// The kept part takes a quarter of `free_tokens`, or up to half for the newest exchange alone. An
/// unanswered prompt is always kept. Results that the model has yet to see may take three
/// quarters, since it would have to ask for them again.
pub fn find_cut(messages: &[Arc<Message>], free_tokens: u64) -> Option<usize> {
    // The provider may count far more tokens than are estimated here.
    let free_tokens = free_tokens.min(tokens::of_messages(messages));
    let has_unseen_results = matches!(**messages.last()?, Message::Tool { .. });
    let newest_limit = if has_unseen_results { free_tokens / 4 * 3 } else { free_tokens / 2 };
    let mut cut = messages.len();
    let mut kept_tokens = 0;
    for (index, message) in messages.iter().enumerate().rev() {
        kept_tokens += tokens::of_message(message);
        let is_last = index + 1 == messages.len();
        let limit = if is_last && matches!(**message, Message::User { .. }) {
            u64::MAX
        } else if cut == messages.len() {
            newest_limit
        } else {
            (free_tokens / 4).min(MAX_KEPT_TOKENS)
        };
        if kept_tokens > limit {
            break;
        }
        // A cut before a result would part it from its call.
        if !matches!(**message, Message::Tool { .. }) {
            cut = index;
        }
    }
    if messages[..cut].iter().any(|message| is_reply(message)) { Some(cut) } else { None }
}

/// Returns where the first piece of messages that don't fit `max_tokens` ends, or `None` if they
/// fit or can't be split. A piece has at least one reply, even if that makes it too large, and the
/// rest begins with a reply.
pub fn end_of_piece(messages: &[Arc<Message>], max_tokens: u64) -> Option<usize> {
    let first_reply = messages.iter().position(|message| is_reply(message))?;
    let mut size = 0;
    let mut end = None;
    for (index, message) in messages.iter().enumerate() {
        if index > first_reply && is_reply(message) {
            end = Some(index);
        }
        size += tokens::of_message(message);
        if size > max_tokens && end.is_some() {
            return end;
        }
    }
    None
}

/// Returns the messages followed by a note, shortened if they would take more than `max_tokens`.
/// Long texts are clipped first, and then the oldest exchanges are dropped.
pub fn fit_with_note(
    mut messages: Vec<Arc<Message>>,
    note: &str,
    max_tokens: u64,
) -> Vec<Arc<Message>> {
    let max_tokens = max_tokens.saturating_sub(tokens::of_text(note));
    for max_bytes in CLIP_BYTES {
        if tokens::of_messages(&messages) <= max_tokens {
            break;
        }
        for message in &mut messages {
            clip_message(Arc::make_mut(message), max_bytes);
        }
    }
    drop_oldest_exchanges(&mut messages, max_tokens);

    let note = PrivateEntry::framed(note);
    if let Some(Message::User { text, .. }) = messages.last_mut().map(Arc::make_mut) {
        text.push_str("\n\n");
        text.push_str(&note);
    } else {
        messages.push(Arc::new(Message::User { text: note, images: Vec::new() }));
    }
    messages
}

/// The first message stays, since it holds the first prompt or the last summary. What follows it
/// must be a reply.
fn drop_oldest_exchanges(messages: &mut Vec<Arc<Message>>, max_tokens: u64) {
    if messages.is_empty() {
        return;
    }
    let mut size = tokens::of_messages(messages);
    let mut end = 1;
    while let Some(message) = messages.get(end)
        && (size > max_tokens || !is_reply(message))
    {
        size -= tokens::of_message(message);
        end += 1;
    }
    messages.drain(1..end);
}

fn is_reply(message: &Message) -> bool {
    matches!(message, Message::Assistant { .. })
}

/// Clips each text of a message, and drops its images and reasoning.
fn clip_message(message: &mut Message, max_bytes: usize) {
    match message {
        Message::User { text, images } | Message::Tool { output: text, images, .. } => {
            images.clear();
            clip_text(text, max_bytes);
        }
        Message::Assistant { text, calls, reasoning } => {
            *reasoning = None;
            clip_text(text, max_bytes);
            for value in calls.iter_mut().flat_map(|call| call.arguments.values_mut()) {
                if let Value::String(text) = value {
                    clip_text(text, max_bytes);
                }
            }
        }
    }
}

/// Replaces the middle of a long text with a mark.
pub fn clip_text(text: &mut String, max_bytes: usize) {
    if text.len() > max_bytes {
        let start = text.floor_char_boundary(max_bytes / 2);
        let end = text.ceil_char_boundary(text.len() - max_bytes / 2);
        text.replace_range(start..end, " […] ");
    }
}
