//! Puts a session's asks to the editor, and takes a request back when another client answers first.

use std::collections::HashMap;

use agent_client_protocol::v1::schema::{self as acp, PermissionOption, PermissionOptionKind};
use anyhow::{Result, bail};
use cxagent_protocol::{
    Answer, Ask, AskKind, Decision, Event, EventBody, GetFolder, Level, Resolution, Session,
    TrustFolder,
};
use futures_util::future::{AbortHandle, Abortable, BoxFuture, abortable};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::editor::{SessionView, notice};
use super::updates::Updates;
use super::{questions, texts};
use crate::daemon::ReconnectingClient;
use crate::render;

const TRUST: &str = "trust";

pub struct Asks {
    view: SessionView,
    /// The asks that have no request yet, each with its turn. One in the history may have its answer
    /// further on, so they wait here.
    unasked: Vec<(Ask, String)>,
    /// Dropping a request makes the library tell the editor that it is cancelled.
    asked: HashMap<String, AbortHandle>,
    responses: FuturesUnordered<Abortable<BoxFuture<'static, AskResponse>>>,
}

/// What the person in the editor made of an ask.
pub enum AskResponse {
    Answered { answer: Answer, trusts_folder: bool },
    Dismissed { turn_id: String },
    Failed { ask_id: String, cause: anyhow::Error },
}

impl Asks {
    pub fn new(view: SessionView) -> Self {
        Self {
            view,
            unasked: Vec::new(),
            asked: HashMap::new(),
            responses: FuturesUnordered::new(),
        }
    }

    /// Starts with those that are open in this session.
    pub fn of(view: SessionView, session: &Session) -> Self {
        let turn_id = session.turn_id.clone().unwrap_or_default();
        let unasked = session.asks.iter().map(|ask| (ask.clone(), turn_id.clone())).collect();
        Self { unasked, ..Self::new(view) }
    }

    pub fn observe(&mut self, event: &Event) {
        match &event.body {
            EventBody::Ask(ask) => {
                self.unasked.push((ask.clone(), event.turn_id.clone().unwrap_or_default()));
            }
            EventBody::AskClosed(closed) => {
                self.unasked.retain(|(ask, _)| ask.ask_id != closed.ask_id);
                let Some(request) = self.asked.remove(&closed.ask_id) else { return };
                request.abort();
                if closed.decision != Resolution::Withdrawn {
                    let text = format!("Answered in another client: {}", closed.decision);
                    self.view.show(notice(Level::Info, text));
                }
            }
            _ => {}
        }
    }

    /// Sends a request for each ask that has none yet.
    pub async fn send_requests(
        &mut self,
        client: &ReconnectingClient,
        session: &Session,
        updates: &mut Updates,
    ) -> Result<()> {
        if self.unasked.is_empty() {
            return Ok(());
        }
        // An ask must reach the editor even if the stored trust can't be read.
        let folder = client.call(GetFolder { path: session.cwd.clone() }).await;
        let is_undecided = folder.as_ref().is_ok_and(|folder| folder.trusted.is_none())
            && session.settings.trust.is_none()
            && !session.trusted;
        for (ask, turn_id) in self.unasked.drain(..) {
            updates.calls.texts = texts::proposed(client, &session.id, &ask).await;
            let (update, card) = updates.calls.ask(&ask);
            self.view.show(update);
            let ask_id = ask.ask_id.clone();
            let asking = ask_editor(self.view.clone(), ask, turn_id, card, is_undecided);
            let (response, request) = abortable(asking.boxed());
            self.responses.push(response);
            self.asked.insert(ask_id, request);
        }
        Ok(folder.map(drop)?)
    }

    /// Gives `None` when no request is open. It is safe in `select!`.
    pub async fn next(&mut self) -> Option<AskResponse> {
        loop {
            let Ok(response) = self.responses.next().await? else { continue };
            if let AskResponse::Answered { answer, .. } = &response {
                self.asked.remove(&answer.ask_id);
            }
            return Some(response);
        }
    }
}

