//! Makes a chat's calls to the daemon.

use std::cell::Cell;
use std::path::PathBuf;

use cxagent_protocol::client::Error;
use cxagent_protocol::*;
use tokio::sync::Mutex;

use super::message::{Farewell, Order, Query, Update};
use super::past::Past;
use crate::daemon::ReconnectingClient;
use crate::terminal::view::Panel;
use crate::terminal::widget::Submission;

const FILES_OFFERED: u32 = 30;
/// A server that takes longer is shown as starting.
const MCP_WAIT_MS: u64 = 500;

pub struct Caller {
    line: ReconnectingClient,
    session_id: String,
    cwd: PathBuf,
    /// The turns that this terminal has queued. The lock is fair, so that prompts and cancels
    /// take effect in the order of their keys.
    own_turns: Mutex<Vec<String>>,
    /// How many of this terminal's commands have no reply yet. A plugin's may take long.
    open_commands: Cell<usize>,
}

type Updates = Result<Vec<Update>, Error>;

impl Caller {
    pub fn new(line: &ReconnectingClient, session: &Session) -> Self {
        let session_id = session.id.clone();
        let cwd = session.cwd.clone();
        let (own_turns, open_commands) = Default::default();
        Self { line: line.clone(), session_id, cwd, own_turns, open_commands }
    }

    pub async fn carry_out(&self, order: Order) -> Vec<Update> {
        let done = match &order {
            Order::Prompt(submission) => self.prompt(submission).await,
            Order::Command(line) => self.command(line).await,
            Order::Continue => self.take_up().await,
            Order::Cancel(running) => self.cancel(running.clone()).await,
            Order::Answer(answer) => self.line.answer(answer.clone()).await.map(|()| Vec::new()),
            Order::SetEdits(mode) => self.set_edits(*mode).await,
        };
        done.unwrap_or_else(|error| {
            let repair = match order {
                Order::Prompt(Submission { text, .. }) => Some(Update::Unsent(vec![text])),
                Order::Command(line) => Some(Update::Output { line, text: String::new() }),
                Order::Answer(_) => Some(Update::AnswerRefused),
                _ => None,
            };
            repair.into_iter().chain([Update::Failed(error.to_string())]).collect()
        })
    }

    pub async fn read(&self, query: Query) -> Vec<Update> {
        let line = &self.line;
        let session_id = Some(self.session_id.clone());
        let update = match query {
            Query::Commands => (line.call_with_retry(ListCommands { session_id }).await)
                .map(|listed| Update::Commands(listed.commands)),
            Query::Config => line.call_with_retry(GetConfig::default()).await.map(Update::Config),
            Query::Files(query) => {
                self.files(&query, FILES_OFFERED).await.map(|files| Update::Files(query, files))
            }
            Query::Panel => Ok(Update::Panel(self.panel().await)),
            Query::Before(seq) => {
                let past = Past::read_whole(line, &self.session_id, seq).await;
                past.map(|past| Update::Past(seq, past))
            }
            Query::Session(session_id) => {
                match line.call_with_retry(GetSession { session_id }).await {
                    // What holds a slot need not be a session, and its id does as a name.
                    Err(error) if error.code() == Some(code::NOT_FOUND) => return Vec::new(),
                    session => session.map(|session| Update::Session(session.into())),
                }
            }
        };
        vec![update.unwrap_or_else(|error| Update::Failed(error.to_string()))]
    }

    async fn prompt(&self, submission: &Submission) -> Updates {
        self.line.revive();
        let mut own_turns = self.own_turns.lock().await;
        let mut attachments = Vec::new();
        for path in &submission.mentions {
            let file = Attachment::File(FileAttachment { path: path.into(), data: None });
            if !attachments.contains(&file) && self.files(path, 1).await?.contains(path) {
                attachments.push(file);
            }
        }
        let prompt = Prompt {
            session_id: self.session_id.clone(),
            text: submission.text.clone(),
            delivery: submission.is_steering.then_some(Delivery::Steer),
            attachments: Some(attachments),
            env: self.line.environment.clone(),
            // With a key, a prompt that a crash left unanswered can be sent again.
            key: Some(format!("{:032x}", fastrand::u128(..))),
            ..Default::default()
        };
        let prompted = self.line.call_with_retry(prompt).await?;
        if !prompted.queued && !submission.is_steering {
            own_turns.clear();
        }
        own_turns.push(prompted.turn_id);
        Ok(Vec::new())
    }

