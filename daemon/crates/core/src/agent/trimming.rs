//! Makes room by dropping old tool output, which costs no request and loses nothing that the
//! model can't recall.

use std::collections::HashSet;
use std::sync::Arc;

use cxagent_protocol::{ContextReset, ResetReason};
use cxagent_provider::Message;

use super::abort::TurnAbort;
use super::turn::TurnLoop;
use crate::session::{PrivateEntry, tokens};

/// About what a result takes once its output is dropped.
const DROPPED_TOKENS: u64 = 30;
/// A result up to this size stays. It saves little, and may be the user's answer to a question.
const SMALL_TOKENS: u64 = 150;

impl TurnLoop {
    /// Drops the tool output before `cut` if that saves `needed_tokens`, and says whether it did.
    pub(super) fn drop_old_output(
        &mut self,
        cut: usize,
        needed_tokens: u64,
    ) -> Result<bool, TurnAbort> {
        if self.toolset.recall_tool.is_none() {
            return Ok(false);
        }
        let (call_ids, saved_tokens) = self.droppable_output(cut);
        if call_ids.is_empty() || saved_tokens < needed_tokens {
            return Ok(false);
        }
        self.shorten(PrivateEntry::OutputDropped { call_ids }, ResetReason::Trimmed, None)?;
        Ok(true)
    }

    /// Stores an entry that takes something out of the context. The prefix is built anew, since no
    /// cache fits any more, and from now on it has the tool that finds what is gone.
    pub(super) fn shorten(
        &mut self,
        entry: PrivateEntry,
        reason: ResetReason,
        summary: Option<String>,
    ) -> Result<(), TurnAbort> {
        Arc::make_mut(&mut self.toolset).reveal_recall();
        let prefix = self.build_prefix();
        let mut transaction = self.agent.transaction()?;
        transaction.append_private(entry)?;
        transaction.append_private(PrivateEntry::Prefix(prefix))?;
        transaction.emit(ContextReset { reason, summary })?;
        transaction.report_skills()?;
        self.report_context(&mut transaction, None)?;
        Ok(())
    }

    /// Gives the calls whose output can go, and the tokens that this saves. Skills stay in force,
    /// and so do the results that the model has yet to see.
    fn droppable_output(&self, cut: usize) -> (Vec<String>, u64) {
        let state = self.agent.session.state();
        let messages = &state.conversation.messages;
        let is_reply = |message: &Arc<Message>| matches!(**message, Message::Assistant { .. });
        let end = cut.min(messages.iter().rposition(is_reply).unwrap_or(0));
        let skills: HashSet<_> =
            state.skill_results().filter_map(|(_, result)| call_id_of(result)).collect();
        let mut call_ids = Vec::new();
        let mut saved_tokens = 0;
        for message in &messages[..end] {
            let size = tokens::of_message(message);
            if let Some(call_id) = call_id_of(message)
                && size > SMALL_TOKENS
                && !skills.contains(call_id)
            {
                call_ids.push(call_id.to_owned());
                saved_tokens += size - DROPPED_TOKENS;
            }
        }
        (call_ids, saved_tokens)
    }
}

fn call_id_of(message: &Message) -> Option<&str> {
    match message {
        Message::Tool { call_id, .. } => Some(call_id),
        Message::User { .. } | Message::Assistant { .. } => None,
    }
}
