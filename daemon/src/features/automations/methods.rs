//! The methods `automation/…`.

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use cxagent_core::session::{Error, Result, SessionHandle, Transaction};
use cxagent_os::Env;
use cxagent_protocol::{
    ArmAutomation, ArmedAutomation, ArmedAutomations, AutomationHistory, AutomationValidation,
    DisarmAutomation, Disarmed, FiringOutcome, Level, ListAutomations, ReadAutomationHistory,
    ScriptKind, Session, SessionUpdated, Status, ValidateAutomation, code,
};
use serde_json::{Map, Value};

use super::dry_run::dry_run;
use super::handle::{AutomationHandle, emit_notice};
use super::header::{Header, compile};
use super::state::{Automation, AutomationState};
use super::{http, watcher};
use crate::daemon::Daemon;
use crate::features::scripts::{Catalog, Script, Source, invalid_script, require_switch};
use crate::order::hold_order;
use crate::params::{check_env, check_settings, real_folder};

const MAX_ARMED: usize = 16;
const DEFAULT_HISTORY_LIMIT: u32 = 20;

pub async fn arm(daemon: Arc<Daemon>, mut request: ArmAutomation) -> Result<ArmedAutomation> {
    let session = daemon.open_top_level(&request.session_id)?;
    let env = match request.env.take() {
        Some(variables) => Some(check_env(variables)?),
        None => session.requesters_env(&session.state()),
    };
    let automation = prepare(&daemon, &session, request, env).await?;
    let store = daemon.sessions.store();
    let handle =
        watcher::ensure_watched(&daemon, AutomationHandle::load(store, session.id.clone())?);
    handle
        .commit(store, &session, |state, transaction| insert(state, transaction, automation))
        .await
}

/// Finds now what would otherwise make the first firing fail, when nobody is looking.
async fn prepare(
    daemon: &Daemon,
    session: &SessionHandle,
    request: ArmAutomation,
    env: Option<Env>,
) -> Result<Automation> {
    let ArmAutomation { name, args, overrides, .. } = request;
    let cwd = session.cwd();
    let firing_env = env.clone().unwrap_or_else(|| session.env());
    let script = find_script(daemon, ScriptKind::Automation, &cwd, &name)?;
    let source = script.approved_source()?;
    let (header, args) = hold_order(header_and_args(&name, source, args)).await?;
    for secret in &header.secrets {
        http::look_up_secret(secret, &firing_env).map_err(invalid_script)?;
    }
    for workflow in &header.workflows {
        find_script(daemon, ScriptKind::Workflow, &cwd, workflow)?.approved_source()?;
    }
    Ok(Automation {
        name,
        digest: source.digest(),
        triggers: header.triggers,
        firings_per_hour: header.firings_per_hour,
        env,
        args,
        overrides: check_settings(daemon, overrides.unwrap_or_default(), &cwd)?,
        ..Automation::default()
    })
}

/// Adds an automation to the state, in the place of any other of its name.
fn insert(
    state: &mut AutomationState,
    transaction: &mut Transaction,
    mut automation: Automation,
) -> Result<ArmedAutomation> {
    state.armed.retain(|other| other.name != automation.name);
    if state.armed.len() >= MAX_ARMED {
        let message = format!("a session may have {MAX_ARMED} automations armed; disarm one");
        return Err(Error::new(code::OVER_LIMIT, message));
    }
    if transaction.is_closed {
        transaction.emit(SessionUpdated { status: Some(Status::Idle), ..Default::default() })?;
    }
    transaction.resume_automations()?;
    let notice = emit_notice(transaction, Level::Info, &automation.name, "armed.")?;
    automation.armed_seq = notice.seq;
    automation.armed_at = notice.time;
    automation.on_armed(notice.time);
    for open in &transaction.asks.open {
        automation.on_ask(&open.ask.ask_id, notice.time);
    }
    // While nothing is armed, the state doesn't follow the log.
    if state.armed.is_empty() {
        state.cursor = transaction.head;
        state.running_turn =
            transaction.turns.running.as_ref().map(|turn| turn.request.turn_id.clone());
    }
    let armed = describe(&automation, &transaction.describe());
    state.armed.push(automation);
    Ok(armed)
}

/// This works while automations are switched off too, so that nothing need fire when they are
/// switched on again.
pub async fn disarm(daemon: Arc<Daemon>, request: DisarmAutomation) -> Result<Disarmed> {
    let session = daemon.open_top_level(&request.session_id)?;
    let names = {
        let mut transaction = session.transaction()?;
        let names = match request.name {
            None => transaction.automations.clone(),
            Some(name) if transaction.automations.contains(&name) => vec![name],
            Some(name) => {
                return Err(Error::not_found(format!(
                    "{name:?} is not armed in this session; `status` lists what is"
                )));
            }
        };
        let mut remaining = transaction.automations.clone();
        remaining.retain(|name| !names.contains(name));
        transaction.set_automations(remaining)?;
        for name in &names {
            emit_notice(&mut transaction, Level::Info, name, "disarmed.")?;
        }
        names
    };
    session.committed().await?;
    Ok(Disarmed { names })
}

