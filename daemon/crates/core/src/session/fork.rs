//! Starting a session from a copy of another's log, so that it has both transcript and conversation.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use cxagent_protocol::{ContextUse, Event, EventBody, SessionUpdated, Settings, code};
use cxagent_provider::Image;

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
        let (end, copied_turns) = {
            let state = self.state();
            let end = end_of_copy(&state, last_turn)?;
            let ended = state.turns.past.iter().filter(|(_, past)| past.ended_seq < end);
            let ids: HashSet<_> = ended.map(|(id, _)| id.clone()).collect();
            (end, ids)
        };
        self.committed().await?;
        let mut entries = Vec::new();
        let mut keys = BTreeSet::new();
        load::visit_before(self, end, |entry| {
            match entry {
                Logged::Event(event) => {
                    if let Some(event) = inherited_event(event, &copied_turns) {
                        entries.push(Logged::Event(event));
                    }
                }
                Logged::Private(private) => {
                    if let Inherit::Yes { images } = inherit_private(&private, &copied_turns) {
                        keys.extend(images.iter().map(|image| image.key.clone()));
                        entries.push(Logged::Private(private));
                    }
                }
            }
            Ok(())
        })?;
        let images = keys.iter().map(|key| self.blob(key)).collect::<Result<_>>()?;
        Ok(ForkSource { source: self, entries, images })
    }
}

impl Registry {
    /// The fork has the settings, the labels, the environment and the MCP servers that its source has now.
    pub fn fork(
        &self,
        fork_source: ForkSource,
        name: Option<String>,
    ) -> Result<Arc<SessionHandle>> {
        let ForkSource { source, entries, images } = fork_source;
        let state = source.state();
        let origin = Origin { id: new_id(), ..state.origin.clone() };
        // As in the source's log, the event shows one delegation and a private entry may hold another.
        let settings = Settings { delegation: state.shown_delegation, ..state.settings.clone() };
        let chosen_delegation = state.settings.delegation;
        let window = state.context.window;
        let had_env = state.had_env;
        let stored_path = state.stored_path.clone();
        let mcp_names = state.mcp_names.clone();
        let until = state.until.clone();
        let labels = if state.labels.is_empty() { None } else { Some(state.labels.clone()) };
        drop(state);

        let start = SessionUpdated { name, labels, settings, until, ..Default::default() };
        self.create_with(origin, start, |transaction| {
            for image in images {
                transaction.blob(image);
            }
            for entry in entries {
                match entry {
                    Logged::Event(event) => {
                        transaction.append(*event)?;
                    }
                    Logged::Private(private) => transaction.append_private(private)?,
                }
            }
            if let Some(chosen) = chosen_delegation {
                transaction.append_private(PrivateEntry::Delegation(chosen))?;
            }
            // An ask that belongs to no turn may have been open.
            transaction.close_all(&TurnOutcome::Cancelled)?;
            if had_env {
                transaction.append_private(PrivateEntry::Environment { path: stored_path })?;
                *transaction.session.unstored.env.lock() = source.unstored.env.lock().clone();
            }
            if !mcp_names.is_empty() {
                transaction.append_private(PrivateEntry::McpServers { names: mcp_names })?;
                *transaction.session.unstored.mcp.lock() = source.own_mcp_servers();
            }
            let context = ContextUse { used: transaction.conversation.tokens, window };
            transaction.emit(SessionUpdated { context: Some(context), ..Default::default() })?;
            Ok(())
        })
    }
}

/// The first `seq` that is left out.
fn end_of_copy(state: &State, last_turn: Option<&str>) -> Result<u64> {
    let Some(turn_id) = last_turn else {
        return Ok(match state.checkpoints.all().last() {
            Some(newest) if state.turns.running.is_some() => newest.seq,
            _ => state.head + 1,
        });
    };
    state.started_since(turn_id)?;
    let past = state.turns.past.get(turn_id).ok_or_else(|| {
        let message = format!("the turn {turn_id} is running; wait for it, or name an earlier one");
        Error::new(code::TURN_RUNNING, message)
    })?;
    Ok(past.ended_seq + 1)
}

// The three functions below name every kind of entry and every field on purpose. New stored data
// doesn't compile until it is decided here whether a fork gets it.

