//! Starting a session from a copy of another's log, so that it has both transcript and conversation.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use cxagent_protocol::{ContextUse, Event, EventBody, SessionUpdated, code};

use super::closing::TurnOutcome;
use super::error::{Error, Result};
use super::handle::SessionHandle;
use super::id::new_id;
use super::load;
use super::load::Logged;
use super::private::{Origin, PrivateEntry};
use super::registry::Registry;
use super::state::State;

/// The part of a session's log that a fork takes over.
pub struct ForkSource<'a> {
    source: &'a SessionHandle,
    entries: Vec<Logged>,
    images: Vec<Vec<u8>>,
}

impl SessionHandle {
    /// Reads the log up to the end of a turn, or else all of it but the running turn.
    pub async fn fork_source(&self, last_turn: Option<&str>) -> Result<ForkSource<'_>> {
        let (end, turns) = {
            let state = self.state();
            let end = end_of_copy(&state, last_turn)?;
            let ended = state.turns.past.iter().filter(|(_, past)| past.ended_seq < end);
            (end, ended.map(|(id, _)| id.clone()).collect())
        };
        self.committed().await?;
        let mut entries = Vec::new();
        let mut keys = BTreeSet::new();
        load::visit_before(self, end, |entry| {
            let entry = inherited(entry, &turns);
            if let Some(Logged::Aside(private)) = &entry {
                keys.extend(private.images().iter().map(|image| image.key.clone()));
            }
            entries.extend(entry);
            Ok(())
        })?;
        let images = keys.iter().map(|key| self.blob(key)).collect::<Result<_>>()?;
        Ok(ForkSource { source: self, entries, images })
    }
}

impl Registry {
    /// The fork has the settings, the environment and the MCP servers that its source has now.
    pub fn fork(
        &self,
        fork_source: ForkSource,
        name: Option<String>,
    ) -> Result<Arc<SessionHandle>> {
        let ForkSource { source, entries, images } = fork_source;
        let state = source.state();
        let origin = Origin { id: new_id(), ..state.origin.clone() };
        let mut settings = state.settings.clone();
        let window = state.context.window;
        let chosen = std::mem::replace(&mut settings.delegation, state.shown_delegation);
        let environment = state.had_env.then(|| state.stored_path.clone());
        let names = state.mcp_names.clone();
        drop(state);

        self.create_with(origin, SessionUpdated { name, settings, ..Default::default() }, |edit| {
            images.into_iter().for_each(|image| _ = edit.blob(image));
            entries.into_iter().try_for_each(|entry| match entry {
                Logged::Event(event) => edit.append(*event).map(drop),
                Logged::Aside(private) => edit.append_private(private),
            })?;
            if let Some(chosen) = chosen {
                edit.append_private(PrivateEntry::Delegation(chosen))?;
            }
            // An ask that belongs to no turn may have been open.
            edit.close_all(&TurnOutcome::Cancelled)?;
            if let Some(path) = environment {
                edit.append_private(PrivateEntry::Environment { path })?;
                *edit.session.unstored.env.lock() = source.unstored.env.lock().clone();
            }
            if !names.is_empty() {
                edit.append_private(PrivateEntry::McpServers { names })?;
                *edit.session.unstored.mcp.lock() = source.own_mcp_servers();
            }
            let context = Some(ContextUse { used: edit.conversation.tokens, window });
            edit.emit(SessionUpdated { context, ..Default::default() }).map(drop)
        })
    }
}

/// The first `seq` that is left out.
fn end_of_copy(state: &State, last_turn: Option<&str>) -> Result<u64> {
    let Some(turn_id) = last_turn else {
        let running = state.checkpoints.all().last().filter(|_| state.turns.running.is_some());
        return Ok(running.map_or(state.head + 1, |turn| turn.seq));
    };
    state.require_started(turn_id)?;
    let past = state.turns.past.get(turn_id).ok_or_else(|| {
        let message = format!("the turn {turn_id} is running; wait for it, or name an earlier one");
        Error::new(code::TURN_RUNNING, message)
    })?;
    Ok(past.ended_seq + 1)
}

/// Leaves out the turns that only waited then, and what stays the source's own: its name and
/// settings, what it spent, its edits and its runs of workflows.
fn inherited(mut entry: Logged, turns: &HashSet<String>) -> Option<Logged> {
    let is_kept = match &mut entry {
        Logged::Event(event) => {
            let Event { body, turn_id, .. } = &mut **event;
            let is_kept = match body {
                EventBody::SessionUpdated(change) => {
                    (change.name, change.status, change.settings) = Default::default();
                    change.automations = None;
                    change.automations_paused = None;
                    change.cwd = None;
                    change.kind = None;
                    change.trusted = None;
                    *change != SessionUpdated::default()
                }
                EventBody::UsageAdded(_)
                | EventBody::WorkflowUpdated(_)
                | EventBody::WorkflowProgress(_)
                | EventBody::WorkflowAgent(_) => false,
                _ => true,
            };
            is_kept && turn_id.as_ref().is_none_or(|id| turns.contains(id))
        }
        Logged::Aside(PrivateEntry::TurnRequested(request)) => turns.contains(&request.turn_id),
        Logged::Aside(private) => !matches!(
            private,
            PrivateEntry::Origin(_)
                | PrivateEntry::Environment { .. }
                | PrivateEntry::McpServers { .. }
                | PrivateEntry::Delegation(_)
                | PrivateEntry::Jobs(_)
                | PrivateEntry::Key { .. }
                | PrivateEntry::Edited(_)
                | PrivateEntry::Workflow(_)
        ),
    };
    is_kept.then_some(entry)
}
