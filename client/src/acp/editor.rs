//! The other end: what it can do, and how it is told things.
//!
//! Sending fails only once the editor is gone, and then the bridge is about to end.

use agent_client_protocol::Client;
use agent_client_protocol::v1::schema::{self as acp, ErrorCode, SessionId, SessionUpdate};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use anyhow::{Result, ensure};
use cxagent_protocol::client::Error;
use cxagent_protocol::{Level, code};
use serde_json::Value;

#[derive(Clone)]
pub struct Editor {
    pub connection: ConnectionTo<Client>,
    pub capabilities: acp::ClientCapabilities,
}

/// Where the editor shows one session.
#[derive(Clone)]
pub struct SessionView {
    pub editor: Editor,
    /// As the editor calls the session, which may be by its name.
    pub id: SessionId,
}

impl Editor {
    pub fn new(connection: ConnectionTo<Client>) -> Self {
        Self { connection, capabilities: acp::ClientCapabilities::default() }
    }

    pub fn view(&self, id: SessionId) -> SessionView {
        SessionView { editor: self.clone(), id }
    }

    pub fn has_forms(&self) -> bool {
        self.capabilities.elicitation.as_ref().is_some_and(|modes| modes.supports_form())
    }

    fn has_notices(&self) -> bool {
        self.capabilities.session.as_ref().is_some_and(|session| session.notices.is_some())
    }
}

impl SessionView {
    pub fn show(&self, update: SessionUpdate) {
        let update = match update {
            SessionUpdate::Notice(notice) if !self.editor.has_notices() => as_text(notice),
            other => other,
        };
        let notification = acp::SessionNotification::new(self.id.clone(), update);
        let _ = self.editor.connection.send_notification(notification);
    }

    pub fn show_all(&self, updates: impl IntoIterator<Item = SessionUpdate>) {
        for update in updates {
            self.show(update);
        }
    }

    /// Gives the id of the option that the person picks, or `None` if the request is dismissed.
    pub async fn choose(
        &self,
        card: acp::ToolCallUpdate,
        options: Vec<acp::PermissionOption>,
    ) -> Result<Option<String>> {
        let offered = options.iter().map(|option| option.option_id.clone()).collect::<Vec<_>>();
        let request = acp::RequestPermissionRequest::new(self.id.clone(), card, options);
        let reply = self.editor.connection.send_request(request).block_task().await?;
        let acp::RequestPermissionOutcome::Selected(selected) = reply.outcome else {
            return Ok(None);
        };
        let choice = selected.option_id;
        ensure!(offered.contains(&choice), "the option {choice} was not offered");
        Ok(Some(choice.to_string()))
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.show(notice(Level::Warning, text));
    }
}

pub fn notice(level: Level, text: impl Into<String>) -> SessionUpdate {
    let severity = match level {
        Level::Info | Level::Unknown => acp::NoticeSeverity::Info,
        Level::Warning => acp::NoticeSeverity::Warning,
        Level::Error => acp::NoticeSeverity::Error,
    };
    SessionUpdate::Notice(acp::Notice::new(severity, text))
}

/// Mere information goes with the thoughts, so that it is no part of the answer.
fn as_text(notice: acp::Notice) -> SessionUpdate {
    let chunk = acp::ContentChunk::new(format!("\n\n{}\n\n", notice.title).into());
    match notice.severity {
        acp::NoticeSeverity::Info => SessionUpdate::AgentThoughtChunk(chunk),
        _ => SessionUpdate::AgentMessageChunk(chunk),
    }
}

pub fn respond(responder: Responder, reply: Result<Value>) {
    let _ = responder.respond_with_result(reply.map_err(|error| failure(error).into()));
}

pub fn invalid(message: impl Into<String>) -> acp::Error {
    acp::Error::new(ErrorCode::InvalidParams.into(), message)
}

/// The daemon's own codes mean other things in ACP. The cause goes in `message`, which editors show.
fn failure(error: anyhow::Error) -> acp::Error {
    let kind = match error.downcast_ref::<Error>().and_then(Error::code) {
        Some(code::NOT_FOUND) => ErrorCode::ResourceNotFound,
        Some(code::INVALID_PARAMS | code::AMBIGUOUS | code::OVER_LIMIT) => ErrorCode::InvalidParams,
        _ => ErrorCode::InternalError,
    };
    error.downcast().unwrap_or_else(|error| acp::Error::new(kind.into(), format!("{error:#}")))
}
