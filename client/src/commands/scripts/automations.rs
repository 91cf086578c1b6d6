//! `cxagent automations`.

use anyhow::Result;
use cxagent_protocol::*;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Map, Value};

use super::target_session::TargetSession;
use super::{Flags, Shared};
use crate::daemon::{Daemon, DaemonClient};
use crate::exit::Exit;
use crate::output::{self, DIM, GREEN, Line, PLAIN, RED, Table, YELLOW};
use crate::{input, render};

/// List, approve and arm the scripts that react to a session's events
#[derive(clap::Args)]
pub struct Automations {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Action {
    #[command(flatten)]
    Shared(Shared),
    /// Run one against canned events, with no effect
    Validate(Named),
    /// Let one react to a session's events, until it is disarmed
    Arm(Box<Arm>),
    /// Disarm one automation of a session, or all
    Disarm(InSession),
    /// List those that are armed
    Status {
        /// Only in this session
        #[arg(long, value_name = "NAME_OR_ID", value_parser = input::id)]
        session: Option<String>,
    },
    /// Show a session's newest firings
    History {
        #[command(flatten)]
        of: InSession,
        /// How many [default: 20]
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
    },
}

#[derive(clap::Args)]
struct Named {
    /// The file's name without .rhai
    name: String,
    /// Its arguments, as a JSON object
    #[arg(value_name = "JSON", value_parser = object)]
    args: Option<Map<String, Value>>,
}

#[derive(clap::Args)]
struct InSession {
    /// Only this automation [default: all]
    #[arg(value_parser = input::id)]
    name: Option<String>,
    /// The session in which it was armed
    #[arg(long, value_name = "NAME_OR_ID", value_parser = input::id)]
    session: String,
}

#[derive(clap::Args)]
struct Arm {
    #[command(flatten)]
    automation: Named,
    #[command(flatten)]
    target: TargetSession,
}

impl Automations {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let Self { action, flags } = self;
        match action.unwrap_or(Action::Shared(Shared::List)) {
            Action::Shared(shared) => {
                return shared.execute(daemon, ScriptKind::Automation, flags).await;
            }
            Action::Validate(named) => {
                return validate(&daemon.connect().await?, named, flags).await;
            }
            Action::Arm(arm) => arm.execute(&mut daemon.connect().await?, flags).await?,
            Action::Disarm(InSession { name, session }) => {
                let request = DisarmAutomation { session_id: session, name };
                let names = daemon.connect().await?.call(request).await?.names;
                output::notes(names.iter().map(|name| format!("{name} is disarmed.").into()));
                if flags.json {
                    output::json(&names)?;
                }
            }
            Action::Status { session } => {
                let request = ListAutomations { session_id: session };
                let armed = daemon.connect().await?.call(request).await?.automations;
                if flags.json { output::json(&armed)? } else { print_status(&armed)? }
            }
            Action::History { of: InSession { name, session }, limit } => {
                let request = ReadAutomationHistory { session_id: session, name, limit };
                let firings = daemon.connect().await?.call(request).await?.firings;
                if flags.json { output::json(&firings)? } else { print_firings(&firings)? }
            }
        }
        Ok(Exit::Success)
    }
}

impl Arm {
    async fn execute(self, client: &mut DaemonClient, flags: Flags) -> Result<()> {
        let overrides = Some(self.target.overrides()?);
        let env = client.environment();
        let Named { name, args } = self.automation;
        let request = |session_id| ArmAutomation { session_id, name, args, overrides, env };
        let (_, armed) = self.target.call(client, &flags, request).await?;
        output::note(format!("{} is armed, on: {}.", armed.name, armed.triggers.join(", ")));
        if flags.json { output::json(&armed) } else { output::print([armed.session_id.into()]) }
    }
}

async fn validate(
    client: &DaemonClient,
    Named { name, args }: Named,
    flags: Flags,
) -> Result<Exit> {
    let cwd = input::folder(flags.cwd.as_deref())?;
    let validation = client.call(ValidateAutomation { cwd, name, args }).await?;
    if flags.json {
        output::json(&validation)?
    } else {
        print_firings(&validation.firings)?
    }
    if !validation.valid {
        return Err(Exit::Failed.because("it failed on a canned event"));
    }
    output::note("It is valid.");
    Ok(Exit::Success)
}

fn print_status(automations: &[ArmedAutomation]) -> Result<()> {
    let row = |armed: &ArmedAutomation| {
        let state = match armed.failures {
            _ if armed.paused => Line::new(YELLOW, "paused"),
            0 => Line::new(GREEN, "armed"),
            failures => Line::new(RED, render::count(failures as usize, "failure")),
        };
        let session = armed.session_name.as_deref().unwrap_or(render::short_id(&armed.session_id));
        let next = armed.next_at.map(local).unwrap_or_default();
        [
            session.into(),
            Line::from(&armed.name),
            state,
            next.into(),
            armed.triggers.join(", ").into(),
        ]
    };
    let heading = ["SESSION", "NAME", "STATE", "NEXT", "TRIGGERS"];
    Table { heading, rows: automations.iter().map(row).collect(), when_empty: "None is armed." }
        .print()
}

fn print_firings(firings: &[Firing]) -> Result<()> {
    let row = |firing: &Firing| {
        let style = match firing.outcome {
            FiringOutcome::Completed => GREEN,
            FiringOutcome::Skipped => DIM,
            FiringOutcome::Failed => RED,
            _ => YELLOW,
        };
        let action = |action: &FiringAction| {
            format!("{} {}", action.function, render::excerpt(&action.text, 80))
        };
        let details = firing.actions.iter().map(action).chain(firing.reason.clone());
        let details: Vec<_> = details.map(|detail| detail.trim_end().replace('\n', " ")).collect();
        [
            Line::new(DIM, local(firing.time)),
            Line::from(&firing.name),
            Line::from(&firing.trigger),
            Line::new(style, firing.outcome.to_string()),
            Line::new(PLAIN, details.join("; ")),
        ]
    };
    let heading = ["TIME", "NAME", "TRIGGER", "OUTCOME", "DETAILS"];
    Table { heading, rows: firings.iter().map(row).collect(), when_empty: "Nothing has fired." }
        .print()
}

fn local(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

fn object(text: &str) -> Result<Map<String, Value>, String> {
    serde_json::from_str(text).map_err(|error| format!("it must be a JSON object: {error}"))
}
