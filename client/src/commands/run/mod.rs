//! `cxagent run`.

mod command;
mod message;
mod steering;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use cxagent_protocol::client::Error;
use cxagent_protocol::{
    Budget, CloseSession, CommandOutput, ConfigureSession, DeleteSession, Delivery, EventBody,
    Outcome, Prompt, ReadEvents, Session, SessionKind, Settings, Shutdown, Status, Until,
};

use super::last_session;
use super::models::note_unconfigured;
use crate::daemon::{Daemon, DaemonClient};
use crate::exit::Exit;
use crate::flags::{self, SessionFlags, TurnFlags, parse_cost};
use crate::turn::{self, Dialog, Turn, ViewFlags, Watchdog, parse_seconds};
use crate::{input, output, render};
use message::Message;

const EXAMPLES: &str = "\
Examples:
  cxagent run --trust 'fix the failing test'
  cxagent run --trust --until 'cargo test' 'port the parser'
  git diff | cxagent run 'review this'
  cxagent run --session docs --allow 'run_shell(make *)' 'rebuild the manual'
  id=$(cxagent run --detach 'port the parser') && cxagent wait \"$id\"

Exit codes:
  0  completed                      4    capped, stuck, or the check fails
  1  failed or interrupted          5    no daemon
  2  bad usage, config or session   124  timed out
  3  completed, with a call denied  130  cancelled";

/// Run one turn, and print its answer
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    #[command(flatten)]
    message: Message,
    #[command(flatten)]
    view: ViewFlags,
    /// Print the session's id and return at once
    #[arg(long)]
    detach: bool,
    /// Cancel the turn after this long, and exit with 124
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    /// Leave the session open, so that its jobs, such as servers, run on
    #[arg(long)]
    keep_jobs: bool,
    /// Use a private daemon and state, which end with this command
    #[arg(long, conflicts_with_all = ["detach", "keep_jobs", "kept"])]
    ephemeral: bool,

    /// Continue the session of this name, or create it
    #[arg(long, value_name = "NAME", value_parser = input::id, group = "kept")]
    #[arg(help_heading = "Session")]
    session: Option<String>,
    /// Continue an existing session, in any folder
    #[arg(long, value_name = "ID", value_parser = input::id, group = "kept")]
    #[arg(conflicts_with = "worktree", help_heading = "Session")]
    resume: Option<String>,
    /// Continue this folder's last session
    #[arg(short = 'c', long = "continue", group = "kept")]
    #[arg(conflicts_with = "worktree", help_heading = "Session")]
    continues: bool,
    /// Join the session's running turn, if it has one
    #[arg(long, requires = "kept", help_heading = "Session")]
    steer: bool,
    /// Work in this folder; with --resume, move the session there [default: the current one]
    #[arg(long, value_name = "DIR", help_heading = "Session")]
    cwd: Option<PathBuf>,
    /// Give the session this label, by which `sessions` finds it; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = flags::label, help_heading = "Session")]
    label: Vec<(String, String)>,
    #[command(flatten, next_help_heading = "Session")]
    session_flags: SessionFlags,

    #[command(flatten, next_help_heading = "For this turn only")]
    turn_flags: TurnFlags,
    /// Stop once this many tokens are spent, input plus output
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    #[arg(help_heading = "For this turn only")]
    max_tokens: Option<u64>,
    /// Stop before more than this is spent, in the currency of the prices (USD by default)
    #[arg(long, value_name = "AMOUNT", value_parser = parse_cost)]
    #[arg(help_heading = "For this turn only")]
    max_cost: Option<f64>,
    /// Run this command when the model has answered, and have it go on until the command passes
    #[arg(long, value_name = "COMMAND", help_heading = "For this turn only")]
    until: Option<String>,
    /// Run the command of --until at most this often [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    #[arg(requires = "until", help_heading = "For this turn only")]
    tries: Option<u32>,
}

enum Started {
    Turn(Box<Turn>),
    /// The prompt was a command that needs no model.
    NoTurn(CommandOutput),
}

impl Run {
    pub async fn execute(mut self, daemon: &Daemon) -> Result<Exit> {
        let watchdog = Watchdog::start(self.timeout)?;
        let (prompt, has_read_stdin) = self.message.read(daemon)?;
        if self.continues {
            let folder = input::folder(self.cwd.take().as_deref())?;
            self.resume = Some(last_session::find(&daemon.connect().await?, &folder).await?);
        }
        if !self.ephemeral {
            return self.run(daemon, prompt, has_read_stdin, watchdog).await;
        }
        self.view.is_ephemeral = true;
        let private = daemon.ephemeral()?;
        let exit = self.run(&private, prompt, has_read_stdin, watchdog).await;
        if let Err(error) = stop(&private).await {
            output::notes(render::warning(&format!("can't stop the private daemon: {error:#}")));
        }
        exit
    }

