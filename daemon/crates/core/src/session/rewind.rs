//! The session's side of going back to before a turn, and forward again. The log loses nothing by
//! either.

use std::path::{Path, PathBuf};

use cxagent_protocol::{ContextUse, Rewind, SessionRedone, SessionRewound, SessionUpdated, code};

use super::error::{Error, Result};
use super::file_change::{Version, for_clients};
use super::handle::SessionHandle;
use super::load;
use super::private::{ConversationSnapshot, PendingMessage, PrivateEntry};
use super::selection::Selection;
use super::state::State;
use super::state::checkpoints::Checkpoint;
use super::state::record::Recorded;
use super::transaction::Transaction;

/// A rewind or a redo that is under way. No turn starts until it is finished or dropped.
pub struct Rewinding<'a> {
    session: &'a SessionHandle,
    /// The first turn to undo. It is empty for a redo, and for a run that came before every turn.
    pub turn_id: String,
    pub selection: Selection,
    /// The session as it was, if the conversation changes.
    earlier: Option<State>,
}

impl SessionHandle {
    /// Gathers all that a rewind needs, and changes nothing yet. The request's paths are real ones.
    pub async fn begin_rewind(&self, request: &Rewind) -> Result<Rewinding<'_>> {
        let parts = Parts::of(request)?;
        let (rewinding, first_forgotten_seq) = {
            let mut transaction = self.transaction()?;
            transaction.require_ready_for_rewind()?;
            let (turn_id, selection) = select(&transaction, request, parts)?;
            let turns = transaction.checkpoints.since(&turn_id);
            let seq = turns.iter().find(|turn| parts.forgets(turn)).map(|turn| turn.seq);
            transaction.guarded.is_rewinding = true;
            (Rewinding { session: self, turn_id, selection, earlier: None }, seq)
        };
        rewinding.with_state_before(first_forgotten_seq).await
    }

    /// Finds the newest change of a real path, of which a part is to be undone.
    pub fn begin_revert(&self, path: &Path) -> Result<(Rewinding<'_>, Recorded)> {
        let mut transaction = self.transaction()?;
        transaction.require_ready_for_rewind()?;
        let checkpoints = &transaction.checkpoints;
        let newest = checkpoints.record.since(0).rfind(|recorded| recorded.change.path == path);
        let Some(newest) = newest.cloned() else {
            let path = path.display();
            let message = format!("this session has no change of {path}; /changes lists the files");
            return Err(Error::invalid(message));
        };
        let turn = checkpoints.since_change(newest.index).first();
        let turn_id = turn.map(|turn| turn.turn_id.clone()).unwrap_or_default();
        transaction.guarded.is_rewinding = true;
        let selection = Selection::default();
        Ok((Rewinding { session: self, turn_id, selection, earlier: None }, newest))
    }

    /// Gathers what the last rewind undid, and changes nothing yet.
    pub async fn begin_redo(&self) -> Result<Rewinding<'_>> {
        let (rewinding, rewind_seq) = {
            let mut transaction = self.transaction()?;
            transaction.require_ready_for_rewind()?;
            let checkpoints = &transaction.checkpoints;
            let Some(rewind) = checkpoints.next_redo() else {
                return Err(Error::not_found("no rewind is left to take back"));
            };
            let record = checkpoints.record.all();
            let mut changes: Vec<_> =
                rewind.changes.iter().map(|index| record[*index].clone()).collect();
            changes.sort_by_key(|recorded| recorded.index);
            if let Some((index, end)) = &rewind.part {
                changes
                    .push(Recorded { is_reverted: true, ..record[*index].onward_to(end.clone()) });
            }
            let selection = Selection { changes, ..Selection::default() };
            let seq = if rewind.returns_conversation() { Some(rewind.seq) } else { None };
            transaction.guarded.is_rewinding = true;
            (Rewinding { session: self, turn_id: String::new(), selection, earlier: None }, seq)
        };
        rewinding.with_state_before(rewind_seq).await
    }
}

/// What a rewind takes back.
#[derive(Clone, Copy)]
struct Parts {
    files: bool,
    conversation: bool,
}

impl Parts {
    fn of(request: &Rewind) -> Result<Self> {
        let is_partial = request.paths.is_some() || request.run_id.is_some();
        let files = request.files.unwrap_or(true);
        let conversation = request.conversation.unwrap_or(!is_partial);
        let problem = if is_partial && (conversation || !files) {
            "a rewind of paths or of a run takes only files back; leave out files and conversation"
        } else if !files && !conversation {
            "files and conversation are both false; choose one"
        } else if request.turn_id.is_some() && request.run_id.is_some() {
            "both a turn and a run are named; choose one"
        } else if request.paths.as_ref().is_some_and(Vec::is_empty) {
            "paths is empty; name a path, or leave it out"
        } else {
            return Ok(Self { files, conversation });
        };
        Err(Error::invalid(problem))
    }

    fn forgets(self, turn: &Checkpoint) -> bool {
        self.conversation && !turn.has_rewound_conversation
    }

    fn can_undo(self, turn: &Checkpoint) -> bool {
        self.forgets(turn) || (self.files && !turn.has_rewound_files)
    }
}

/// Finds the first turn that a request means, and the changes to undo.
fn select(state: &State, request: &Rewind, parts: Parts) -> Result<(String, Selection)> {
    let (turn_id, mut selection) = match &request.run_id {
        Some(run_id) => select_run(state, run_id)?,
        None => select_turns(state, request, parts)?,
    };
    if let Some(paths) = &request.paths {
        selection = Selection { changes: selection.changes, ..Selection::default() };
        selection.narrow(paths);
        for path in paths {
            if !selection.changes.iter().any(|recorded| recorded.change.path.starts_with(path)) {
                let scope = match &request.run_id {
                    Some(run_id) => format!("the run {run_id}"),
                    None => format!("the turn {turn_id}"),
                };
                let path = path.display();
                let message = format!("{scope} has no change of {path}; /changes lists the files");
                return Err(Error::not_found(message));
            }
        }
    }
    Ok((turn_id, selection))
}

