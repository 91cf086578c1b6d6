//! Makes a chat's calls to the daemon.

use std::cell::Cell;
use std::path::PathBuf;

use cxagent_protocol::client::Error;
use cxagent_protocol::*;
use tokio::sync::Mutex;

use super::log_segment::LogSegment;
use super::message::{Action, LeaveReason, Query, Update};
use crate::daemon::ReconnectingClient;
use crate::terminal::view::Panel;
use crate::terminal::widget::Submission;

const FILES_OFFERED: u32 = 30;
/// A server that takes longer is shown as starting.
const MCP_WAIT_MS: u64 = 500;

pub struct Caller {
    client: ReconnectingClient,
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
    pub fn new(client: &ReconnectingClient, session: &Session) -> Self {
        let session_id = session.id.clone();
        let cwd = session.cwd.clone();
        Self {
            client: client.clone(),
            session_id,
            cwd,
            own_turns: Mutex::default(),
            open_commands: Cell::new(0),
        }
    }

    pub async fn perform(&self, action: Action) -> Vec<Update> {
        let done = match &action {
            Action::Prompt(submission) => self.prompt(submission).await,
            Action::Command(line) => self.command(line).await,
            Action::Continue => self.continue_turn().await,
            Action::Cancel(running) => self.cancel(running.clone()).await,
            Action::Answer(answer) => self.client.answer(answer.clone()).await.map(|()| Vec::new()),
            Action::SetEdits(mode) => self.set_edits(*mode).await,
        };
        let failure = match done {
            Ok(updates) => return updates,
            Err(error) => Update::Failed(error.to_string()),
        };
        match action {
            Action::Prompt(submission) => vec![Update::Unsent(vec![submission.text]), failure],
            Action::Command(line) => vec![Update::Output { line, text: String::new() }, failure],
            Action::Answer(_) => vec![Update::AnswerRefused, failure],
            _ => vec![failure],
        }
    }

    pub async fn read(&self, query: Query) -> Vec<Update> {
        let client = &self.client;
        let session_id = Some(self.session_id.clone());
        let update = match query {
            Query::Commands => {
                let listed = client.call_with_retry(ListCommands { session_id }).await;
                listed.map(|listed| Update::Commands(listed.commands))
            }
            Query::Config => client.call_with_retry(GetConfig::default()).await.map(Update::Config),
            Query::Files(query) => {
                self.files(&query, FILES_OFFERED).await.map(|files| Update::Files(query, files))
            }
            Query::Panel => Ok(Update::Panel(self.panel().await)),
            Query::Before(seq) => {
                let segment = LogSegment::read_whole(client, &self.session_id, seq).await;
                segment.map(|segment| Update::LogSegment(seq, segment))
            }
            Query::Session(session_id) => {
                match client.call_with_retry(GetSession { session_id }).await {
                    // What holds a slot need not be a session, and its id does as a name.
                    Err(error) if error.code() == Some(code::NOT_FOUND) => return Vec::new(),
                    session => session.map(|session| Update::Session(session.into())),
                }
            }
        };
        vec![update.unwrap_or_else(|error| Update::Failed(error.to_string()))]
    }

    async fn prompt(&self, submission: &Submission) -> Updates {
        self.client.request_start();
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
            delivery: if submission.is_steering { Some(Delivery::Steer) } else { None },
            attachments: Some(attachments),
            env: self.client.environment.clone(),
            // With a key, a prompt that a crash left unanswered can be sent again.
            key: Some(format!("{:032x}", fastrand::u128(..))),
            ..Default::default()
        };
        let prompted = self.client.call_with_retry(prompt).await?;
        if !prompted.queued && !submission.is_steering {
            own_turns.clear();
        }
        own_turns.push(prompted.turn_id);
        Ok(Vec::new())
    }

    async fn command(&self, line: &str) -> Updates {
        self.client.request_start();
        let request = RunCommand {
            session_id: self.session_id.clone(),
            line: line.into(),
            env: self.client.environment.clone(),
            ..Default::default()
        };
        self.open_commands.update(|open| open + 1);
        let output = self.client.call(request).await;
        self.open_commands.update(|open| open - 1);
        let output = output?;
        let mut own_turns = self.own_turns.lock().await;
        if let Some(turn_id) = output.turn_id {
            own_turns.push(turn_id);
        }
        let target = output.data.as_ref().and_then(|data| data["sessionId"].as_str());
        let shown = Update::Output { line: line.into(), text: output.text };
        Ok(match (line.split_whitespace().next(), target) {
            (Some("/exit"), _) => vec![Update::Leave(LeaveReason::Closed)],
            (Some("/sessions" | "/fork"), Some(id)) => {
                vec![shown, Update::Leave(LeaveReason::GoTo(id.into()))]
            }
            (Some("/undo"), _) => {
                let prompt = output.data.as_ref().and_then(|data| data["prompt"].as_str());
                vec![shown, Update::Unsent(Vec::from_iter(prompt.map(String::from)))]
            }
            _ => vec![shown],
        })
    }

    async fn continue_turn(&self) -> Updates {
        self.client.request_start();
        let session_id = self.session_id.clone();
        let env = self.client.environment.clone();
        let continued =
            self.client.call_with_retry(Continue { session_id, env, turn_id: None }).await?;
        self.own_turns.lock().await.push(continued.turn_id);
        Ok(Vec::new())
    }

    /// The newest goes first, so that none starts because the one before it has ended.
    async fn cancel(&self, running: Option<String>) -> Updates {
        // A prompt that waits for a command holds the lock, so the command ends first.
        if self.open_commands.get() > 0 {
            self.client
                .call_with_retry(CancelCommands { session_id: self.session_id.clone() })
                .await?;
        }
        let mut own_turns = self.own_turns.lock().await;
        own_turns.retain(|id| Some(id) != running.as_ref());
        let mut unsent = Vec::new();
        for id in own_turns.drain(..).rev().chain(running) {
            let request = Cancel { session_id: self.session_id.clone(), turn_id: Some(id) };
            match self.client.call_with_retry(request).await {
                Ok(cancelled) => unsent = [cancelled.unsent, unsent].concat(),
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
        let Err(error) = self.client.call_with_retry(request).await else { return Ok(Vec::new()) };
        let session = self.client.call_with_retry(GetSession { session_id }).await?;
        Ok(vec![Update::Failed(error.to_string()), Update::Edits(session.settings.edits)])
    }

    async fn files(&self, query: &str, limit: u32) -> Result<Vec<String>, Error> {
        let path = self.cwd.clone();
        let query = query.into();
        let limit = Some(limit);
        Ok(self.client.call_with_retry(FindFiles { path, query, limit }).await?.files)
    }

    async fn panel(&self) -> Panel {
        let mut panel = Panel::default();
        match self.client.call_with_retry(ListRules { path: Some(self.cwd.clone()) }).await {
            Ok(listed) => panel.rules = listed.rules,
            Err(error) => panel.failures.push(error.to_string()),
        }
        let place = McpPlace { session_id: Some(self.session_id.clone()), cwd: None, env: None };
        match self
            .client
            .call_with_retry(ListMcpServers { place, wait_ms: Some(MCP_WAIT_MS), name: None })
            .await
        {
            Ok(report) => panel.servers = report.servers,
            Err(error) => panel.failures.push(error.to_string()),
        }
        panel
    }
}
