//! The session's side of going back to before a turn. The log loses nothing by it.

use cxagent_protocol::{ContextUse, Rewind, Rewound, SessionRewound, SessionUpdated, code};

use super::checkpoints::{Checkpoint, FileEdit};
use super::error::{Error, Result};
use super::handle::SessionHandle;
use super::load;
use super::private::{ConversationSnapshot, PrivateEntry};
use super::state::State;
use super::transaction::Transaction;

/// A rewind that is under way. No turn starts until it is finished or dropped.
pub struct Rewinding<'a> {
    session: &'a SessionHandle,
    /// The first turn to undo.
    pub turn_id: String,
    /// The edits to undo, oldest first.
    pub edits: Vec<FileEdit>,
    takes_files: bool,
    /// The session as it was, if the conversation goes back.
    earlier: Option<State>,
}

impl SessionHandle {
    /// Gathers all that a rewind needs, and changes nothing yet.
    pub async fn begin_rewind(&self, request: &Rewind) -> Result<Rewinding<'_>> {
        let takes_files = request.files.unwrap_or(true);
        let takes_conversation = request.conversation.unwrap_or(true);
        if !takes_files && !takes_conversation {
            return Err(Error::invalid("files and conversation are both false; choose one"));
        }
        let is_heard = |turn: &Checkpoint| takes_conversation && !turn.has_rewound_conversation;
        let stands = |turn: &Checkpoint| is_heard(turn) || (takes_files && !turn.has_rewound_files);

        let (mut rewinding, seq) = {
            let mut transaction = self.transaction()?;
            transaction.require_no_rewind()?;
            if transaction.turns.running.is_some() {
                let message = "nothing can be undone during a turn; wait for it, or cancel it";
                return Err(Error::new(code::TURN_RUNNING, message));
            }
            if transaction.workflows.running().next().is_some() {
                let message =
                    "nothing can be undone while a workflow runs; wait for it, or stop it";
                return Err(Error::new(code::TURN_RUNNING, message));
            }
            let newest = transaction.checkpoints.all().iter().rfind(|turn| stands(turn));
            let turn_id = request.turn_id.clone().or(newest.map(|turn| turn.turn_id.clone()));
            let turn_id = turn_id.ok_or_else(|| Error::not_found("no turn is left to undo"))?;
            transaction.require_started(&turn_id)?;
            let undone = transaction.checkpoints.since(&turn_id);
            let edits = undone.iter().filter(|_| takes_files).flat_map(|turn| turn.edits.clone());
            let edits: Vec<_> = edits.collect();
            if edits.is_empty() && !undone.iter().any(stands) {
                return Err(Error::invalid(format!("the turn {turn_id} is undone already")));
            }
            let seq = undone.iter().find(|turn| is_heard(turn)).map(|turn| turn.seq);
            transaction.guarded.is_rewinding = true;
            (Rewinding { session: self, turn_id, edits, takes_files, earlier: None }, seq)
        };
        self.committed().await?;
        rewinding.earlier = seq.map(|seq| load::fold_before(self, seq)).transpose()?;
        Ok(rewinding)
    }
}

impl Rewinding<'_> {
    /// Records what became of the files, and takes the conversation back.
    pub fn finish(mut self, Rewound { restored, conflicts, .. }: &Rewound) -> Result<()> {
        let mut transaction = self.session.transaction()?;
        transaction.emit(SessionRewound {
            to_turn_id: self.turn_id.clone(),
            files: self.takes_files,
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
    /// Stores an edit that is about to be made, with the content that it replaces.
    pub fn keep_for_undo(&mut self, edit: FileEdit, old: Option<&[u8]>) -> Result<()> {
        let needed = old.filter(|_| self.checkpoints.need_content(&edit.path));
        let blob = needed.map(|old| self.blob(old.into()));
        self.append_private(PrivateEntry::Edited(FileEdit { blob, ..edit }))
    }

    pub(super) fn require_no_rewind(&self) -> Result<()> {
        if self.guarded.is_rewinding {
            Err(Error::new(code::TURN_RUNNING, "a rewind is under way; try again"))
        } else {
            Ok(())
        }
    }

    fn return_to(&mut self, earlier: State) -> Result<()> {
        let State { conversation, file_hashes, todos, skills, .. } = earlier;
        let context = ContextUse { used: conversation.tokens, window: self.context.window };
        let prefix = conversation.prefix;
        let known_sections = conversation.known_sections;
        let messages = conversation.messages;
        self.append_private(PrivateEntry::Restored(ConversationSnapshot {
            prefix,
            known_sections,
            messages,
            file_hashes,
        }))?;
        let todos = Some(todos).filter(|todos| *todos != self.todos);
        let skills = Some(skills).filter(|skills| *skills != self.skills);
        self.emit(SessionUpdated { context: Some(context), todos, skills, ..Default::default() })?;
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
