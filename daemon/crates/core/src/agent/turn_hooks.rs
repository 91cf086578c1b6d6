//! Fires the hooks of a turn's own course, and acts on what they say.

use std::path::PathBuf;

use cxagent_protocol::{ErrorKind, Hook, Level};

use super::abort::TurnAbort;
use super::aftermath::{Originals, Reworked};
use super::context::AgentContext;
use super::hooks::{HookAnswer, HookEvent};
use super::turn::TurnLoop;
use crate::config::HookName;
use crate::session::{PendingMessage, PrivateEntry, Result, TurnKind, TurnOutcome};

/// Hooks can send the model back to work this often in a turn.
const MAX_SEND_BACKS: u32 = 8;
const MESSAGE_WITHHELD: &str = "The user sent a message, and a hook withheld it. Go on without it.";
const UNSCREENED: &str =
    "The message is withheld from the model, as the hooks could not screen it. Send it again.";

impl AgentContext {
    /// A turn that can't start runs no hooks, but the next turn would send its texts to the model.
    /// The prompt of a turn that is not new was screened by the last daemon.
    pub(super) fn withhold_unscreened_prompts(&self, is_new: bool) -> Result<()> {
        let mut hooks = self.config().hooks.iter();
        let screens = hooks.any(|hook| hook.event == HookName::UserPromptSubmit && hook.is_guard());
        if !screens || self.parent.is_some() || self.request.message().is_none() {
            return Ok(());
        }
        let mut transaction = self.transaction()?;
        transaction.seal();
        if is_new {
            transaction.append_private(PrivateEntry::PromptRefused)?;
        } else if transaction.turns.running.as_ref().is_none_or(|turn| turn.unsent.is_empty()) {
            return Ok(());
        } else {
            transaction.close_step()?;
        }
        while transaction.deliver_next()?.is_some() {
            transaction.append_private(PrivateEntry::PromptRefused)?;
        }
        transaction.notice(Level::Warning, UNSCREENED)?;
        Ok(())
    }
}

impl TurnLoop {
    /// Runs the hooks that come before the first request.
    pub(super) async fn run_start_hooks(&self) -> Result<(), TurnAbort> {
        if self.toolset.hook_handlers.is_empty() {
            return Ok(());
        }
        if let Some(source) = self.start_source() {
            self.add_context(self.fire(HookEvent::SessionStart { source }).await?)?;
        }
        // A sub-agent's turn is a part of its parent's.
        if self.agent.parent.is_some() {
            return self.heed_halt();
        }
        let message = self.agent.request.message();
        if let Some(message) = message
            && let Some(refusal) = self.screen(message).await?
        {
            return Err(TurnAbort::failed(ErrorKind::Hook, refusal));
        }
        let event = HookEvent::TurnStart {
            prompt: message.map(|message| message.text.clone()),
            origin: message.map(|message| message.origin.clone()),
        };
        self.add_context(self.fire(event).await?)?;
        self.heed_halt()
    }