    async fn run(
        &self,
        daemon: &Daemon,
        mut prompt: Prompt,
        has_read_stdin: bool,
        watchdog: Watchdog,
    ) -> Result<Exit> {
        let mut dialog = Dialog::open(has_read_stdin);
        self.apply_flags(&mut prompt, &dialog)?;
        let mut client = daemon.connect().await?;

        watchdog.expect_turn();
        let needs_answer = prompt.output_schema.is_some();
        let needs_check = prompt.until.is_some();
        let session = self.open_session(&mut client).await?;
        self.add_labels(&mut client, &session).await?;
        let session_id = session.id.clone();
        self.note_model(&client, &session).await?;
        let turn = match self.start(&mut client, session, prompt, &mut dialog, &watchdog).await? {
            Started::Turn(turn) => *turn,
            Started::NoTurn(output) => {
                if self.is_one_off() {
                    warn_on_failure("close", close_if_idle(&client, session_id).await);
                }
                if needs_check && watchdog.fired().is_none() {
                    return Err(Exit::Usage.because(
                        "the command started no turn, so the check didn't run; leave --until out",
                    ));
                }
                return command::report(&output, self.view, needs_answer, &watchdog);
            }
        };
        if self.detach {
            return turn.detach(self.view);
        }
        let finished = turn.follow(&mut client, self.view, dialog, &watchdog).await?;
        if self.is_one_off() && finished.ended.outcome != Outcome::Interrupted {
            warn_on_failure("close", close_if_idle(&client, session_id).await);
        } else if self.keep_jobs && !self.view.quiet {
            let id = render::short_id(&session_id);
            output::note(format!("Any jobs run on; `cxagent close {id}` ends them."));
        }
        finished.report(&watchdog)
    }

    async fn note_model(&self, client: &DaemonClient, session: &Session) -> Result<()> {
        // A new session has the whole name, of which the flag may give only a part.
        let flag = self.session_flags.settings().provider.filter(|_| session.created != Some(true));
        match flag.as_ref().or(session.settings.provider.as_ref()) {
            Some(provider) if !self.view.quiet => note_unconfigured(client, provider).await,
            _ => Ok(()),
        }
    }

    /// Whether the session is closed after the turn, and expires later.
    fn is_one_off(&self) -> bool {
        self.session.is_none() && self.resume.is_none() && !self.keep_jobs
    }

    fn apply_flags(&self, prompt: &mut Prompt, dialog: &Dialog) -> Result<()> {
        let mut overrides = self.turn_flags.add_to(self.session_flags.settings())?;
        overrides.on_ask.get_or_insert(dialog.default_policy(self.detach));
        // Nobody stays to cancel a detached turn, so the daemon keeps its time.
        let seconds =
            if self.detach { self.timeout.map(|limit| limit.as_secs_f64()) } else { None };
        let budget = Budget { tokens: self.max_tokens, seconds, cost: self.max_cost };

        prompt.overrides = Some(overrides);
        if budget != Budget::default() {
            prompt.budget = Some(budget);
        }
        prompt.until = self.until.clone().map(|command| Until { command, tries: self.tries });
        if self.steer {
            prompt.delivery = Some(Delivery::Steer);
        }
        // With a key, a prompt that a crash left unanswered can be sent again.
        prompt.key = Some(format!("{:032x}", fastrand::u128(..)));
        Ok(())
    }

    async fn start(
        &self,
        client: &mut DaemonClient,
        mut session: Session,
        mut prompt: Prompt,
        dialog: &mut Dialog,
        watchdog: &Watchdog,
    ) -> Result<Started> {
        turn::note_overrides(&mut session, prompt.overrides.as_ref());
        let events = turn::watch(client, &session, self.detach).await?;
        prompt.session_id = session.id.clone();
        if session.kind.is_some() {
            prompt.scripted = Some(true);
        }
        if self.detach && client.can_restart {
            prompt.detached = Some(true);
        }
        prompt.env = client.environment();
        // The default policy for asks is meant for a new turn, and must not keep a text from joining one.
        let mut second_try = None;
        if self.steer && self.turn_flags.add_to(Settings::default())?.on_ask.is_none() {
            second_try = Some(steering::without_on_ask(&prompt));
        }
        let mut sent = self.send(client, &session, prompt, dialog, watchdog).await;
        if let Some(prompt) = second_try
            && steering::is_refused_for_on_ask(&sent)
        {
            sent = self.send(client, &session, prompt, dialog, watchdog).await;
        }
        let id = match sent {
            Ok(CommandOutput { turn_id: Some(id), .. }) => id,
            Ok(output) => return Ok(Started::NoTurn(output)),
            Err(error) => {
                // After any other error the prompt may have been stored.
                let refusal = error.downcast_ref::<Error>();
                if self.session.is_none()
                    && self.resume.is_none()
                    && matches!(refusal, Some(Error::Rpc(_) | Error::TooLarge { .. }))
                {
                    let delete = DeleteSession { session_id: session.id, force: None };
                    warn_on_failure("remove", client.call(delete).await.map(drop));
                }
                return Err(error);
            }
        };
        if self.steer && has_joined(client, &session, &id).await? {
            if !self.view.quiet {
                output::note("Joined the running turn, which keeps its own settings.");
            }
            return Ok(Started::Turn(Turn::find(client, &session.id, id).await?.into()));
        }
        let turn = Turn { after: session.head, session, id, is_ours: true, events };
        Ok(Started::Turn(turn.into()))
    }

