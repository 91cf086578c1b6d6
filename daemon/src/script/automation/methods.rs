//! The methods `automation/…`.

use std::path::Path;
use std::sync::Arc;

use cxagent_protocol::*;
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::agenda::{Agenda, Arming};
use super::body::{Body, Deeds, Variables};
use super::event::Happening;
use super::header::Header;
use super::http;
use super::post::{Post, stored, tell};
use super::rate::TURNS_PER_HOUR;
use crate::process::Env;
use crate::script::source::Source;
use crate::script::{Catalog, Scripts, require_switch};
use crate::service::{Error, Result, Service, check_env, hold_order, real_folder};
use crate::session::{Edit, Handle};

const KIND: ScriptKind = ScriptKind::Automation;
const MAX_ARMED: usize = 16;

pub async fn arm(service: Arc<Service>, mut request: ArmAutomation) -> Result<ArmedAutomation> {
    let session = service.open_top_level(&request.session_id)?;
    let env = request.env.take().map(check_env).transpose()?;
    let env = env.or_else(|| session.requesters_env(&session.state()));
    let mut arming =
        prepare(&service, &session, request, &env.clone().unwrap_or_else(|| session.env())).await?;
    arming.env = env;
    let post = Post::new(session.id.clone(), stored(&service, &session.id)?);
    let post = Scripts::of(&service).automations.open(&service, post);
    post.commit(&service, &session, |agenda, edit| {
        let armed = enter(agenda, edit, arming)?;
        Ok(describe(armed, &edit.describe()))
    })
    .await
}

/// Finds now what would else make the first firing fail, when nobody is looking.
async fn prepare(
    service: &Service,
    session: &Handle,
    request: ArmAutomation,
    env: &Env,
) -> Result<Arming> {
    let ArmAutomation { name, args, overrides, .. } = request;
    let script = Catalog::of(&service.host, KIND, &session.cwd)?.find(&name)?;
    let source = script.runnable()?;
    let (header, args) = hold_order(read(&name, source, args)).await?;
    for secret in &header.secrets {
        http::look_up(secret, env).map_err(Error::invalid)?;
    }
    for workflow in &header.workflows {
        Catalog::of(&service.host, ScriptKind::Workflow, &session.cwd)?
            .find(workflow)?
            .runnable()?;
    }
    let overrides = service.check_settings(overrides.unwrap_or_default(), &session.cwd)?;
    let (Header { triggers, firings_per_hour, .. }, digest) = (header, source.digest());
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

fn enter<'a>(agenda: &'a mut Agenda, edit: &mut Edit, mut arming: Arming) -> Result<&'a Arming> {
    agenda.armed.retain(|other| other.name != arming.name);
    if agenda.armed.len() >= MAX_ARMED {
        let message = format!("a session may have {MAX_ARMED} automations armed; disarm one");
        return Err(Error::new(code::OVER_LIMIT, message));
    }
    if edit.is_closed {
        edit.emit(build!(SessionUpdated { status: Some(Status::Idle) }))?;
    }
    edit.resume_automations()?;
    let told = tell(edit, Level::Info, &arming.name, "armed.")?;
    (arming.since, arming.armed_at) = (told.seq, told.time);
    arming.wake(told.time, false);
    edit.asks.open.iter().for_each(|open| arming.ask_opened(&open.ask.ask_id, told.time));
    if agenda.armed.is_empty() {
        agenda.seen = edit.head;
        agenda.running = edit.turns.running.as_ref().map(|turn| turn.order.turn_id.clone());
    }
    Ok(agenda.armed.push_mut(arming))
}

/// This works with the switch off too, so that nothing need fire when it is turned on again.
pub async fn disarm(service: Arc<Service>, request: DisarmAutomation) -> Result<Disarmed> {
    let session = service.open_top_level(&request.session_id)?;
    let is_meant = |name: &String| request.name.as_ref().is_none_or(|meant| meant == name);
    let names = {
        let mut edit = session.edit()?;
        let (names, rest): (Vec<_>, _) = edit.automations.iter().cloned().partition(is_meant);
        if let (Some(name), []) = (&request.name, &names[..]) {
            let message = format!("{name:?} is not armed in this session; `status` lists what is");
            return Err(Error::not_found(message));
        }
        edit.set_automations(rest)?;
        for name in &names {
            tell(&mut edit, Level::Info, name, "disarmed.")?;
        }
        names
    };
    session.committed().await.map(|()| build!(Disarmed { names }))
}

