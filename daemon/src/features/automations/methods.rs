//! The methods `automation/…`.

use std::path::Path;
use std::sync::Arc;

use cxagent_core::session::{Error, Result, SessionHandle, Transaction};
use cxagent_os::Env;
use cxagent_protocol::{
    ArmAutomation, ArmedAutomation, ArmedAutomations, AutomationHistory, AutomationValidation,
    DisarmAutomation, Disarmed, Firing, FiringOutcome, Level, ListAutomations,
    ReadAutomationHistory, ScriptKind, Session, SessionUpdated, Status, ValidateAutomation, code,
};
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::body::{Body, FiringReport, Variables};
use super::event::Happening;
use super::handle::{AutomationHandle, stored, tell};
use super::header::Header;
use super::http;
use super::rate::TURNS_PER_HOUR;
use super::state::{Arming, AutomationState};
use crate::daemon::Daemon;
use crate::features::scripts::{Catalog, Source, require_switch};
use crate::order::hold_order;
use crate::params;
use crate::params::{check_env, real_folder};

const KIND: ScriptKind = ScriptKind::Automation;
const MAX_ARMED: usize = 16;

pub async fn arm(daemon: Arc<Daemon>, mut request: ArmAutomation) -> Result<ArmedAutomation> {
    let session = daemon.open_top_level(&request.session_id)?;
    let env = request.env.take().map(check_env).transpose()?;
    let env = env.or_else(|| session.requesters_env(&session.state()));
    let mut arming =
        prepare(&daemon, &session, request, &env.clone().unwrap_or_else(|| session.env())).await?;
    arming.env = env;
    let post = AutomationHandle::new(session.id.clone(), stored(&daemon, &session.id)?);
    let post = daemon.automations.open(&daemon, post);
    post.commit(&daemon, &session, |agenda, edit| {
        let armed = enter(agenda, edit, arming)?;
        Ok(describe(armed, &edit.describe()))
    })
    .await
}

/// Finds now what would else make the first firing fail, when nobody is looking.
async fn prepare(
    daemon: &Daemon,
    session: &SessionHandle,
    request: ArmAutomation,
    env: &Env,
) -> Result<Arming> {
    let ArmAutomation { name, args, overrides, .. } = request;
    let script = Catalog::of(&daemon.core, KIND, &session.cwd())?.find(&name)?;
    let source = script.runnable()?;
    let (header, args) = hold_order(read(&name, source, args)).await?;
    for secret in &header.secrets {
        http::look_up(secret, env).map_err(Error::invalid)?;
    }
    for workflow in &header.workflows {
        Catalog::of(&daemon.core, ScriptKind::Workflow, &session.cwd())?
            .find(workflow)?
            .runnable()?;
    }
    let overrides = params::check_settings(daemon, overrides.unwrap_or_default(), &session.cwd())?;
    let Header { triggers, firings_per_hour, .. } = header;
    let digest = source.digest();
    Ok(Arming { name, digest, triggers, firings_per_hour, args, overrides, ..Arming::default() })
}

async fn read(
    name: &str,
    source: &Source,
    args: Option<Map<String, Value>>,
) -> Result<(Header, Map<String, Value>)> {
    let (header, _) = Header::load(name, source).await.map_err(Error::invalid)?;
    let args = header.arguments(args.unwrap_or_default());
    Ok((header, args.map_err(|reason| Error::invalid(format!("{name}: {reason}")))?))
}

fn enter<'a>(
    agenda: &'a mut AutomationState,
    transaction: &mut Transaction,
    mut arming: Arming,
) -> Result<&'a Arming> {
    agenda.armed.retain(|other| other.name != arming.name);
    if agenda.armed.len() >= MAX_ARMED {
        let message = format!("a session may have {MAX_ARMED} automations armed; disarm one");
        return Err(Error::new(code::OVER_LIMIT, message));
    }
    if transaction.is_closed {
        transaction.emit(SessionUpdated { status: Some(Status::Idle), ..Default::default() })?;
    }
    transaction.resume_automations()?;
    let told = tell(transaction, Level::Info, &arming.name, "armed.")?;
    arming.since = told.seq;
    arming.armed_at = told.time;
    arming.wake(told.time, false);
    for open in transaction.asks.open.iter() {
        arming.ask_opened(&open.ask.ask_id, told.time);
    }
    if agenda.armed.is_empty() {
        agenda.seen = transaction.head;
        agenda.running =
            transaction.turns.running.as_ref().map(|turn| turn.request.turn_id.clone());
    }
    Ok(agenda.armed.push_mut(arming))
}