    async fn send(
        &self,
        client: &mut DaemonClient,
        session: &Session,
        prompt: Prompt,
        dialog: &mut Dialog,
        watchdog: &Watchdog,
    ) -> Result<CommandOutput> {
        match self.message.command_name() {
            Some(name) if command::exists(client, session, name).await? => {
                command::run(client, session, prompt, dialog, watchdog).await
            }
            _ => {
                let prompted = client.call_with_retry(prompt).await;
                prompted.map(|prompted| CommandOutput {
                    turn_id: Some(prompted.turn_id),
                    text: String::new(),
                    data: None,
                })
            }
        }
    }

    /// A new session has its labels from the start, and an existing one gets them here.
    async fn add_labels(&self, client: &mut DaemonClient, session: &Session) -> Result<()> {
        let labels = flags::labels(&self.label).unwrap_or_default();
        if labels.iter().any(|(key, value)| session.labels.get(key) != Some(value)) {
            let labels = labels.into_iter().map(|(key, value)| (key, Some(value))).collect();
            let session_id = session.id.clone();
            let request =
                ConfigureSession { session_id, labels: Some(labels), ..Default::default() };
            client.call_with_retry(request).await?;
        }
        Ok(())
    }

    async fn open_session(&self, client: &mut DaemonClient) -> Result<Session> {
        if let Some(id) = &self.resume {
            if self.cwd.is_none() {
                return Ok(client.session(id).await?);
            }
            let cwd = Some(input::folder(self.cwd.as_deref())?);
            return client
                .call_with_retry(ConfigureSession {
                    session_id: id.clone(),
                    cwd,
                    ..Default::default()
                })
                .await;
        }
        let cwd = input::folder(self.cwd.as_deref())?;
        let mut request = self.session_flags.create(cwd, self.session.clone());
        request.env = client.environment();
        request.labels = flags::labels(&self.label);
        request.kind =
            Some(if self.is_one_off() { SessionKind::OneShot } else { SessionKind::Script });
        let session = client.open_for_script(request).await?;
        if let Some(worktree) = &session.worktree
            && !self.view.quiet
        {
            let path = worktree.path.display();
            let branch = &worktree.branch;
            output::note(format!("Working in {path}, on the branch {branch}."));
        }
        Ok(session)
    }
}

/// Returns once the daemon has ended its commands and removed its state.
async fn stop(daemon: &Daemon) -> Result<()> {
    let Some(client) = daemon.connect_if_running().await? else { return Ok(()) };
    client.call(Shutdown::default()).await?;
    daemon.wait_for_exit(client.info.pid).await
}

/// Whether a steering text went to a running turn. Only the log knows, as turns come and go.
async fn has_joined(client: &DaemonClient, before: &Session, turn_id: &str) -> Result<bool> {
    let session_id = before.id.clone();
    let after = Some(before.head);
    let page = client
        .call(ReadEvents { session_id, after, skip_deltas: Some(true), before: None, limit: None })
        .await?;
    let mut of_turn = page.events.iter().filter(|event| event.turn_id.as_deref() == Some(turn_id));
    Ok(of_turn.any(|event| matches!(event.body, EventBody::TurnSteered(_))))
}

/// Closing would cancel a workflow, an automation, or another client's prompt.
pub async fn close_if_idle(client: &DaemonClient, session_id: String) -> Result<(), Error> {
    let session = client.session(&session_id).await?;
    if !session.workflows.is_empty() {
        let id = render::short_id(&session_id);
        output::note(format!("A workflow goes on; see `cxagent workflows wait --session {id}`."));
    } else if session.status == Status::Idle
        && session.queue.is_empty()
        && session.automations.is_empty()
    {
        client.call(CloseSession { session_id }).await?;
    }
    Ok(())
}

/// A failure to tidy up must not hide how the turn went.
pub fn warn_on_failure(verb: &str, result: Result<(), Error>) {
    if let Err(error) = result {
        output::notes(render::warning(&format!("can't {verb} the session: {error}")));
    }
}
