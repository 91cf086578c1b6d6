//! Runs an automation's body once, and serves the functions that it calls.
//!
//! `message`, `notify` and `disarm` are only noted here. They take effect in one commit with the
//! state, so a crash can neither lose nor repeat them.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use cxagent_core::agent::AgentContext;
use cxagent_core::session::{PendingMessage, PrivateEntry};
use cxagent_protocol::{Firing, FiringAction, FiringOutcome, StartWorkflow};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::header::{Header, check_storable};
use super::rate::MAX_TURNS_PER_HOUR;
use super::untrusted::{self, display};
use super::{http, message};
use crate::daemon::Daemon;
use crate::features::scripts::rhai::{Call, Program, Request, Step};
use crate::features::scripts::{ToolOutcome, ToolRequest};
use crate::features::workflows;

/// A dry run has this in the place of every id and name.
pub const SAMPLE_ID: &str = "canned";

/// One firing may call each function that has an effect this often.
const MAX_CALLS: usize = 20;
const MAX_LOG_LINES: usize = 50;
const MAX_NOTIFICATION_CHARS: usize = 4000;
const MAX_HISTORY_CHARS: usize = 500;

/// One run of an automation's script.
pub struct Body<'a> {
    pub header: &'a Header,
    /// This is `None` in a dry run.
    pub live: Option<LiveContext<'a>>,
    /// How many turns and workflows the session's limit still allows.
    pub turns_left: usize,
    pub report: &'a mut FiringReport,
}

/// What a real firing acts on.
pub struct LiveContext<'a> {
    pub daemon: &'a Arc<Daemon>,
    pub agent: Arc<AgentContext>,
}

/// The variables that the script starts with.
pub struct Variables<'a> {
    pub event: Value,
    pub args: &'a Map<String, Value>,
    pub state: &'a Map<String, Value>,
}

/// What a firing has done so far, and what it asks for.
#[derive(Default)]
pub struct FiringReport {
    /// The entry for the history.
    pub firing: Firing,
    pub effects: PendingEffects,
    /// The ids of the workflow runs that it started.
    pub run_ids: Vec<String>,
    /// How often each function was called, including the calls that failed.
    call_counts: HashMap<String, usize>,
}

/// What takes effect only if the firing succeeds.
#[derive(Default)]
pub struct PendingEffects {
    pub state: Option<Map<String, Value>>,
    pub message: Option<PendingMessage>,
    pub notifications: Vec<String>,
    pub disarms: bool,
}

impl Body<'_> {
    /// Runs the script, and leaves its outcome in the report.
    pub async fn run(mut self, mut program: Program, variables: Variables<'_>) {
        match self.run_to_end(&mut program, variables).await {
            Ok(_) if self.report.firing.outcome == FiringOutcome::Limited => {}
            Ok(state) => self.report.effects.state = Some(state),
            Err(error) => self.report.abort(FiringOutcome::Failed, format!("{error:#}")),
        }
    }

    /// Returns the last value of the variable `state`.
    async fn run_to_end(
        &mut self,
        program: &mut Program,
        variables: Variables<'_>,
    ) -> Result<Map<String, Value>> {
        let mut values = Map::new();
        values.insert("event".into(), variables.event);
        values.insert("args".into(), variables.args.clone().into());
        values.insert("state".into(), variables.state.clone().into());
        let mut request = Request::Start { variables: values, keep: Some("state".into()) };
        loop {
            let call = match program.step(request).await? {
                Step::Call(call) => call,
                Step::Ended { kept, .. } => {
                    return check_state(kept).map_err(|error| program.error(None, error));
                }
            };
            request = match self.serve(&call).await {
                Ok(request) => request,
                Err(error) => Request::Throw(format!("{}: {error:#}", call.function)),
            };
        }
    }

    async fn serve(&mut self, call: &Call) -> Result<Request> {
        for argument in &call.arguments {
            untrusted::refuse_interpolated(argument)?;
        }
        let first = call.arguments.first().unwrap_or(&Value::Null);
        let second = call.arguments.get(1).unwrap_or(&Value::Null);
        let call_count = self.report.count_call(&call.function);
        let value = match call.function.as_str() {
            "now" => Timestamp::now().as_second().into(),
            "secret" => {
                let name = check_listed(first, &self.header.secrets, "secrets")?;
                http::placeholder(name).into()
            }
            "skip" => {
                self.report.firing.outcome = FiringOutcome::Skipped;
                self.report.firing.reason = Some(shorten(&display(first), MAX_HISTORY_CHARS));
                return Ok(Request::End(Value::Null));
            }
            "log" => {
                if call_count <= MAX_LOG_LINES {
                    self.report.add_action("log", &display(first));
                }
                Value::Null
            }
            _ if call_count > MAX_CALLS => bail!("a firing may call it {MAX_CALLS} times"),
            "message" | "start_workflow" if self.turns_left == 0 => {
                let reason =
                    format!("the session has had {MAX_TURNS_PER_HOUR} automated turns in an hour");
                self.report.abort(FiringOutcome::Limited, reason);
                return Ok(Request::End(Value::Null));
            }
            "message" => {
                self.message(first, second)?;
                Value::Null
            }
            "notify" => {
                let text = display(first);
                self.report.effects.notifications.push(shorten(&text, MAX_NOTIFICATION_CHARS));
                self.report.add_action("notify", &text);
                Value::Null
            }
            "disarm" => {
                self.report.effects.disarms = true;
                self.report.add_action("disarm", "");
                Value::Null
            }
            "http" => self.http(first).await?,
            "tool" => self.tool(&call.arguments).await?,
            "start_workflow" => self.start_workflow(first, second).await?.into(),
            _ => bail!("there is no such function"),
        };
        Ok(Request::Return(value))
    }

    fn message(&mut self, text: &Value, options: &Value) -> Result<()> {
        if self.report.effects.message.is_some() {
            bail!("a firing sends one; join the texts");
        }
        let message = message::build(&self.report.firing.name, text, options)?;
        self.turns_left -= 1;
        self.report.add_action("message", &message.text);
        self.report.effects.message = Some(message);
        Ok(())
    }

    async fn http(&mut self, options: &Value) -> Result<Value> {
        let agent = self.live.as_ref().map(|live| &live.agent);
        let response = http::send(options, self.header, agent).await?;
        let method = options["method"].as_str().unwrap_or("GET");
        let url = display(&options["url"]);
        let status = &response["status"];
        let error = display(&response["error"]);
        self.report.add_action("http", &format!("{method} {url}: {status} {error}"));
        Ok(response)
    }

    async fn tool(&mut self, given: &[Value]) -> Result<Value> {
        if given.iter().any(untrusted::contains_untrusted) {
            bail!("untrusted text can't go into a call, where it could become a command or a path");
        }
        let request = ToolRequest::parse(given)?;
        let name = check_listed(&given[0], &self.header.tools, "tools")?;
        let ToolOutcome { ok, output, exit_code } = match &self.live {
            Some(LiveContext { daemon, agent }) => {
                let caller = format!("automation {}", self.report.firing.name);
                request.send(daemon, agent, caller).await?
            }
            None => request.sample(),
        };
        self.report.add_action("tool", &format!("{name}: {}", if ok { "ok" } else { "failed" }));
        Ok(json!({"ok": ok, "output": untrusted::mark(output), "exit_code": exit_code}))
    }

    /// Returns the run's id.
    async fn start_workflow(&mut self, name: &Value, args: &Value) -> Result<String> {
        let name = check_listed(name, &self.header.workflows, "workflows")?;
        let run_id = match &self.live {
            Some(live) => live.start_workflow(name, args).await?,
            None => SAMPLE_ID.to_owned(),
        };
        self.turns_left -= 1;
        self.report.run_ids.push(run_id.clone());
        self.report.add_action("start_workflow", &format!("{name}, as the run {run_id}"));
        Ok(run_id)
    }
}

