//! The session's side of going back to before a turn. The log loses nothing by it.

use cxagent_protocol::{ContextUse, Rewind, Rewound, SessionRewound, SessionUpdated, build, code};

use super::checkpoints::Checkpoint;
use super::{Aside, Edit, Error, FileEdit, Handle, Memory, Result, State, load};

/// A rewind that is under way. No turn starts until it is finished or dropped.
pub struct Rewinding<'a> {
    session: &'a Handle,
    /// The first turn to undo.
    pub turn_id: String,
    /// The edits to undo, oldest first.
    pub edits: Vec<FileEdit>,
    takes_files: bool,
    /// The session as it was, if the conversation goes back.
    earlier: Option<State>,
}

impl Handle {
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
            let mut edit = self.edit()?;
            edit.require_no_rewind()?;
            if edit.turns.running.is_some() {
                let message = "nothing can be undone during a turn; wait for it, or cancel it";
                return Err(Error::new(code::TURN_RUNNING, message));
            }
            if edit.workflows.running().next().is_some() {
                let message =
                    "nothing can be undone while a workflow runs; wait for it, or stop it";
                return Err(Error::new(code::TURN_RUNNING, message));
            }
            let newest = edit.checkpoints.all().iter().rfind(|turn| stands(turn));
            let turn_id = request.turn_id.clone().or(newest.map(|turn| turn.turn_id.clone()));
            let turn_id = turn_id.ok_or_else(|| Error::not_found("no turn is left to undo"))?;
            edit.require_started(&turn_id)?;
            let undone = edit.checkpoints.since(&turn_id);
            let edits = undone.iter().filter(|_| takes_files).flat_map(|turn| turn.edits.clone());
            let edits: Vec<_> = edits.collect();
            if edits.is_empty() && !undone.iter().any(stands) {
                return Err(Error::invalid(format!("the turn {turn_id} is undone already")));
            }
            let seq = undone.iter().find(|turn| is_heard(turn)).map(|turn| turn.seq);
            edit.guarded.is_rewinding = true;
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
        let mut edit = self.session.edit()?;
        edit.emit(build!(SessionRewound {
            to_turn_id: self.turn_id.clone(),
            files: self.takes_files,
            conversation: self.earlier.is_some(),
            restored: restored.clone(),
            conflicts: conflicts.clone(),
        }))?;
        match self.earlier.take() {
            Some(earlier) => edit.return_to(earlier),
            None if restored.is_empty() => Ok(()),
            None => {
                let files: Vec<_> = restored.iter().map(|path| path.to_string_lossy()).collect();
                let text = format!(include_str!("notes/undone.md"), files = files.join("\n"));
                edit.aside(Aside::note(&text))
            }
        }
    }
}

impl Drop for Rewinding<'_> {
    fn drop(&mut self) {
        self.session.guarded.lock().is_rewinding = false;
    }
}

impl Edit<'_> {
    /// Stores an edit that is about to be made, with the content that it replaces.
    pub fn keep_for_undo(&mut self, edit: FileEdit, old: Option<&[u8]>) -> Result<()> {
        let needed = old.filter(|_| self.checkpoints.need_content(&edit.path));
        let blob = needed.map(|old| self.blob(old.into()));
        self.aside(Aside::Edited(FileEdit { blob, ..edit }))
    }

    pub(super) fn require_no_rewind(&self) -> Result<()> {
        match self.guarded.is_rewinding {
            true => Err(Error::new(code::TURN_RUNNING, "a rewind is under way; try again")),
            false => Ok(()),
        }
    }

    fn return_to(&mut self, earlier: State) -> Result<()> {
        let State { conversation, stamps, todos, skills, .. } = earlier;
        let context = build!(ContextUse { used: conversation.tokens, window: self.context.window });
        let (prefix, told, messages) =
            (conversation.prefix, conversation.told, conversation.messages);
        self.aside(Aside::Recalled(Memory { prefix, told, messages, stamps }))?;
        let todos = Some(todos).filter(|todos| *todos != self.todos);
        let skills = Some(skills).filter(|skills| *skills != self.skills);
        self.emit(build!(SessionUpdated { context: Some(context), todos, skills })).map(drop)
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