fn select_run(state: &State, run_id: &str) -> Result<(String, Selection)> {
    let selection = state.changes_of_run(run_id)?;
    let Some(first) = selection.changes.first() else {
        return Err(Error::invalid(format!("the run {run_id} has no change left to undo")));
    };
    let turns = state.checkpoints.since_change(first.index);
    let turn = turns.first().filter(|turn| turn.first_change <= first.index);
    Ok((turn.map(|turn| turn.turn_id.clone()).unwrap_or_default(), selection))
}

fn select_turns(state: &State, request: &Rewind, parts: Parts) -> Result<(String, Selection)> {
    let turn_id = match (&request.turn_id, &request.paths) {
        (Some(turn_id), _) => turn_id.clone(),
        (None, Some(paths)) => newest_turn_that_changed(state, paths)?,
        (None, None) => {
            let newest = state.checkpoints.all().iter().rfind(|turn| parts.can_undo(turn));
            newest.ok_or_else(|| Error::not_found("no turn is left to undo"))?.turn_id.clone()
        }
    };
    let turns = state.started_since(&turn_id)?;
    let selection = if parts.files { state.changes_since(&turn_id)? } else { Selection::default() };
    if selection.changes.is_empty() && !turns.iter().any(|turn| parts.can_undo(turn)) {
        return Err(Error::invalid(format!("the turn {turn_id} is undone already")));
    }
    Ok((turn_id, selection))
}

fn newest_turn_that_changed(state: &State, paths: &[PathBuf]) -> Result<String> {
    let mut changes = state.checkpoints.record.since(0);
    let newest =
        changes.rfind(|recorded| paths.iter().any(|path| recorded.change.path.starts_with(path)));
    match newest.and_then(|recorded| state.checkpoints.since_change(recorded.index).first()) {
        Some(turn) => Ok(turn.turn_id.clone()),
        None => Err(Error::not_found(format!(
            "no turn has a change of {}; /changes lists the files",
            paths[0].display()
        ))),
    }
}

impl Rewinding<'_> {
    async fn with_state_before(mut self, seq: Option<u64>) -> Result<Self> {
        self.session.committed().await?;
        if let Some(seq) = seq {
            self.earlier = Some(load::fold_before(self.session, seq)?);
        }
        Ok(self)
    }

    pub fn changes_conversation(&self) -> bool {
        self.earlier.is_some()
    }

    /// The message that started the first turn, if the conversation goes back to before it.
    pub fn prompt(&self) -> Option<&PendingMessage> {
        let queue = &self.earlier.as_ref()?.turns.queue;
        queue.iter().find(|request| request.turn_id == self.turn_id)?.message()
    }

    /// Stores which changes are about to be taken off the disk. A rewind that is repeated after a
    /// crash finds some of them gone, and a redo must still bring those back.
    pub fn announce(&self, changes: Vec<usize>) -> Result<()> {
        self.session.transaction()?.append_private(PrivateEntry::Reverting { changes })
    }

    /// Records which changes were undone, takes the conversation back, and tells the model the note.
    pub fn finish_rewind(
        mut self,
        event: SessionRewound,
        changes: Vec<usize>,
        note: Option<String>,
    ) -> Result<()> {
        let mut transaction = self.session.transaction()?;
        transaction.emit(event)?;
        transaction.append_private(PrivateEntry::Undone { changes })?;
        transaction.inform_model(self.earlier.take(), note)
    }

    /// Records where a change ends now that a part of it is undone, and tells the model the note.
    pub fn finish_revert(self, recorded: &Recorded, after: Version, note: String) -> Result<()> {
        let paths = for_clients([&recorded.change.path]);
        let mut transaction = self.session.transaction()?;
        transaction.emit(SessionRewound {
            to_turn_id: self.turn_id.clone(),
            files: true,
            restored: paths.clone(),
            paths: Some(paths),
            partial: Some(true),
            ..SessionRewound::default()
        })?;
        transaction.append_private(PrivateEntry::PartUndone { change: recorded.index, after })?;
        transaction.inform_model(None, Some(note))
    }

    /// Records which changes are back, brings the conversation back, and tells the model the note.
    pub fn finish_redo(
        mut self,
        event: SessionRedone,
        changes: Vec<usize>,
        note: Option<String>,
    ) -> Result<()> {
        let mut transaction = self.session.transaction()?;
        transaction.append_private(PrivateEntry::Redone { changes })?;
        transaction.emit(event)?;
        transaction.inform_model(self.earlier.take(), note)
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

    fn inform_model(&mut self, earlier: Option<State>, note: Option<String>) -> Result<()> {
        if let Some(earlier) = earlier {
            self.return_to(earlier)?;
        }
        match note {
            Some(note) => self.append_private(PrivateEntry::note(&note)),
            None => Ok(()),
        }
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
            plan,
            skills,
            // What the user has set stays.
            origin: _,
            name: _,
            title: _,
            labels: _,
            kind: _,
            settings: _,
            until: _,
            shown_delegation: _,
            is_closed: _,
            needs: _,
            automations: _,
            automations_paused: _,
            had_env: _,
            stored_path: _,
            mcp_names: _,
            client_tools: _,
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
            work: _,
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
            first_turn: conversation.first_turn,
            is_shortened: conversation.is_shortened,
            dropped_calls: conversation.dropped_calls,
            file_hashes,
            plan,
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
