//! Makes a chat's calls to the daemon.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};

use cxagent_protocol::client::Error;
use cxagent_protocol::*;
use tokio::sync::Mutex;

use super::log_segment::LogSegment;
use super::message::{Action, Errand, LeaveReason, Query, Update};
use super::{offers, own_commands};
use crate::daemon::ReconnectingClient;
use crate::terminal::prompts::{Files, new_prompt};
use crate::terminal::view::Panel;
use crate::terminal::widget::Submission;

const FILES_OFFERED: u32 = 30;
/// A server that takes longer is shown as starting.
const MCP_WAIT_MS: u64 = 500;
/// The terminal has a part in these commands, unless the user has one of the same name.
const YIELDING: [&str; 6] = ["copy", "export", "new", "quit", "resume", "rewind"];

pub struct Caller {
    client: ReconnectingClient,
    session_id: String,
    cwd: RefCell<PathBuf>,
    /// The turns that this terminal has queued. The lock is fair, so that prompts and cancels
    /// take effect in the order of their keys.
    own_turns: Mutex<Vec<String>>,
    /// How many of this terminal's commands have no reply yet. A plugin's may take long.
    open_commands: Cell<usize>,
    /// How often the user has stopped the commands.
    stops: Cell<u64>,
}

type Updates = Result<Vec<Update>, Error>;

impl Caller {
    pub fn new(client: &ReconnectingClient, session: &Session) -> Self {
        let session_id = session.id.clone();
        let cwd = RefCell::new(session.cwd.clone());
        Self {
            client: client.clone(),
            session_id,
            cwd,
            own_turns: Mutex::default(),
            open_commands: Cell::new(0),
            stops: Cell::new(0),
        }
    }

    /// A session moves, as when a merge removes its worktree.
    pub fn work_in(&self, cwd: &Path) {
        self.cwd.replace(cwd.into());
    }

    pub async fn perform(&self, action: Action) -> Vec<Update> {
        let done = match &action {
            Action::Prompt(submission) => self.prompt(submission).await,
            Action::Command(line, images) => self.command(line, images).await,
            Action::Shell(line) => self.run(line, &[]).await.map(|_| vec![Update::ShellEnded]),
            Action::StopCommands => self.stop_commands().await.map(|()| Vec::new()),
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
            Action::Command(line, _) => vec![Update::Output { line, text: String::new() }, failure],
            Action::Shell(line) => {
                vec![Update::ShellEnded, Update::Output { line, text: String::new() }, failure]
            }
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
                let found = Files { client, cwd: &self.cwd() }.find(&query, FILES_OFFERED).await;
                found.map(|files| Update::Files(query, files))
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
                    Ok(session) if session.id == self.session_id => {
                        let branch = Update::Branch(session.branch.clone());
                        return vec![branch, Update::Session(session.into())];
                    }
                    session => session.map(|session| Update::Session(session.into())),
                }
            }
        };
        vec![update.unwrap_or_else(|error| Update::Failed(error.to_string()))]
    }

    async fn prompt(&self, submission: &Submission) -> Updates {
        self.client.request_start();
        let mut own_turns = self.own_turns.lock().await;
        let cwd = self.cwd();
        let files = Files { client: &self.client, cwd: &cwd };
        let mentioned = files.attachments(&submission.mentions).await?;
        let prompt = Prompt {
            delivery: if submission.is_steering { Some(Delivery::Steer) } else { None },
            attachments: Some([submission.images.clone(), mentioned].concat()),
            ..new_prompt(&self.client, &self.session_id, &submission.text)
        };
        let prompted = self.client.call_with_retry(prompt).await?;
        if !prompted.queued && !submission.is_steering {
            own_turns.clear();
        }
        own_turns.push(prompted.turn_id);
        Ok(Vec::new())
    }

    async fn command(&self, line: &str, images: &[Attachment]) -> Updates {
        self.client.request_start();
        let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let name = name.trim_start_matches('/');
        let built_in = if self.is_replaced(name).await? { "" } else { name };
        let shown = |text| Update::Output { line: line.into(), text };
        match (built_in, argument.trim()) {
            ("resume", "") => return Ok(vec![Update::Errand(Errand::PickSession)]),
            ("copy", "") => {
                let answer = own_commands::last_answer(&self.client, &self.session_id).await?;
                return Ok(vec![match answer {
                    Some(text) => Update::Errand(Errand::Copy(text)),
                    None => shown("There is no answer to copy.".into()),
                }]);
            }
            ("copy", _) => return Ok(vec![Update::Failed("/copy takes no argument".into())]),
            ("export", file) => {
                return Ok(
                    match own_commands::export(&self.client, &self.session_id, file).await {
                        Ok(text) => vec![shown(text)],
                        Err(error) => {
                            vec![shown(String::new()), Update::Failed(format!("{error:#}"))]
                        }
                    },
                );
            }
            _ => {}
        }

        let output = self.run(if line == "/undo" { "/undo list" } else { line }, images).await?;
        if let Some(turn_id) = output.turn_id {
            self.own_turns.lock().await.push(turn_id);
        }
        let data = output.data.unwrap_or_default();
        let offer = match built_in {
            "model" => offers::models(&data),
            "undo" | "rewind" => offers::turns(&data),
            _ => None,
        };
        if let Some(chooser) = offer {
            return Ok(vec![Update::Offer(chooser.into())]);
        }
        Ok(match (built_in, data["sessionId"].as_str(), data["prompt"].as_str()) {
            ("exit" | "quit", ..) => vec![Update::Leave(LeaveReason::Closed)],
            ("sessions" | "fork" | "new" | "resume", Some(id), _) => {
                vec![shown(output.text), Update::Leave(LeaveReason::GoTo(id.into()))]
            }
            ("undo" | "rewind", _, Some(prompt)) => {
                vec![shown(output.text), Update::Unsent(vec![prompt.into()])]
            }
            _ => vec![shown(output.text)],
        })
    }

    /// Custom commands are files, which come and go, so this asks each time.
    async fn is_replaced(&self, name: &str) -> Result<bool, Error> {
        if !YIELDING.contains(&name) {
            return Ok(false);
        }
        let request = ListCommands { session_id: Some(self.session_id.clone()) };
        let commands = self.client.call_with_retry(request).await?.commands;
        Ok(commands.iter().any(|command| command.name == name && command.path.is_some()))
    }

    async fn run(&self, line: &str, images: &[Attachment]) -> Result<CommandOutput, Error> {
        self.client.request_start();
        let request = RunCommand {
            session_id: self.session_id.clone(),
            line: line.into(),
            env: self.client.environment.clone(),
            attachments: if images.is_empty() { None } else { Some(images.to_vec()) },
            ..Default::default()
        };
        self.open_commands.update(|open| open + 1);
        let stops = self.stops.get();
        let output = self.client.run_command(&request, || self.stops.get() != stops).await;
        self.open_commands.update(|open| open - 1);
        output
    }

    async fn stop_commands(&self) -> Result<(), Error> {
        self.stops.update(|stops| stops + 1);
        let request = CancelCommands { session_id: self.session_id.clone() };
        self.client.call_with_retry(request).await.map(drop)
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
            self.stop_commands().await?;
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

    fn cwd(&self) -> PathBuf {
        self.cwd.borrow().clone()
    }

    async fn panel(&self) -> Panel {
        let mut panel = Panel::default();
        match self.client.call_with_retry(ListRules { path: Some(self.cwd()) }).await {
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