impl LiveContext<'_> {
    async fn start_workflow(&self, name: &str, args: &Value) -> Result<String> {
        // A workflow puts its arguments into prompts, so untrusted ones are framed as such.
        let args = untrusted::replace_untrusted(args, |value| {
            PrivateEntry::untrusted(&display(value)).into()
        });
        let request = StartWorkflow {
            session_id: self.agent.session.id.to_string(),
            name: name.into(),
            args: Some(args),
            overrides: Some(self.agent.request.overrides.clone()),
            env: None,
            hand_over: None,
        };
        let run = workflows::start(self.daemon.clone(), request).await?;
        Ok(run.id)
    }
}

impl FiringReport {
    /// Whether it has called a function that acts at once.
    pub fn may_have_acted(&self) -> bool {
        ["http", "tool", "start_workflow"].iter().any(|name| self.call_counts.contains_key(*name))
    }

    pub fn new(name: &str, trigger: &str) -> Self {
        // The history keeps whole seconds.
        let time = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        let firing =
            Firing { name: name.into(), trigger: trigger.into(), time, ..Firing::default() };
        Self { firing, ..Self::default() }
    }

    /// Ends the firing without success, so nothing that it asked for happens.
    pub fn abort(&mut self, outcome: FiringOutcome, reason: impl Into<String>) {
        self.firing.outcome = outcome;
        self.firing.reason = Some(reason.into());
        self.effects = PendingEffects::default();
        self.firing
            .actions
            .retain(|action| !matches!(action.function.as_str(), "message" | "notify" | "disarm"));
    }

    /// Whether the firing counts against the hourly limit.
    pub fn is_counted(&self) -> bool {
        matches!(self.firing.outcome, FiringOutcome::Completed | FiringOutcome::Failed)
            || self.firing.actions.iter().any(|action| action.function != "log")
    }

    /// Returns how often the function has been called, including this call.
    fn count_call(&mut self, function: &str) -> usize {
        let count = self.call_counts.entry(function.to_owned()).or_default();
        *count += 1;
        *count
    }

    fn add_action(&mut self, function: &str, text: &str) {
        let text = shorten(text.trim_end(), MAX_HISTORY_CHARS);
        self.firing.actions.push(FiringAction { function: function.to_owned(), text });
    }
}

fn check_state(state: Value) -> Result<Map<String, Value>> {
    untrusted::refuse_interpolated(&state)?;
    check_storable("state", state)
}

/// Returns the name, if the header lists it under `key`.
fn check_listed<'a>(name: &'a Value, list: &[String], key: &str) -> Result<&'a str> {
    let text = name.as_str().context("the name must be a string of the script's own")?;
    if !list.iter().any(|listed| listed == text) {
        bail!("{name} is not listed; add it to `{key}` in meta");
    }
    Ok(text)
}

fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