pub async fn list(service: Arc<Service>, request: ListAutomations) -> Result<ArmedAutomations> {
    require_switch(&service.host, KIND)?;
    let only = request.session_id.map(|text| service.sessions.resolve(&text)).transpose()?;
    let mut automations = Vec::new();
    for post in Scripts::of(&service).automations.all() {
        if only.as_ref().is_some_and(|id| **id != *post.session_id) {
            continue;
        }
        let session = match service.sessions.describe(&post.session_id).await {
            Err(error) if error.code == code::NOT_FOUND => continue,
            described => described?,
        };
        let agenda = post.agenda.lock();
        let armed = agenda.armed.iter().filter(|it| session.automations.contains(&it.name));
        automations.extend(armed.map(|arming| describe(arming, &session)));
    }
    automations.sort_by_key(|armed| armed.armed_at);
    Ok(build!(ArmedAutomations { automations }))
}

fn describe(arming: &Arming, session: &Session) -> ArmedAutomation {
    let paused = session.automations_paused == Some(true);
    build!(ArmedAutomation {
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
    })
}

pub async fn history(
    service: Arc<Service>,
    request: ReadAutomationHistory,
) -> Result<AutomationHistory> {
    require_switch(&service.host, KIND)?;
    let id = service.sessions.resolve(&request.session_id)?;
    let (name, limit) = (request.name.as_deref(), request.limit.unwrap_or(20));
    let rows = service.sessions.store().firings(&id, name, limit)?;
    let firings = rows.iter().rev().map(|json| serde_json::from_str(json).map_err(Error::internal));
    Ok(build!(AutomationHistory { firings: firings.collect::<Result<_>>()? }))
}

pub async fn validate(
    service: Arc<Service>,
    request: ValidateAutomation,
) -> Result<AutomationValidation> {
    let ValidateAutomation { cwd, name, args: given, .. } = request;
    let cwd = real_folder(&cwd)?;
    let script = Catalog::of(&service.host, KIND, &cwd)?.find(&name)?;
    let source = script.source.as_ref().map_err(Error::invalid)?;
    let (header, args) = read(&name, source, given.clone()).await?;
    let mut commands = approvals(&service, &cwd, &header)?;
    commands.extend((!script.is_approved).then(|| format!("/automations approve {name}")));
    let given = given.filter(|given| !given.is_empty()).map(|it| format!(" {}", Value::from(it)));
    commands.push(format!("/automations arm {name}{}", given.unwrap_or_default()));

    let firings = rehearse(&name, source, &header, &args).await?;
    let valid = firings.iter().all(|firing| firing.outcome != FiringOutcome::Failed);
    commands.retain(|_| valid);
    Ok(build!(AutomationValidation { valid, firings, commands }))
}

/// The commands that approve its workflows.
fn approvals(service: &Service, cwd: &Path, header: &Header) -> Result<Vec<String>> {
    let mut commands = Vec::new();
    for name in &header.workflows {
        let workflow = Catalog::of(&service.host, ScriptKind::Workflow, cwd)?.find(name)?;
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
    let (mut firings, mut state) = (Vec::new(), Map::new());
    for happening in header.triggers.iter().flat_map(Happening::canned) {
        let (_, program) = Header::load(name, source).await.map_err(Error::invalid)?;
        let mut deeds = Deeds::of(name, &happening);
        let event = happening.into_value("canned", Timestamp::now());
        let body = Body { header, stage: None, turns_left: TURNS_PER_HOUR, deeds: &mut deeds };
        body.run(program, Variables { event, args, state: &state }).await;
        firings.push(deeds.firing);
        let Some(next) = deeds.wishes.state else { break };
        state = next;
    }
    Ok(firings)
}