/// This works with the switch off too, so that nothing need fire when it is turned on again.
pub async fn disarm(daemon: Arc<Daemon>, request: DisarmAutomation) -> Result<Disarmed> {
    let session = daemon.open_top_level(&request.session_id)?;
    let is_meant = |name: &String| request.name.as_ref().is_none_or(|meant| meant == name);
    let names = {
        let mut transaction = session.transaction()?;
        let (names, rest): (Vec<_>, _) =
            transaction.automations.iter().cloned().partition(is_meant);
        if let (Some(name), []) = (&request.name, &names[..]) {
            let message = format!("{name:?} is not armed in this session; `status` lists what is");
            return Err(Error::not_found(message));
        }
        transaction.set_automations(rest)?;
        for name in &names {
            tell(&mut transaction, Level::Info, name, "disarmed.")?;
        }
        names
    };
    session.committed().await.map(|()| Disarmed { names })
}

pub async fn list(daemon: Arc<Daemon>, request: ListAutomations) -> Result<ArmedAutomations> {
    require_switch(&daemon.core, KIND)?;
    let only = request.session_id.map(|text| daemon.sessions.resolve(&text)).transpose()?;
    let mut automations = Vec::new();
    for post in daemon.automations.all() {
        if only.as_ref().is_some_and(|id| **id != *post.session_id) {
            continue;
        }
        let session = match daemon.sessions.describe(&post.session_id).await {
            Err(error) if error.code == code::NOT_FOUND => continue,
            described => described?,
        };
        let agenda = post.agenda.lock();
        let armed = agenda.armed.iter().filter(|it| session.automations.contains(&it.name));
        automations.extend(armed.map(|arming| describe(arming, &session)));
    }
    automations.sort_by_key(|armed| armed.armed_at);
    Ok(ArmedAutomations { automations })
}

fn describe(arming: &Arming, session: &Session) -> ArmedAutomation {
    let paused = session.automations_paused == Some(true);
    ArmedAutomation {
        session_id: session.id.clone(),
        session_name: session.name.clone(),
        name: arming.name.clone(),
        args: arming.args.clone(),
        state: arming.state.clone(),
        triggers: arming.triggers.iter().map(ToString::to_string).collect(),
        armed_at: arming.armed_at,
        next_at: arming.next_at().filter(|_| !paused),
        paused,
        failures: arming.failures,
    }
}

pub async fn history(
    daemon: Arc<Daemon>,
    request: ReadAutomationHistory,
) -> Result<AutomationHistory> {
    require_switch(&daemon.core, KIND)?;
    let id = daemon.sessions.resolve(&request.session_id)?;
    let name = request.name.as_deref();
    let limit = request.limit.unwrap_or(20);
    let rows = daemon.sessions.store().firings(&id, name, limit)?;
    let firings = rows.iter().rev().map(|json| serde_json::from_str(json).map_err(Error::internal));
    Ok(AutomationHistory { firings: firings.collect::<Result<_>>()? })
}

pub async fn validate(
    daemon: Arc<Daemon>,
    request: ValidateAutomation,
) -> Result<AutomationValidation> {
    let ValidateAutomation { cwd, name, args: given, .. } = request;
    let cwd = real_folder(&cwd)?;
    let script = Catalog::of(&daemon.core, KIND, &cwd)?.find(&name)?;
    let source = script.source.as_ref().map_err(Error::invalid)?;
    let (header, args) = read(&name, source, given.clone()).await?;
    let mut commands = approvals(&daemon, &cwd, &header)?;
    commands.extend((!script.is_approved).then(|| format!("/automations approve {name}")));
    let given = given.filter(|given| !given.is_empty()).map(|it| format!(" {}", Value::from(it)));
    commands.push(format!("/automations arm {name}{}", given.unwrap_or_default()));

    let firings = rehearse(&name, source, &header, &args).await?;
    let valid = firings.iter().all(|firing| firing.outcome != FiringOutcome::Failed);
    commands.retain(|_| valid);
    Ok(AutomationValidation { valid, firings, commands })
}

/// The commands that approve its workflows.
fn approvals(daemon: &Daemon, cwd: &Path, header: &Header) -> Result<Vec<String>> {
    let mut commands = Vec::new();
    for name in &header.workflows {
        let workflow = Catalog::of(&daemon.core, ScriptKind::Workflow, cwd)?.find(name)?;
        commands.extend((!workflow.is_approved).then(|| format!("/workflows approve {name}")));
    }
    Ok(commands)
}

/// Each firing gets the state of the one before. It ends at the first failure.
async fn rehearse(
    name: &str,
    source: &Source,
    header: &Header,
    args: &Map<String, Value>,
) -> Result<Vec<Firing>> {
    let mut firings = Vec::new();
    let mut state = Map::new();
    for happening in header.triggers.iter().flat_map(Happening::canned) {
        let (_, program) = Header::load(name, source).await.map_err(Error::invalid)?;
        let mut deeds = FiringReport::of(name, &happening);
        let event = happening.into_value("canned", Timestamp::now());
        let body = Body { header, stage: None, turns_left: TURNS_PER_HOUR, deeds: &mut deeds };
        body.run(program, Variables { event, args, state: &state }).await;
        firings.push(deeds.firing);
        let Some(next) = deeds.wishes.state else { break };
        state = next;
    }
    Ok(firings)
}
