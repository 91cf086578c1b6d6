//! Runs an automation's body once, and serves the functions that it calls.
//!
//! `message`, `notify` and `disarm` are only noted here. They take effect in one commit with the
//! state, so a crash can neither lose nor repeat them.

use std::collections::HashMap;
use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{PendingMessage, PrivateEntry};
use cxagent_protocol::{Firing, FiringAction, FiringOutcome, StartWorkflow};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::event::Happening;
use super::header::{Header, storable};
use super::rate::TURNS_PER_HOUR;
use super::untrusted::shown;
use super::{http, message, untrusted};
use crate::daemon::Daemon;
use crate::features::scripts::rhai::{Call, Input, Program, Step};
use crate::features::workflows;

/// Of each function that reaches out, in one firing.
const MAX_CALLS: usize = 20;
const MAX_LOG_LINES: usize = 50;
const MAX_NOTIFICATION_CHARS: usize = 4000;
const MAX_HISTORY_CHARS: usize = 500;

/// What a real firing acts on. A validation has none.
pub struct Stage<'a> {
    pub daemon: &'a Arc<Daemon>,
    pub agent: Arc<AgentContext>,
}

/// What a firing has done so far, and what it asks for.
#[derive(Default)]
pub struct FiringReport {
    pub firing: Firing,
    pub wishes: PendingEffects,
    /// The ids of the workflow runs that it started.
    pub runs: Vec<String>,
    /// By function, those that failed too.
    calls: HashMap<String, usize>,
}

/// What takes effect only if the firing succeeds.
#[derive(Default)]
pub struct PendingEffects {
    pub state: Option<Map<String, Value>>,
    pub message: Option<PendingMessage>,
    pub notifications: Vec<String>,
    pub disarms: bool,
}

pub struct Body<'a> {
    pub header: &'a Header,
    pub stage: Option<&'a Stage<'a>>,
    /// How many turns and workflows the session's limit still allows.
    pub turns_left: usize,
    pub deeds: &'a mut FiringReport,
}

impl FiringReport {
    pub fn of(name: &str, happening: &Happening) -> Self {
        let name = name.into();
        let trigger = happening.trigger.into();
        let time = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        Self {
            firing: Firing {
                name,
                trigger,
                time,
                outcome: Default::default(),
                reason: None,
                actions: Vec::new(),
                turn_id: None,
            },
            ..Self::default()
        }
    }

    /// Ends the firing without success, so nothing that it asked for happens.
    pub fn abort(&mut self, outcome: FiringOutcome, reason: impl Into<String>) {
        self.firing.outcome = outcome;
        self.firing.reason = Some(reason.into());
        self.wishes = PendingEffects::default();
        self.firing.actions.retain(|it| !matches!(&*it.function, "message" | "notify" | "disarm"));
    }

    /// Whether it counts against the limit on firings.
    pub fn is_counted(&self) -> bool {
        matches!(self.firing.outcome, FiringOutcome::Completed | FiringOutcome::Failed)
            || self.firing.actions.iter().any(|action| action.function != "log")
    }
}

