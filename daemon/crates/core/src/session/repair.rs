//! Making a log that loads out of what is left of a damaged one.

use std::convert::Infallible;
use std::sync::Arc;

use cxagent_protocol::{Event, EventBody, Interruption, Level, Session, SessionUpdated};

use super::clock::now;
use super::closing::TurnOutcome;
use super::error::{InvalidEntry, Result};
use super::id::new_id;
use super::load::Logged;
use super::private::{Origin, PendingMessage, PrivateEntry, TurnKind, TurnRequest};
use super::registry::Registry;
use super::state::State;
use super::transaction::Transaction;
use super::{closing, load};
use crate::store::{Key, Record, SessionRow};

const CUT_SHORT: TurnOutcome = TurnOutcome::Interrupted(Interruption::Crashed);
const REPAIRED: &str = "This session was saved from a damaged database. Parts may be missing.";

impl Registry {
    /// Rewrites every damaged log, and gives the ids of those sessions. None may be in use.
    pub async fn repair(&self) -> Result<Vec<String>> {
        let mut repaired = Vec::new();
        for (key, row) in self.store().traces()? {
            if !self.is_whole(key, row.as_ref())? {
                repaired.push(self.rewrite(key, row.as_ref()).await?);
            }
        }
        Ok(repaired)
    }

    fn is_whole(&self, key: Key, row: Option<&SessionRow>) -> Result<bool> {
        let Some(Ok(summary)) = row.map(load::summary) else { return Ok(false) };
        let mut state = State::default();
        let replayed = self.store().replay(key, true, None, |record| match parse(record) {
            Some(Logged::Event(event)) if event.seq != state.head + 1 => {
                Err(InvalidEntry("there is a gap"))
            }
            Some(entry) => load::apply(&mut state, entry),
            None => Err(InvalidEntry("an entry can't be read")),
        })?;
        Ok(replayed.is_ok() && state.origin.id == summary.id && state.head >= summary.head)
    }

    async fn rewrite(&self, key: Key, row: Option<&SessionRow>) -> Result<String> {
        let mut entries = Vec::new();
        let Ok(()) = self.store().replay(key, true, None, |record| {
            if let Some(entry) = parse(record) {
                entries.push(entry);
            }
            Ok::<(), Infallible>(())
        })?;
        let summary = row.and_then(|row| load::summary(row).ok());
        let origin = recover_origin(&entries, summary.as_ref());
        self.store().clear_log(key)?;
        let session = self.blank(&origin, self.store().log(key, 0));
        {
            let mut transaction = session.transaction()?;
            transaction.append_private(PrivateEntry::Origin(Box::new(origin)))?;
            for (index, entry) in entries.iter().enumerate() {
                match entry {
                    Logged::Event(event) => transaction.salvage(event, &entries[index + 1..])?,
                    Logged::Private(PrivateEntry::Origin(_)) => {}
                    // An entry that doesn't fit belonged to something that is lost.
                    Logged::Private(private) => _ = transaction.append_private(private.clone()),
                }
            }
            transaction.extend(closing::close_all(&transaction, &CUT_SHORT))?;
            if let Some(Session { name, title, settings, .. }) = summary {
                let mut known = SessionUpdated { name, title: Some(title), ..Default::default() };
                // The events that made the settings say more, as long as they are there.
                if transaction.settings == Default::default() {
                    known.settings = settings;
                }
                transaction.emit(known)?;
            }
            transaction.notice(Level::Warning, REPAIRED)?;
        }
        session.committed().await?;
        Ok(session.id.to_string())
    }
}

impl Transaction<'_> {
    /// Appends an event after making up for what it needs, or leaves it out if it has no place.
    fn salvage(&mut self, event: &Event, later: &[Logged]) -> Result<()> {
        let turn_id = event.turn_id.as_deref().unwrap_or_default();
        match &event.body {
            EventBody::TurnStarted(_) => {
                self.extend(closing::close_running(self, &CUT_SHORT))?;
                if !self.turns.knows(turn_id) {
                    self.append_private(PrivateEntry::TurnRequested(Arc::new(recover_request(
                        turn_id, later,
                    ))))?;
                }
            }
            // These events have no place if the start of their turn is lost.
            EventBody::UserMessage(_)
            | EventBody::AssistantDelta(_)
            | EventBody::ReasoningDelta(_)
            | EventBody::CallProgress(_)
            | EventBody::AssistantMessage(_)
            | EventBody::ToolStarted(_)
            | EventBody::ToolOutput(_)
            | EventBody::ToolFinished(_)
            | EventBody::CheckStarted(_)
            | EventBody::CheckFinished(_)
                if !self.turns.is_running(turn_id) =>
            {
                return Ok(());
            }
            EventBody::UserMessage(_)
                if self.turns.running.as_ref().is_some_and(|turn| turn.unsent.is_empty()) =>
            {
                self.append_private(PrivateEntry::Steer(
                    pending_message(event).unwrap_or_default(),
                ))?;
            }
            _ => {}
        }
        if self.append(event.clone()).is_err() && self.turns.is_running(turn_id) {
            // A call whose result is lost may be in the way.
            self.close_step()?;
            _ = self.append(event.clone());
        }
        Ok(())
    }
}

fn parse(record: Record) -> Option<Logged> {
    match record {
        Record::Event { json, .. } => serde_json::from_str(&json).ok().map(Logged::Event),
        Record::Private { json, .. } => serde_json::from_str(&json).ok().map(Logged::Private),
        Record::Blob { .. } | Record::Automation(_) => None,
    }
}

/// Takes the origin from the log, or else from the session's row. With neither, the session gets a new id.
fn recover_origin(entries: &[Logged], summary: Option<&Session>) -> Origin {
    if let Some(Logged::Private(PrivateEntry::Origin(origin))) = entries.first() {
        return Origin::clone(origin);
    }
    match summary.cloned() {
        Some(Session { id, cwd, worktree, parent_id, agent_type, created_at, .. }) => {
            Origin { id, cwd, worktree, parent_id, agent_type, resumable: None, created_at }
        }
        None => Origin { id: new_id(), cwd: "/".into(), created_at: now(), ..Origin::default() },
    }
}

/// What a turn was asked to do, as far as its events tell.
fn recover_request(turn_id: &str, later: &[Logged]) -> TurnRequest {
    let events = later.iter().filter_map(|entry| match entry {
        Logged::Event(event) => Some(&**event),
        Logged::Private(_) => None,
    });
    let message = events
        .take_while(|event| !matches!(event.body, EventBody::TurnStarted(_)))
        .filter(|event| event.turn_id.as_deref() == Some(turn_id))
        .find_map(pending_message);
    let kind = message.map_or(TurnKind::Resume, TurnKind::Answer);
    TurnRequest { turn_id: turn_id.into(), kind, ..TurnRequest::default() }
}

fn pending_message(event: &Event) -> Option<PendingMessage> {
    let EventBody::UserMessage(message) = &event.body else { return None };
    Some(PendingMessage {
        text: message.text.clone(),
        origin: message.origin.clone(),
        ..PendingMessage::default()
    })
}