    async fn command(&self, line: &str) -> Updates {
        self.line.revive();
        let request = RunCommand {
            session_id: self.session_id.clone(),
            line: line.into(),
            env: self.line.environment.clone(),
            ..Default::default()
        };
        self.open_commands.update(|open| open + 1);
        let output = self.line.call(request).await;
        self.open_commands.update(|open| open - 1);
        let output = output?;
        self.own_turns.lock().await.extend(output.turn_id);
        let target = output.data.as_ref().and_then(|data| data["sessionId"].as_str());
        let farewell = match (line.split_whitespace().next(), target) {
            (Some("/exit"), _) => return Ok(vec![Update::Leave(Farewell::Closed)]),
            (Some("/sessions" | "/fork"), Some(id)) => Some(Farewell::GoTo(id.into())),
            _ => None,
        };
        let output = Update::Output { line: line.into(), text: output.text };
        Ok(std::iter::once(output).chain(farewell.map(Update::Leave)).collect())
    }

    async fn take_up(&self) -> Updates {
        self.line.revive();
        let session_id = self.session_id.clone();
        let env = self.line.environment.clone();
        let continued =
            self.line.call_with_retry(Continue { session_id, env, turn_id: None }).await?;
        self.own_turns.lock().await.push(continued.turn_id);
        Ok(Vec::new())
    }

    /// The newest goes first, so that none starts because the one before it has ended.
    async fn cancel(&self, running: Option<String>) -> Updates {
        // A prompt that waits for a command holds the lock, so the command ends first.
        if self.open_commands.get() > 0 {
            self.line
                .call_with_retry(CancelCommands { session_id: self.session_id.clone() })
                .await?;
        }
        let mut own_turns = self.own_turns.lock().await;
        own_turns.retain(|id| Some(id) != running.as_ref());
        let mut unsent = Vec::new();
        for id in own_turns.drain(..).rev().chain(running) {
            let request = Cancel { session_id: self.session_id.clone(), turn_id: Some(id) };
            match self.line.call_with_retry(request).await {
                Ok(cancelled) => _ = unsent.splice(..0, cancelled.unsent),
                Err(error) => {
                    return Ok(vec![Update::Unsent(unsent), Update::Failed(error.to_string())]);
                }
            }
        }
        Ok(vec![Update::Unsent(unsent)])
    }

    async fn set_edits(&self, mode: EditMode) -> Updates {
        let session_id = self.session_id.clone();
        let settings = Settings { edits: Some(mode), ..Default::default() };
        let request =
            ConfigureSession { session_id: session_id.clone(), settings, ..Default::default() };
        let Err(error) = self.line.call_with_retry(request).await else { return Ok(Vec::new()) };
        let session = self.line.call_with_retry(GetSession { session_id }).await?;
        Ok(vec![Update::Failed(error.to_string()), Update::Edits(session.settings.edits)])
    }

    async fn files(&self, query: &str, limit: u32) -> Result<Vec<String>, Error> {
        let path = self.cwd.clone();
        let query = query.into();
        let limit = Some(limit);
        Ok(self.line.call_with_retry(FindFiles { path, query, limit }).await?.files)
    }

    async fn panel(&self) -> Panel {
        let mut panel = Panel::default();
        match self.line.call_with_retry(ListRules { path: Some(self.cwd.clone()) }).await {
            Ok(listed) => panel.rules = listed.rules,
            Err(error) => panel.failures.push(error.to_string()),
        }
        let place = McpPlace { session_id: Some(self.session_id.clone()), cwd: None, env: None };
        match self
            .line
            .call_with_retry(ListMcpServers { place, wait_ms: Some(MCP_WAIT_MS), name: None })
            .await
        {
            Ok(report) => panel.servers = report.servers,
            Err(error) => panel.failures.push(error.to_string()),
        }
        panel
    }
}