impl AskResponse {
    /// Without an answer the ask stays open for the other clients.
    pub async fn deliver(self, client: &ReconnectingClient, session: &Session) -> Result<()> {
        let (mut answer, trusts_folder) = match self {
            Self::Answered { answer, trusts_folder } => (answer, trusts_folder),
            Self::Dismissed { .. } => return Ok(()),
            Self::Failed { ask_id, cause } => {
                let id = render::short_id(&ask_id);
                bail!("The editor gave no answer ({cause:#}); see `cxagent asks {id}`.");
            }
        };
        // Trust comes first, so that the turn's next call finds it.
        let trust = TrustFolder { path: session.cwd.clone(), trusted: true, contained: None };
        let trusted = if trusts_folder { client.call(trust).await.map(drop) } else { Ok(()) };
        answer.session_id = session.id.clone();
        client.answer(answer).await?;
        Ok(trusted?)
    }
}

async fn ask_editor(
    view: SessionView,
    ask: Ask,
    turn_id: String,
    card: acp::ToolCallUpdate,
    is_undecided: bool,
) -> AskResponse {
    let answered = match ask.kind {
        AskKind::Question => ask_questions(&view, &ask, card).await,
        AskKind::Plan => ask_for_approval(&view, &ask, card).await,
        _ => ask_permission(&view, &ask, card, is_undecided).await,
    };
    match answered {
        Ok(Some((mut answer, trusts_folder))) => {
            answer.ask_id = ask.ask_id;
            AskResponse::Answered { answer, trusts_folder }
        }
        Ok(None) => AskResponse::Dismissed { turn_id },
        Err(cause) => AskResponse::Failed { ask_id: ask.ask_id, cause },
    }
}

async fn ask_questions(
    view: &SessionView,
    ask: &Ask,
    card: acp::ToolCallUpdate,
) -> Result<Option<(Answer, bool)>> {
    let Some(answers) = questions::put(view, ask, card).await? else { return Ok(None) };
    Ok(Some((Answer { answers: Some(answers), ..Default::default() }, false)))
}

/// ACP's request takes no text, so a remark on the plan comes as the next prompt.
async fn ask_for_approval(
    view: &SessionView,
    ask: &Ask,
    card: acp::ToolCallUpdate,
) -> Result<Option<(Answer, bool)>> {
    use PermissionOptionKind::{AllowOnce, RejectOnce};
    let mut options = vec![PermissionOption::new("allow", "Approve", AllowOnce)];
    for mode in ask.edit_modes.iter().flatten() {
        let name = format!("Approve, in the edit mode {mode}");
        options.push(PermissionOption::new(mode.clone(), name, AllowOnce));
    }
    options.push(PermissionOption::new("deny", "Keep planning", RejectOnce));
    let Some(choice) = view.choose(card, options).await? else { return Ok(None) };
    let (decision, edits) = match choice.parse() {
        Ok(decision) => (decision, None),
        Err(_) => (Decision::Allow, Some(choice.parse()?)),
    };
    Ok(Some((Answer { decision: Some(decision), edits, ..Default::default() }, false)))
}

/// Gives the answer, and whether the folder is to be trusted.
async fn ask_permission(
    view: &SessionView,
    ask: &Ask,
    card: acp::ToolCallUpdate,
    is_undecided: bool,
) -> Result<Option<(Answer, bool)>> {
    use PermissionOptionKind::{AllowAlways, AllowOnce, RejectOnce};
    let mut options = vec![PermissionOption::new("allow", "Allow", AllowOnce)];
    if let Some(rule) = &ask.rule {
        options.push(PermissionOption::new("always", format!("Always allow {rule}"), AllowAlways));
    }
    if is_undecided {
        options.push(PermissionOption::new(TRUST, "Allow, and trust this folder", AllowAlways));
    }
    options.push(PermissionOption::new("deny", "Deny", RejectOnce));
    let Some(choice) = view.choose(card, options).await? else {
        return Ok(None);
    };
    let trusts_folder = choice == TRUST;
    let decision = if trusts_folder { Decision::Allow } else { choice.parse()? };
    Ok(Some((Answer { decision: Some(decision), ..Default::default() }, trusts_folder)))
}
