//! `cxagent` without a command, `cxagent attach` and `cxagent top`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cxagent_protocol::{
    ConfigureSession, EditMode, GetConfig, GetFolder, GetSession, ListSessions, SandboxMode,
    Session, SessionKind, Settings,
};

use super::last_session;
use super::setup::Setup;
use crate::daemon::{Daemon, ReconnectingClient, WhileOffline};
use crate::exit::Exit;
use crate::flags::{SessionFlags, TurnFlags};
use crate::input;
use crate::output::{self, BOLD, Line};
use crate::terminal::{self, ThemeFlag, Tty};

#[derive(clap::Args, Default, PartialEq)]
pub struct Start {
    /// The first prompt, in quotes
    #[arg(value_name = "PROMPT")]
    pub words: Vec<String>,
    /// Go on in this folder's last session
    #[arg(short = 'c', long = "continue", conflicts_with_all = ["resume", "named", "worktree"])]
    continues: bool,
    /// Print the answer and exit: the same as `cxagent run`
    #[arg(short, long)]
    print: bool,
    /// Go back to a session. Without an id, pick one from a list
    #[arg(long, value_name = "ID", value_parser = input::id, conflicts_with = "worktree")]
    resume: Option<Option<String>>,
    /// Go on in the session of this name, or start one with it
    #[arg(id = "named", long = "session", value_name = "NAME", value_parser = input::id)]
    #[arg(conflicts_with = "resume")]
    name: Option<String>,
    /// Work in this folder; with --resume ID, move the session there [default: the current one]
    // Under the id `cwd`, clap would copy a subcommand's global `--cwd` up to here.
    #[arg(id = "start_in", long = "cwd", value_name = "DIR")]
    cwd: Option<PathBuf>,
    #[command(flatten)]
    session: SessionFlags,
    #[command(flatten)]
    limits: TurnFlags,
    #[command(flatten)]
    theme: ThemeFlag,
}

impl Start {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        // By itself, the flag has become `run` before the arguments were parsed.
        if self.print {
            return Err(Exit::Usage.because("write -p apart from other flags"));
        }
        Tty::require("cxagent run PROMPT")?;
        let cwd = input::folder(self.cwd.as_deref())?;
        let settings = self.limits.add_to(self.session.settings())?;
        let prompt = if self.words.is_empty() { None } else { Some(self.words.join(" ")) };
        let client = daemon.connect().await?;
        let config = client.call(GetConfig::default()).await?;
        self.theme.apply(&config);
        let mut resume = self.resume.clone();
        if self.continues {
            resume = Some(Some(last_session::find(&client, &cwd).await?));
        }
        if !config.exists && resume.is_none() && settings.provider.is_none() {
            output::note(Line::new(BOLD, "Welcome to cxagent. First it needs a model."));
            Setup::default().configure(&client).await?;
        }
        let client = ReconnectingClient::new(client, WhileOffline::Wait);
        Tty::with(async |tty| {
            let session = match resume {
                None => self.create(tty, &client, cwd.clone(), settings.clone()).await?,
                Some(None) => {
                    get(&client, terminal::pick_session(tty, &client, &cwd, None).await?).await?
                }
                Some(id) => get(&client, id).await?,
            };
            let Some(session) = session else { return Ok(Exit::Cancelled) };
            // Without an id, the folder only says whose sessions to offer.
            let moves = self.cwd.is_some() && matches!(self.resume, Some(Some(_)));
            if moves || (session.created != Some(true) && settings != Settings::default()) {
                let request = ConfigureSession {
                    session_id: session.id.clone(),
                    cwd: if moves { Some(cwd) } else { None },
                    settings: with_rules_of(&session, settings),
                    ..Default::default()
                };
                client.call_with_retry(request).await?;
            }
            terminal::attach(tty, daemon, &client, &session.id, false, prompt).await
        })
        .await
    }

    /// Gives no session if the user leaves at a question.
    async fn create(
        &self,
        tty: &mut Tty,
        client: &ReconnectingClient,
        cwd: PathBuf,
        settings: Settings,
    ) -> Result<Option<Session>> {
        let mut folder = client.call_with_retry(GetFolder { path: cwd.clone() }).await?;
        if folder.trusted.is_none() && settings.trust.is_none() {
            let Some(answer) = terminal::ask_for_trust(tty, &folder.path).await? else {
                return Ok(None);
            };
            folder = client.call_with_retry(answer).await?;
        }
        if !terminal::ask_for_approval(tty, client, &cwd).await? {
            return Ok(None);
        }
        let mut request = self.session.create(cwd, self.name.clone());
        request.settings = settings;
        let sandbox = request.settings.sandbox.as_ref().and_then(|sandbox| sandbox.mode);
        if folder.contained == Some(true) && sandbox != Some(SandboxMode::Off) {
            request.settings.edits.get_or_insert(EditMode::Contained);
        }
        if let Some(name) = self.name.clone()
            && let Ok(known) = client.call_with_retry(GetSession { session_id: name }).await
            && known.name == self.name
        {
            // The session keeps its own settings, apart from those that the flags change later.
            request.settings = Settings::default();
        }
        request.env = client.environment.clone();
        Ok(Some(client.call(request).await?))
    }
}