pub async fn list(daemon: Arc<Daemon>, request: ListAutomations) -> Result<ArmedAutomations> {
    require_switch(&daemon.core, ScriptKind::Automation)?;
    let mut handles = daemon.automations.all();
    if let Some(session) = &request.session_id {
        let id = daemon.sessions.resolve(session)?;
        handles.retain(|handle| *handle.session_id == *id);
    }
    let mut automations = Vec::new();
    for handle in handles {
        let session = match daemon.sessions.describe(&handle.session_id).await {
            Ok(session) => session,
            Err(error) if error.code == code::NOT_FOUND => continue,
            Err(error) => return Err(error),
        };
        for automation in &handle.state.lock().armed {
            if session.automations.contains(&automation.name) {
                automations.push(describe(automation, &session));
            }
        }
    }
    automations.sort_by_key(|automation| automation.armed_at);
    Ok(ArmedAutomations { automations })
}

fn describe(automation: &Automation, session: &Session) -> ArmedAutomation {
    let paused = session.automations_paused == Some(true);
    ArmedAutomation {
        session_id: session.id.clone(),
        session_name: session.name.clone(),
        name: automation.name.clone(),
        args: automation.args.clone(),
        state: automation.state.clone(),
        triggers: automation.triggers.iter().map(ToString::to_string).collect(),
        armed_at: automation.armed_at,
        next_at: if paused { None } else { automation.next_at() },
        paused,
        failures: automation.failures,
    }
}

pub async fn history(
    daemon: Arc<Daemon>,
    request: ReadAutomationHistory,
) -> Result<AutomationHistory> {
    require_switch(&daemon.core, ScriptKind::Automation)?;
    let id = daemon.sessions.resolve(&request.session_id)?;
    let limit = request.limit.unwrap_or(DEFAULT_HISTORY_LIMIT);
    let newest_first = daemon.sessions.store().firings(&id, request.name.as_deref(), limit)?;
    let mut firings = Vec::new();
    for json in newest_first.iter().rev() {
        firings.push(serde_json::from_str(json).map_err(Error::internal)?);
    }
    Ok(AutomationHistory { firings })
}

pub async fn validate(
    daemon: Arc<Daemon>,
    request: ValidateAutomation,
) -> Result<AutomationValidation> {
    let ValidateAutomation { cwd, name, args: given } = request;
    let cwd = real_folder(&cwd)?;
    let script = find_script(&daemon, ScriptKind::Automation, &cwd, &name)?;
    let source = script.source()?;
    let (header, args) = header_and_args(&name, source, given.clone()).await?;
    let commands = commands_to_arm(&daemon, &cwd, &script, &header, given)?;
    let firings = dry_run(&name, source, &header, &args).await.map_err(invalid_script)?;
    let valid = firings.iter().all(|firing| firing.outcome != FiringOutcome::Failed);
    let commands = if valid { commands } else { Vec::new() };
    Ok(AutomationValidation { valid, firings, commands })
}

/// Returns the slash commands that approve an automation and its workflows, and then arm it.
fn commands_to_arm(
    daemon: &Daemon,
    cwd: &Path,
    script: &Script,
    header: &Header,
    args: Option<Map<String, Value>>,
) -> Result<Vec<String>> {
    let mut commands = Vec::new();
    for workflow in &header.workflows {
        if !find_script(daemon, ScriptKind::Workflow, cwd, workflow)?.is_approved {
            commands.push(format!("/workflows approve {workflow}"));
        }
    }
    let name = &script.name;
    if !script.is_approved {
        commands.push(format!("/automations approve {name}"));
    }
    commands.push(match args {
        Some(args) if !args.is_empty() => format!("/automations arm {name} {}", Value::from(args)),
        _ => format!("/automations arm {name}"),
    });
    Ok(commands)
}

fn find_script(daemon: &Daemon, kind: ScriptKind, cwd: &Path, name: &str) -> Result<Script> {
    Catalog::new(&daemon.core, kind, cwd)?.find(name)
}

/// Compiles an automation, and returns its header and its arguments with their defaults.
async fn header_and_args(
    name: &str,
    source: &Source,
    given: Option<Map<String, Value>>,
) -> Result<(Header, Map<String, Value>)> {
    let (header, _) = compile(name, source).await.map_err(invalid_script)?;
    let args = header.resolve_args(given.unwrap_or_default()).with_context(|| name.to_owned());
    Ok((header, args.map_err(invalid_script)?))
}
