//! `cxagent workflows`.

use std::time::Duration;

use anyhow::Result;
use cxagent_protocol::*;
use serde_json::Value;

use super::target_session::TargetSession;
use super::{Flags, Shared};
use crate::commands::run::{close_if_idle, warn_on_failure};
use crate::daemon::{Daemon, DaemonClient};
use crate::exit::Exit;
use crate::flags::TurnFlags;
use crate::output::{self, DIM, Line, Table};
use crate::turn::{Dialog, ViewFlags, Watchdog, Workflow, note_overrides, parse_seconds};
use crate::{input, render};

const EXAMPLES: &str = "\
Examples:
  cxagent workflows run review-changes '{\"base\": \"main\"}' --trust
  id=$(cxagent workflows run audit --detach) && cxagent workflows wait --session \"$id\"";

/// List, approve and run the scripts that direct sub-agents
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Workflows {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Action {
    #[command(flatten)]
    Shared(Shared),
    /// Run one against canned agents, with no effect
    Validate(Named),
    /// Run one, and print its result. The exit codes are those of `cxagent run`
    Run(Box<Start>),
    /// List a session's runs
    Runs {
        #[arg(long, value_name = "NAME_OR_ID", value_parser = input::id)]
        session: String,
    },
    /// Describe a run and its agents
    Status(Which),
    /// Wait for a run, and print its result. After --timeout it goes on
    Wait {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        following: Following,
    },
    /// Stop a run and its agents
    Stop(Which),
    /// Take up a stopped, failed or interrupted run, and print its result
    Resume(Box<Resume>),
}

#[derive(clap::Args)]
struct Named {
    name: String,
    /// Its arguments
    #[arg(value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
    args: Option<Value>,
}

#[derive(clap::Args)]
struct Which {
    /// The run's id [default: the session's newest]
    #[arg(value_parser = input::id)]
    run: Option<String>,
    #[arg(long, value_name = "NAME_OR_ID", value_parser = input::id)]
    session: String,
}

#[derive(clap::Args)]
struct Following {
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    /// Give up after this long, and exit with 124
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
}

#[derive(clap::Args)]
struct Start {
    #[command(flatten)]
    workflow: Named,
    /// Print the session's id and return at once
    #[arg(long, conflicts_with = "timeout")]
    detach: bool,
    #[command(flatten)]
    following: Following,
    #[command(flatten)]
    target: TargetSession,
}

#[derive(clap::Args)]
struct Resume {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    following: Following,
    #[command(flatten)]
    turn_flags: TurnFlags,
}

impl Workflows {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let Self { action, flags } = self;
        match action.unwrap_or(Action::Shared(Shared::List)) {
            Action::Shared(shared) => {
                return shared.execute(daemon, ScriptKind::Workflow, flags).await;
            }
            Action::Run(start) => return start.execute(daemon, flags).await,
            Action::Resume(resume) => return resume.execute(daemon, flags).await,
            Action::Wait { which, following } => {
                return wait(daemon, which, following, flags).await;
            }
            Action::Validate(Named { name, args }) => {
                let cwd = input::folder(flags.cwd.as_deref())?;
                let request = ValidateWorkflow { cwd, name, args };
                let trial = daemon.connect().await?.call(request).await?;
                let agents = render::count(trial.agents as usize, "canned agent");
                output::note(format!("It is valid. With {agents} it gives:"));
                if flags.json { output::json(&trial)? } else { output::json(&trial.result)? }
            }
            Action::Runs { session } => {
                let request = ListWorkflowRuns { session_id: session };
                let runs = daemon.connect().await?.call(request).await?.runs;
                if flags.json { output::json(&runs)? } else { print_runs(&runs)? }
            }
            Action::Status(which) => {
                let report = which.report(&daemon.connect().await?).await?;
                if flags.json { output::json(&report)? } else { print_report(&report)? }
            }
            Action::Stop(Which { run, session }) => {
                let request = StopWorkflow { session_id: session, run_id: run };
                let run = daemon.connect().await?.call(request).await?;
                if flags.json {
                    output::json(&run)?
                } else {
                    output::notes(render::workflow_run(&run))
                }
            }
        }
        Ok(Exit::Success)
    }
}