    /// Says in which way this turn starts its session, if it does.
    fn start_source(&self) -> Option<&'static str> {
        let agent = &self.agent;
        let last_turn = (agent.overrides(), agent.env.clone());
        let was_started = agent.session.hook_memory().lock().last_turn.replace(last_turn).is_some();
        let state = agent.session.state();
        let is_first = state.conversation.first_turn.as_deref() == agent.turn_id();
        if is_first && state.turns.past.is_empty() {
            Some("startup")
        } else if is_first {
            Some("clear")
        } else if !was_started || agent.parent.is_some() {
            Some("resume")
        } else {
            None
        }
    }

    /// Puts the steering texts into the conversation, unless a hook refuses them.
    pub(super) async fn deliver_steering(&self) -> Result<(), TurnAbort> {
        loop {
            let delivered = self.agent.transaction()?.deliver_next()?;
            let Some(message) = delivered else { return Ok(()) };
            if let Some(refusal) = self.screen(&message).await? {
                self.agent.transaction()?.notice(Level::Warning, refusal)?;
                self.add_note(MESSAGE_WITHHELD)?;
            }
        }
    }

    /// A text that still waits when a turn fails or is capped joins the conversation all the same.
    pub(super) async fn screen_leftover_steering(&self) -> Result<(), TurnAbort> {
        if self.has_handler(Hook::Prompt) && self.read_turn(|turn| !turn.unsent.is_empty())? {
            self.agent.transaction()?.close_step()?;
            self.deliver_steering().await?;
        }
        Ok(())
    }

    /// Shows the hooks the newest message of the conversation. If they refuse it, it is taken out
    /// again, and the reason is returned.
    async fn screen(&self, message: &PendingMessage) -> Result<Option<String>, TurnAbort> {
        let event =
            HookEvent::Prompt { prompt: message.text.clone(), origin: message.origin.clone() };
        let mut answer = self.fire(event).await?;
        let mut refusal = answer.block.take().or(answer.halt.take());
        // A hook that is cut short has not agreed.
        if self.cancel.is_cancelled() && self.has_handler(Hook::Prompt) {
            refusal.get_or_insert_with(|| UNSCREENED.into());
        }
        if refusal.is_some() {
            self.agent.transaction()?.append_private(PrivateEntry::PromptRefused)?;
        } else {
            self.add_context(answer)?;
        }
        Ok(refusal)
    }

    /// Tells the hooks that the model has answered. Returns whether they send it back to work.
    pub(super) async fn run_stop_hooks(&mut self, text: String) -> Result<bool, TurnAbort> {
        if !self.has_handler(Hook::Stop) {
            return Ok(false);
        }
        let originals = Originals::read(self.known_changed_files()).await?;
        let was_sent_back = self.retries.send_backs > 0;
        let answer = self.fire(HookEvent::Stop { text, was_sent_back }).await?;
        for Reworked { path, seen_hash, mut report } in originals.compare(&self.runner()).await? {
            if let Some(content_hash) = seen_hash {
                let seen = PrivateEntry::FileSeen { path, content_hash };
                self.agent.transaction()?.append_private(seen)?;
            }
            self.runner().workspace.keys.hide(&mut report);
            // The model reads this with its next step, whenever that comes.
            self.agent.session.jobs().add_note(report);
        }
        if self.cancel.is_cancelled() {
            return Err(TurnAbort::Stopped);
        }
        if let Some(reason) = answer.halt {
            self.agent.transaction()?.notice(Level::Warning, reason)?;
            return Ok(false);
        }
        let instructions: Vec<_> = answer.block.into_iter().chain(answer.context).collect();
        // A plan that was not approved leaves the model nothing to work on.
        if instructions.is_empty() || (self.agent.parent.is_none() && self.agent.is_planning()) {
            return Ok(false);
        }
        let instructions = instructions.join("\n\n");
        if self.retries.send_backs == MAX_SEND_BACKS {
            let text = format!(
                "The turn ends, as hooks have sent the model back {MAX_SEND_BACKS} times. {instructions:.500}"
            );
            self.agent.transaction()?.notice(Level::Warning, text)?;
            return Ok(false);
        }
        self.retries.send_backs += 1;
        self.agent.transaction()?.notice(Level::Info, format!("{instructions:.500}"))?;
        self.add_note(&instructions)?;
        Ok(true)
    }

    /// Gives the files that this turn has changed, as far as the model has read them.
    fn known_changed_files(&self) -> Vec<(PathBuf, Option<String>)> {
        let state = self.agent.session.state();
        let mut files = Vec::new();
        for path in state.checkpoints.changed_files().all {
            if let Some(hash) = state.file_hashes.get(&path) {
                files.push((path, Some(hash.clone())));
            }
        }
        files
    }

    pub(super) async fn run_end_hooks(&self, outcome: &TurnOutcome) -> Result<()> {
        if self.agent.parent.is_some() || !self.has_handler(Hook::TurnEnd) {
            return Ok(());
        }
        let ended = outcome.event();
        let event = {
            let state = self.agent.session.state();
            let turn = state.turns.running.as_ref();
            HookEvent::TurnEnd {
                outcome: ended.outcome,
                text: turn.map(|turn| turn.answer.clone()),
                error_kind: ended.error.as_ref().map(|error| error.kind),
                error: ended.error.map(|error| error.message),
                changed_files: turn.map(|_| state.checkpoints.changed_files().all),
                tokens: turn.map(|turn| turn.usage.tokens()),
            }
        };
        self.fire(event).await?;
        Ok(())
    }

    /// Asks the hooks whether the conversation may be summarised, and tells the user if not.
    pub(super) async fn may_compact(&self) -> Result<bool, TurnAbort> {
        let focus = self.agent.request.focus.clone();
        let event = HookEvent::CompactBefore { trigger: self.compaction_trigger(), focus };
        let answer = self.fire(event).await?;
        self.heed_halt()?;
        let Some(refusal) = answer.block else { return Ok(true) };
        self.agent.transaction()?.notice(Level::Warning, refusal)?;
        Ok(false)
    }

    pub(super) async fn run_compacted_hooks(&self, summary: String) -> Result<(), TurnAbort> {
        let event = HookEvent::CompactAfter { trigger: self.compaction_trigger(), summary };
        self.add_context(self.fire(event).await?)?;
        if self.agent.parent.is_none() {
            self.add_context(self.fire(HookEvent::SessionStart { source: "compact" }).await?)?;
        }
        self.heed_halt()
    }

    fn compaction_trigger(&self) -> &'static str {
        if matches!(self.agent.request.kind, TurnKind::Compress) { "manual" } else { "auto" }
    }

    /// Fails the turn if a hook has asked for its end.
    pub(super) fn heed_halt(&self) -> Result<(), TurnAbort> {
        match self.toolset.halt.get() {
            Some(reason) => Err(TurnAbort::failed(ErrorKind::Hook, reason)),
            None => Ok(()),
        }
    }

    fn has_handler(&self, hook: Hook) -> bool {
        self.toolset.hook_handlers.iter().any(|handler| handler.handles(hook))
    }

    async fn fire(&self, event: HookEvent) -> Result<HookAnswer> {
        if !self.has_handler(event.hook()) {
            return Ok(HookAnswer::default());
        }
        Box::pin(self.runner().fire(&event)).await
    }

    fn add_context(&self, answer: HookAnswer) -> Result<(), TurnAbort> {
        for text in &answer.context {
            self.add_note(text)?;
        }
        Ok(())
    }
}