async fn get(client: &ReconnectingClient, id: Option<String>) -> Result<Option<Session>> {
    let Some(session_id) = id else { return Ok(None) };
    Ok(Some(client.call_with_retry(GetSession { session_id }).await?))
}

/// A list of rules replaces the session's, but a flag must only add to it.
fn with_rules_of(session: &Session, mut settings: Settings) -> Settings {
    let kept = &session.settings;
    for (rules, kept) in [(&mut settings.allow, &kept.allow), (&mut settings.deny, &kept.deny)] {
        if let (Some(rules), Some(kept)) = (rules, kept) {
            rules.retain(|rule| !kept.contains(rule));
            rules.splice(..0, kept.iter().cloned());
        }
    }
    settings
}

/// Join a session in the interactive terminal, whether it is running or not
#[derive(clap::Args)]
pub struct Attach {
    /// A session's name, its id, or the start of its id [default: the one you last worked in here]
    #[arg(value_parser = input::id)]
    id: Option<String>,
    /// Only read: send nothing, and answer nothing
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    theme: ThemeFlag,
}

impl Attach {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        Tty::require("cxagent log --follow ID")?;
        let client = connect(daemon, &self.theme).await?;
        let id = match self.id {
            Some(id) => id,
            None => last_worked_in(&client, &input::folder(None)?).await?,
        };
        Tty::with(async |tty| terminal::attach(tty, daemon, &client, &id, self.watch, None).await)
            .await
    }
}

/// Run all sessions from one screen: start, answer, review and merge
#[derive(clap::Args)]
pub struct Top {
    #[command(flatten)]
    theme: ThemeFlag,
}

impl Top {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        Tty::require("cxagent sessions all")?;
        let client = connect(daemon, &self.theme).await?;
        let folder = input::folder(None)?;
        Tty::with(async |tty| terminal::top(tty, daemon, &client, folder).await).await?;
        Ok(Exit::Success)
    }
}

async fn connect(daemon: &Daemon, theme: &ThemeFlag) -> Result<ReconnectingClient> {
    let client = daemon.connect().await?;
    theme.apply(&client.call(GetConfig::default()).await?);
    Ok(ReconnectingClient::new(client, WhileOffline::Wait))
}

/// How unlikely it is that a person means this session. One that they worked in has 0.
fn rank(session: &Session) -> u8 {
    let is_empty = session.turn_id.is_none() && session.last_outcome.is_none();
    match session.kind {
        _ if is_empty => 3,
        None => 0,
        Some(SessionKind::OneShot) if session.name.is_none() => 2,
        Some(_) => 1,
    }
}

/// The folder's newest session of the best rank.
async fn last_worked_in(client: &ReconnectingClient, folder: &Path) -> Result<String> {
    let mut request =
        ListSessions { cwd: Some(folder.into()), worktrees: Some(true), ..Default::default() };
    let mut best: Option<Session> = None;
    loop {
        let page = client.call_with_retry(request.clone()).await?;
        best = best.into_iter().chain(page.sessions).min_by_key(rank);
        request.cursor = page.next_cursor;
        if request.cursor.is_none() || best.as_ref().is_some_and(|best| rank(best) == 0) {
            break;
        }
    }
    best.map(|session| session.id).ok_or_else(|| {
        Exit::Usage.because(
            "this folder has no session; `cxagent` starts one, and `cxagent top` lists all",
        )
    })
}