/// What a fork gets of an event.
fn inherited_event(mut event: Box<Event>, copied_turns: &HashSet<String>) -> Option<Box<Event>> {
    if event.turn_id.as_ref().is_some_and(|id| !copied_turns.contains(id)) {
        return None;
    }
    match &mut event.body {
        EventBody::SessionUpdated(change) => {
            *change = inherited_change(std::mem::take(change));
            if *change == SessionUpdated::default() { None } else { Some(event) }
        }
        // What the source spent, and its runs of workflows, stay its own.
        EventBody::UsageAdded(_)
        | EventBody::WorkflowUpdated(_)
        | EventBody::WorkflowProgress(_)
        | EventBody::WorkflowAgent(_) => None,
        EventBody::TurnQueued(_)
        | EventBody::TurnStarted(_)
        | EventBody::TurnSteered(_)
        | EventBody::TurnEnded(_)
        | EventBody::UserMessage(_)
        | EventBody::AssistantDelta(_)
        | EventBody::ReasoningDelta(_)
        | EventBody::CallProgress(_)
        | EventBody::AssistantMessage(_)
        | EventBody::StepWaiting(_)
        | EventBody::StepResumed(_)
        | EventBody::StepRetrying(_)
        | EventBody::ToolStarted(_)
        | EventBody::ToolOutput(_)
        | EventBody::ToolFinished(_)
        | EventBody::PluginCalled(_)
        | EventBody::CheckStarted(_)
        | EventBody::CheckFinished(_)
        | EventBody::Ask(_)
        | EventBody::AskClosed(_)
        | EventBody::SessionRewound(_)
        | EventBody::SessionRedone(_)
        | EventBody::ContextReset(_)
        | EventBody::Notice(_)
        | EventBody::Unknown => Some(event),
    }
}

/// Keeps only the parts of a change that describe the conversation.
fn inherited_change(change: SessionUpdated) -> SessionUpdated {
    SessionUpdated {
        title: change.title,
        context: change.context,
        todos: change.todos,
        skills: change.skills,
        name: None,
        labels: None,
        reset: None,
        cwd: None,
        kind: None,
        trusted: None,
        status: None,
        settings: Settings::default(),
        automations: None,
        automations_paused: None,
        until: None,
        changes: None,
        merge: None,
        needs: None,
    }
}

/// Whether a fork gets a private entry, and which images must be copied with it.
enum Inherit<'a> {
    No,
    Yes { images: &'a [Image] },
}

fn inherit_private<'a>(entry: &'a PrivateEntry, copied_turns: &HashSet<String>) -> Inherit<'a> {
    match entry {
        // This turn was still waiting at the point where the copy ends.
        PrivateEntry::TurnRequested(request) if !copied_turns.contains(&request.turn_id) => {
            Inherit::No
        }
        PrivateEntry::TurnRequested(request) => match request.message() {
            Some(message) => Inherit::Yes { images: &message.images },
            None => Inherit::Yes { images: &[] },
        },
        PrivateEntry::Steer(message) => Inherit::Yes { images: &message.images },
        PrivateEntry::Images(images) => Inherit::Yes { images },
        // `Registry::fork` writes these anew, from what the source has now.
        PrivateEntry::Origin(_)
        | PrivateEntry::Environment { .. }
        | PrivateEntry::McpServers { .. }
        | PrivateEntry::Delegation(_) => Inherit::No,
        // The source's jobs, prompt keys, edits and runs stay its own.
        PrivateEntry::Jobs(_)
        | PrivateEntry::Key { .. }
        | PrivateEntry::Changes(_)
        | PrivateEntry::EarlierChanges
        | PrivateEntry::Unrecorded { .. }
        | PrivateEntry::GitHead(_)
        | PrivateEntry::Reverting { .. }
        | PrivateEntry::Undone { .. }
        | PrivateEntry::PartUndone { .. }
        | PrivateEntry::Redone { .. }
        | PrivateEntry::Edited(_)
        | PrivateEntry::WorkflowCall(_)
        | PrivateEntry::Workflow(_) => Inherit::No,
        // The images in a restored conversation came with earlier entries.
        PrivateEntry::Restored(_)
        | PrivateEntry::ClientTools(_)
        | PrivateEntry::Renamed { .. }
        | PrivateEntry::Answer(_)
        | PrivateEntry::Denied { .. }
        | PrivateEntry::Changed { .. }
        | PrivateEntry::Prefix(_)
        | PrivateEntry::SectionChanged(_)
        | PrivateEntry::Note(_)
        | PrivateEntry::Reasoning(_)
        | PrivateEntry::FileSeen { .. }
        | PrivateEntry::Skill { .. }
        | PrivateEntry::Compacted { .. }
        | PrivateEntry::OutputDropped { .. }
        | PrivateEntry::ImagesDropped { .. }
        | PrivateEntry::AnswerGoesOn
        | PrivateEntry::PromptRefused
        | PrivateEntry::Retracted => Inherit::Yes { images: &[] },
    }
}
