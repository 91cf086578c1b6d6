//! Puts a session's asks to the editor, and takes a request back when another client answers first.

use std::collections::HashMap;

use agent_client_protocol::v1::schema::{self as acp, PermissionOption, PermissionOptionKind};
use anyhow::{Result, bail};
use cxagent_protocol::client::Error;
use cxagent_protocol::{
    Answer, Ask, AskKind, Decision, Event, EventBody, GetFolder, Level, Resolution, Session,
    TrustFolder, code,
};
use futures_util::future::{AbortHandle, Abortable, BoxFuture, abortable};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::editor::{Pane, notice};
use super::questions;
use super::updates::Updates;
use crate::daemon::DaemonClient;
use crate::render;

const TRUST: &str = "trust";

pub struct Asks {
    pane: Pane,
    /// Each with its turn. An ask in the history may have its answer further on, so they wait here.
    unasked: Vec<(Ask, String)>,
    /// Dropping a request makes the library tell the editor that it is cancelled.
    asked: HashMap<String, AbortHandle>,
    verdicts: FuturesUnordered<Abortable<BoxFuture<'static, Verdict>>>,
}

/// What the person in the editor made of an ask.
pub enum Verdict {
    Answered { answer: Answer, trusts_folder: bool },
    Dismissed { turn_id: String },
    Failed { ask_id: String, cause: anyhow::Error },
}

impl Asks {
    pub fn new(pane: Pane) -> Self {
        Self { pane, unasked: Vec::new(), asked: HashMap::new(), verdicts: FuturesUnordered::new() }
    }

    /// Starts with those that are open in this session.
    pub fn of(pane: Pane, session: &Session) -> Self {
        let turn_id = session.turn_id.clone().unwrap_or_default();
        let unasked = session.asks.iter().map(|ask| (ask.clone(), turn_id.clone())).collect();
        Self { unasked, ..Self::new(pane) }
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
                    self.pane.show(notice(Level::Info, text));
                }
            }
            _ => {}
        }
    }

    /// Sends a request for each ask that has none yet.
    pub async fn put(
        &mut self,
        link: &DaemonClient,
        session: &Session,
        updates: &mut Updates,
    ) -> Result<()> {
        if self.unasked.is_empty() {
            return Ok(());
        }
        // An ask must reach the editor even if the stored trust can't be read.
        let folder = link.call(GetFolder { path: session.cwd.clone() }).await;
        let is_undecided = folder.as_ref().is_ok_and(|folder| folder.trusted.is_none())
            && session.settings.trust.is_none()
            && !session.trusted;
        for (ask, turn_id) in self.unasked.drain(..) {
            let (update, card) = updates.calls.ask(&ask);
            self.pane.show(update);
            let ask_id = ask.ask_id.clone();
            let asking = put(self.pane.clone(), ask, turn_id, card, is_undecided);
            let (verdict, request) = abortable(asking.boxed());
            self.verdicts.push(verdict);
            self.asked.insert(ask_id, request);
        }
        Ok(folder.map(drop)?)
    }

    /// Gives `None` when no request is open. It is safe in `select!`.
    pub async fn next(&mut self) -> Option<Verdict> {
        loop {
            let Ok(verdict) = self.verdicts.next().await? else { continue };
            if let Verdict::Answered { answer, .. } = &verdict {
                self.asked.remove(&answer.ask_id);
            }
            return Some(verdict);
        }
    }
}

impl Verdict {
    /// Without an answer the ask stays open for the other clients.
    pub async fn deliver(self, link: &DaemonClient, session: &Session) -> Result<()> {
        let (mut answer, trusts_folder) = match self {
            Self::Answered { answer, trusts_folder } => (answer, trusts_folder),
            Self::Dismissed { .. } => return Ok(()),
            Self::Failed { ask_id, cause } => {
                let id = render::short_id(&ask_id);
                bail!("The editor gave no answer ({cause:#}); see `cxagent asks {id}`.");
            }
        };
        // Trust comes first, so that the turn's next call finds it.
        let trust = TrustFolder { path: session.cwd.clone(), trusted: true };
        let trusted = if trusts_folder { link.call(trust).await.map(drop) } else { Ok(()) };
        answer.session_id = session.id.clone();
        match link.call(answer).await {
            Err(error) if error.code() == Some(code::ALREADY_ANSWERED) => {}
            answered => _ = answered?,
        }
        trusted.map_err(Error::into)
    }
}

async fn put(
    pane: Pane,
    ask: Ask,
    turn_id: String,
    card: acp::ToolCallUpdate,
    is_undecided: bool,
) -> Verdict {
    let answered = match ask.kind {
        AskKind::Question => (questions::put(&pane, &ask, card).await).map(|answers| {
            answers.map(|answers| (Answer { answers: Some(answers), ..Default::default() }, false))
        }),
        _ => permit(&pane, &ask, card, is_undecided).await,
    };
    match answered {
        Ok(Some((mut answer, trusts_folder))) => {
            answer.ask_id = ask.ask_id;
            Verdict::Answered { answer, trusts_folder }
        }
        Ok(None) => Verdict::Dismissed { turn_id },
        Err(cause) => Verdict::Failed { ask_id: ask.ask_id, cause },
    }
}

/// Gives the answer, and whether the folder is to be trusted.
async fn permit(
    pane: &Pane,
    ask: &Ask,
    card: acp::ToolCallUpdate,
    is_undecided: bool,
) -> Result<Option<(Answer, bool)>> {
    use PermissionOptionKind::{AllowAlways, AllowOnce, RejectOnce};
    let always = ask.rule.as_ref().map(|rule| format!("Always allow {rule}"));
    let options = [
        Some(PermissionOption::new("allow", "Allow", AllowOnce)),
        always.map(|label| PermissionOption::new("always", label, AllowAlways)),
        is_undecided
            .then(|| PermissionOption::new(TRUST, "Allow, and trust this folder", AllowAlways)),
        Some(PermissionOption::new("deny", "Deny", RejectOnce)),
    ];
    let Some(choice) = pane.choose(card, options.into_iter().flatten().collect()).await? else {
        return Ok(None);
    };
    let trusts_folder = choice == TRUST;
    let decision = if trusts_folder { Decision::Allow } else { choice.parse()? };
    Ok(Some((Answer { decision: Some(decision), ..Default::default() }, trusts_folder)))
}
