//! The session's side of going back to before a turn. The log loses nothing by it.

use cxagent_protocol::{ContextUse, Rewind, Rewound, SessionRewound, SessionUpdated, code};

use super::error::{Error, Result};
use super::file_change::FileChange;
use super::handle::SessionHandle;
use super::load;
use super::private::{ConversationSnapshot, PrivateEntry};
use super::state::State;
use super::state::checkpoints::Checkpoint;
use super::transaction::Transaction;

/// A rewind that is under way. No turn starts until it is finished or dropped.
pub struct Rewinding<'a> {
    session: &'a SessionHandle,
    /// The first turn to undo.
    pub turn_id: String,
    /// The edits to undo, oldest first.
    pub edits: Vec<FileChange>,
    undoes_files: bool,
    /// The session as it was, if the conversation goes back.
    earlier: Option<State>,
}

impl SessionHandle {
    /// Gathers all that a rewind needs, and changes nothing yet.
    pub async fn begin_rewind(&self, request: &Rewind) -> Result<Rewinding<'_>> {
        let undoes_files = request.files.unwrap_or(true);
        let undoes_conversation = request.conversation.unwrap_or(true);
        if !undoes_files && !undoes_conversation {
            return Err(Error::invalid("files and conversation are both false; choose one"));
        }
        let forgets = |turn: &Checkpoint| undoes_conversation && !turn.has_rewound_conversation;
        let can_undo =
            |turn: &Checkpoint| forgets(turn) || (undoes_files && !turn.has_rewound_files);

        let (mut rewinding, first_forgotten_seq) = {
            let mut transaction = self.transaction()?;
            transaction.require_ready_for_rewind()?;
            let turn_id = match &request.turn_id {
                Some(turn_id) => turn_id.clone(),
                None => {
                    let newest = transaction.checkpoints.all().iter().rfind(|turn| can_undo(turn));
                    let newest =
                        newest.ok_or_else(|| Error::not_found("no turn is left to undo"))?;
                    newest.turn_id.clone()
                }
            };
            transaction.require_started(&turn_id)?;
            let undone = transaction.checkpoints.since(&turn_id);
            let mut edits = Vec::new();
            if undoes_files {
                let changes = transaction.checkpoints.changes_since(&undone[0]);
                edits.extend(changes.map(|recorded| FileChange::clone(&recorded.change)));
            }
            if edits.is_empty() && !undone.iter().any(can_undo) {
                return Err(Error::invalid(format!("the turn {turn_id} is undone already")));
            }
            let seq = undone.iter().find(|turn| forgets(turn)).map(|turn| turn.seq);
            transaction.guarded.is_rewinding = true;
            (Rewinding { session: self, turn_id, edits, undoes_files, earlier: None }, seq)
        };
        self.committed().await?;
        if let Some(seq) = first_forgotten_seq {
            rewinding.earlier = Some(load::fold_before(self, seq)?);
        }
        Ok(rewinding)
    }
}

impl Rewinding<'_> {
    /// Records what became of the files, and takes the conversation back.
    pub fn finish(mut self, Rewound { restored, conflicts, .. }: &Rewound) -> Result<()> {
        let mut transaction = self.session.transaction()?;
        transaction.emit(SessionRewound {
            to_turn_id: self.turn_id.clone(),
            files: self.undoes_files,
            conversation: self.earlier.is_some(),
            restored: restored.clone(),
            conflicts: conflicts.clone(),
        })?;
        match self.earlier.take() {
            Some(earlier) => transaction.return_to(earlier),
            None if restored.is_empty() => Ok(()),
            None => {
                let files: Vec<_> = restored.iter().map(|path| path.to_string_lossy()).collect();
                let text = format!(include_str!("notes/undone.md"), files = files.join("\n"));
                transaction.append_private(PrivateEntry::note(&text))
            }
        }
    }
}

impl Drop for Rewinding<'_> {
    fn drop(&mut self) {
        self.session.guarded.lock().is_rewinding = false;
    }
}

impl Transaction<'_> {
    pub(super) fn require_no_rewind(&self) -> Result<()> {
        if self.guarded.is_rewinding {
            Err(Error::new(code::TURN_RUNNING, "a rewind is under way; try again"))
        } else {
            Ok(())
        }
    }

    fn require_ready_for_rewind(&self) -> Result<()> {
        self.require_no_rewind()?;
        if self.turns.running.is_some() {
            let message = "nothing can be undone during a turn; wait for it, or cancel it";
            return Err(Error::new(code::TURN_RUNNING, message));
        }
        if self.workflows.running().next().is_some() {
            let message = "nothing can be undone while a workflow runs; wait for it, or stop it";
            return Err(Error::new(code::TURN_RUNNING, message));
        }
        Ok(())
    }

    /// Takes the conversation back to an earlier state of the session.
    fn return_to(&mut self, earlier: State) -> Result<()> {
        // The pattern names every field on purpose. A new field doesn't compile until it is decided
        // here whether a rewind takes it back.
        let State {
            // What the model knew goes back.
            conversation,
            file_hashes,
            todos,
            skills,
            // What the user has set stays.
            origin: _,
            name: _,
            title: _,
            kind: _,
            settings: _,
            shown_delegation: _,
            is_closed: _,
            automations: _,
            automations_paused: _,
            had_env: _,
            stored_path: _,
            mcp_names: _,
            // What was spent stays spent.
            usage: _,
            usage_by_provider: _,
            spent: _,
            // The record of what has happened only grows.
            head: _,
            updated_at: _,
            live_from: _,
            asks: _,
            workflows: _,
            jobs: _,
            notices: _,
            skill_loads: _,
            // The `session.rewound` event has marked the undone turns.
            turns: _,
            checkpoints: _,
            // The size is taken from the conversation, and the window is the current provider's.
            context: _,
        } = earlier;

        let context = ContextUse { used: conversation.tokens, window: self.context.window };
        self.append_private(PrivateEntry::Restored(ConversationSnapshot {
            prefix: conversation.prefix,
            known_sections: conversation.known_sections,
            messages: conversation.messages,
            file_hashes,
        }))?;
        let mut change = SessionUpdated { context: Some(context), ..Default::default() };
        if todos != self.todos {
            change.todos = Some(todos);
        }
        if skills != self.skills {
            change.skills = Some(skills);
        }
        self.emit(change)?;
        Ok(())
    }
}

impl State {
    pub(super) fn require_started(&self, turn_id: &str) -> Result<()> {
        match self.checkpoints.since(turn_id) {
            [] if self.turns.knows(turn_id) => Err(Error::invalid(format!(
                "the turn {turn_id} has not started; name one that has"
            ))),
            [] => Err(Error::not_found(format!("this session has no turn {turn_id:?}"))),
            _ => Ok(()),
        }
    }
}