impl Start {
    async fn execute(self, daemon: &Daemon, flags: Flags) -> Result<Exit> {
        let watchdog = Watchdog::start(self.following.timeout)?;
        let dialog = Dialog::open(false);
        let mut overrides = self.target.overrides()?;
        overrides.on_ask.get_or_insert(dialog.default_policy(self.detach));
        let mut client = daemon.connect().await?;
        let Named { name, args } = self.workflow;
        let env = client.environment();
        // A session of its own has no conversation that waits for the result.
        let is_one_off = self.target.session.is_none();
        let given = overrides.clone();
        let overrides = Some(overrides);
        let hand_over = Some(!is_one_off);
        let request =
            |session_id| StartWorkflow { session_id, name, args, overrides, env, hand_over };

        watchdog.expect_turn();
        let (mut session, run) = self.target.call(&mut client, &flags, request).await?;
        note_overrides(&mut session, Some(&given));
        if self.detach {
            if flags.json {
                output::json(&serde_json::json!({"sessionId": session.id, "runId": run.id}))?
            } else {
                output::text(&session.id)?
            }
            return Ok(Exit::Success);
        }
        let mut workflow = Workflow { session, run, is_ours: true };
        let view = self.following.view(&flags);
        workflow.follow(&mut client, view, dialog, &watchdog).await?;
        if is_one_off && workflow.run.status != WorkflowStatus::Interrupted {
            warn_on_failure("close", close_if_idle(&client, workflow.session.id.clone()).await);
        }
        workflow.report(view, true, &watchdog)
    }
}

impl Resume {
    async fn execute(self, daemon: &Daemon, flags: Flags) -> Result<Exit> {
        let watchdog = Watchdog::start(self.following.timeout)?;
        let dialog = Dialog::open(false);
        let mut overrides = self.turn_flags.add_to(Settings::default())?;
        overrides.on_ask.get_or_insert(dialog.default_policy(false));
        let mut client = daemon.connect().await?;
        let mut session = client.session(&self.which.session).await?;
        note_overrides(&mut session, Some(&overrides));
        let request = ResumeWorkflow {
            session_id: session.id.clone(),
            run_id: self.which.run,
            overrides: Some(overrides),
            env: client.environment(),
        };

        watchdog.expect_turn();
        let run = client.call(request).await?;
        let mut workflow = Workflow { session, run, is_ours: true };
        let view = self.following.view(&flags);
        workflow.follow(&mut client, view, dialog, &watchdog).await?;
        workflow.report(view, true, &watchdog)
    }
}

async fn wait(daemon: &Daemon, which: Which, following: Following, flags: Flags) -> Result<Exit> {
    let watchdog = Watchdog::start(following.timeout)?;
    let mut client = daemon.connect().await?;
    // In this order, the end of a run that is seen running comes after the session's head.
    let session = client.session(&which.session).await?;
    let run = which.report(&client).await?.run;
    let is_running = run.status == WorkflowStatus::Running;
    let mut workflow = Workflow { session, run, is_ours: false };
    let view = following.view(&flags);
    workflow.follow(&mut client, view, Dialog::open(false), &watchdog).await?;
    workflow.report(view, is_running, &watchdog)
}

impl Which {
    async fn report(self, client: &DaemonClient) -> Result<WorkflowReport> {
        Ok(client.call(GetWorkflowRun { session_id: self.session, run_id: self.run }).await?)
    }
}

impl Following {
    fn view(&self, flags: &Flags) -> ViewFlags {
        ViewFlags { json: flags.json, quiet: self.quiet, is_ephemeral: false }
    }
}

fn print_runs(runs: &[WorkflowRun]) -> Result<()> {
    let row = |run: &WorkflowRun| {
        let status = render::workflow_status(run.status);
        let progress = render::workflow_progress(run);
        [Line::from(&run.id), Line::from(&run.name), status, progress.into()]
    };
    let heading = ["RUN", "WORKFLOW", "STATUS", "PROGRESS"];
    let rows = runs.iter().map(row).collect();
    Table { heading, rows, when_empty: "No workflow has run in this session." }.print()
}

fn print_report(WorkflowReport { run, agents, log, .. }: &WorkflowReport) -> Result<()> {
    let agents = agents.iter().flat_map(render::workflow_agent);
    let log = log.iter().flat_map(|text| render::labelled(DIM, "  · ", text));
    output::print(render::workflow_run(run).into_iter().chain(agents).chain(log))
}
