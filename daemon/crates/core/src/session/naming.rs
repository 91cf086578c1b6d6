//! Finding sessions by name or id, and keeping names unique.

use std::sync::Arc;

use cxagent_protocol::code;
use serde_json::json;

use super::error::{Error, Result};
use super::handle::SessionHandle;
use super::id::is_id;
use super::registry::{Registry, no_such_session};

const MAX_NAME_CHARS: usize = 100;
const MAX_CANDIDATES: u32 = 20;
/// A shorter text is more likely a mistyped name, and must not hit a session by chance.
const MIN_PREFIX_CHARS: usize = 6;

impl Registry {
    /// The session with this name, id or start of an id.
    pub fn open(&self, text: &str) -> Result<Arc<SessionHandle>> {
        self.load(&self.resolve(text)?)
    }

    /// The id that a name, an id or the start of one stands for.
    pub fn resolve(&self, text: &str) -> Result<String> {
        if self.in_memory(text).is_some() && !self.is_being_deleted(text) {
            return Ok(text.into());
        }
        if let Some(id) = self.id_of_name(text)? {
            return Ok(id);
        }
        if text.is_empty() {
            return Err(Error::invalid("sessionId is empty; give a session's name or id"));
        }
        if text.chars().count() < MIN_PREFIX_CHARS {
            return Err(Error::not_found(format!(
                "there is no session {text:?}, and the start of an id needs six characters; \
                 `cxagent sessions all` lists them"
            )));
        }
        let rows = self.store().with_id_prefix(&text.to_ascii_lowercase(), MAX_CANDIDATES)?;
        let mut ids: Vec<_> =
            rows.into_iter().map(|row| row.id).filter(|id| !self.is_being_deleted(id)).collect();
        if ids.len() > 1 {
            let message =
                format!("{text:?} could be any of {}; give more of the id", ids.join(", "));
            return Err(
                Error::new(code::AMBIGUOUS, message).with_data(json!({ "candidates": ids }))
            );
        }
        ids.pop().ok_or_else(|| no_such_session(text))
    }

    /// Lets `take` give a name to a session, while nobody else can. `take` gets the session that has
    /// the name now, and returns the one that has it afterwards.
    pub fn with_name(
        &self,
        name: &str,
        take: impl FnOnce(Option<Arc<SessionHandle>>) -> Result<Arc<SessionHandle>>,
    ) -> Result<Arc<SessionHandle>> {
        let _naming = self.naming.lock(name);
        let session = take(self.named(name)?)?;
        self.table.lock().names.insert(name.into(), session.id.clone());
        Ok(session)
    }

    /// The session that has this name now. A name that none may have is an error.
    pub fn named(&self, name: &str) -> Result<Option<Arc<SessionHandle>>> {
        check_name(name)?;
        match self.id_of_name(name)? {
            Some(id) => self.load(&id).map(Some),
            None => Ok(None),
        }
    }

    /// The id of the session that has this name.
    fn id_of_name(&self, name: &str) -> Result<Option<String>> {
        // Memory is ahead of the store, so a loaded session's own state decides.
        let has_name_in_memory = |id: &str| match self.if_active(id) {
            Ok(Some(session)) => Some(session.state().name.as_deref() == Some(name)),
            Ok(None) | Err(_) => None,
        };
        let recent = self.table.lock().names.get(name).cloned();
        let rows = self.store().named(name)?;
        if let Some(id) = recent
            && has_name_in_memory(&id) == Some(true)
            && !self.is_being_deleted(&id)
        {
            return Ok(Some(id.to_string()));
        }
        for row in rows {
            if has_name_in_memory(&row.id) != Some(false) && !self.is_being_deleted(&row.id) {
                return Ok(Some(row.id));
            }
        }
        Ok(None)
    }

    pub fn is_being_deleted(&self, id: &str) -> bool {
        self.table.lock().deleting.contains(id)
    }
}

fn check_name(name: &str) -> Result<()> {
    let problem = if name.trim().is_empty() || name.trim() != name {
        "must not be blank, or start or end with a space".into()
    } else if name.contains(char::is_control) {
        "must be one line without control characters".into()
    } else if name.chars().count() > MAX_NAME_CHARS {
        format!("may have at most {MAX_NAME_CHARS} characters")
    } else if is_id(name) {
        "must not have the form of an id, since it could hide another session".into()
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("a session's name {problem}")))
}