impl Body<'_> {
    pub async fn run(mut self, mut program: Program, variables: Variables<'_>) {
        let Variables { event, args, state } = variables;
        let variables = [("event", event), ("args", json!(args)), ("state", json!(state))];
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let start = Input::Start { variables, keep: Some("state".into()) };
        match self.drive(&mut program, start).await {
            Ok(_) if self.deeds.firing.outcome == FiringOutcome::Limited => {}
            Ok(state) => self.deeds.wishes.state = Some(state),
            Err(fault) => self.deeds.abort(FiringOutcome::Failed, fault),
        }
    }

    async fn drive(
        &mut self,
        program: &mut Program,
        mut input: Input,
    ) -> Result<Map<String, Value>, String> {
        loop {
            input = match program.step(input).await? {
                Step::Call(call) => self
                    .serve(&call)
                    .await
                    .unwrap_or_else(|reason| Input::Throw(format!("{}: {reason}", call.function))),
                Step::Ended { kept, .. } => {
                    return untrusted::refuse_interpolated(&kept)
                        .and_then(|()| storable("state", kept))
                        .map_err(|reason| program.fault(None, reason));
                }
            };
        }
    }

    async fn serve(&mut self, call: &Call) -> Result<Input, String> {
        let Call { function, arguments, .. } = call;
        arguments.iter().try_for_each(untrusted::refuse_interpolated)?;
        let [first, second] = [0, 1].map(|index| arguments.get(index).unwrap_or(&Value::Null));
        let calls = self.deeds.calls.entry(function.clone()).or_default();
        let earlier = std::mem::replace(calls, *calls + 1);
        let mut result = Value::Null;
        let done = match function.as_str() {
            "now" => return Ok(Input::Return(Timestamp::now().as_second().into())),
            "secret" => {
                let name = listed(first, &self.header.secrets, "secrets")?;
                return Ok(Input::Return(http::placeholder(name).into()));
            }
            "skip" => {
                self.deeds.firing.outcome = FiringOutcome::Skipped;
                self.deeds.firing.reason = Some(cut(&shown(first), MAX_HISTORY_CHARS));
                return Ok(Input::End(Value::Null));
            }
            "log" if earlier >= MAX_LOG_LINES => return Ok(Input::Return(Value::Null)),
            "log" => shown(first),
            _ if earlier >= MAX_CALLS => {
                return Err(format!("a firing may call it {MAX_CALLS} times"));
            }
            "message" | "start_workflow" if self.turns_left == 0 => {
                let reason =
                    format!("the session has had {TURNS_PER_HOUR} automated turns in an hour");
                self.deeds.abort(FiringOutcome::Limited, reason);
                return Ok(Input::End(Value::Null));
            }
            "message" if self.deeds.wishes.message.is_some() => {
                return Err("a firing sends one; join the texts".into());
            }
            "message" => {
                let draft = message::draft(&self.deeds.firing.name, first, second)?;
                self.turns_left -= 1;
                self.deeds.wishes.message.insert(draft).text.clone()
            }
            "notify" => {
                self.deeds.wishes.notifications.push(cut(&shown(first), MAX_NOTIFICATION_CHARS));
                shown(first)
            }
            "disarm" => {
                self.deeds.wishes.disarms = true;
                String::new()
            }
            "http" => {
                result = http::send(first, self.header, self.stage.map(|it| &it.agent)).await?;
                let method = first["method"].as_str().unwrap_or("GET");
                let error = shown(&result["error"]);
                format!("{method} {}: {} {error}", shown(&first["url"]), result["status"])
            }
            _ => {
                let name = listed(first, &self.header.workflows, "workflows")?;
                let id = self.start_workflow(name, second).await?;
                self.turns_left -= 1;
                self.deeds.runs.push(id.clone());
                result = id.as_str().into();
                format!("{name}, as the run {id}")
            }
        };
        let text = cut(done.trim_end(), MAX_HISTORY_CHARS);
        self.deeds.firing.actions.push(FiringAction { function: function.clone(), text });
        Ok(Input::Return(result))
    }

    /// A workflow puts its arguments into prompts, so untrusted ones go in their frame.
    async fn start_workflow(&self, name: &str, args: &Value) -> Result<String, String> {
        let framed = |value: &Value| PrivateEntry::untrusted(&shown(value)).into();
        let args = untrusted::rewrite(args, &|text| text.into(), &framed);
        let Some(Stage { daemon, agent }) = self.stage else { return Ok("canned".into()) };
        let request = StartWorkflow {
            session_id: agent.session.id.to_string(),
            name: name.into(),
            args: Some(args),
            overrides: Some(agent.request.overrides.clone()),
            env: None,
            hand_over: None,
        };
        let started = workflows::start(Arc::clone(daemon), request).await;
        started.map(|run| run.id).map_err(|error| error.message)
    }
}

pub struct Variables<'a> {
    pub event: Value,
    pub args: &'a Map<String, Value>,
    pub state: &'a Map<String, Value>,
}

fn listed<'a>(name: &'a Value, list: &[String], key: &str) -> Result<&'a str, String> {
    let text = name.as_str().ok_or("the name must be a string of the script's own")?;
    if list.iter().any(|listed| listed == text) {
        Ok(text)
    } else {
        Err(format!("{name} is not listed; add it to `{key}` in meta"))
    }
}

fn cut(text: &str, chars: usize) -> String {
    text.char_indices()
        .nth(chars)
        .map_or_else(|| text.into(), |(end, _)| text[..end].to_owned() + "…")
}
