//! Slash commands. They run in the daemon, so every client has them.

pub mod agents;
mod automations;
mod context;
mod custom;
mod diff;
mod folder;
mod mcp;
mod permissions;
mod plugins;
mod scripts;
mod sessions;
pub mod skills;
pub mod stats;
mod undo;
mod workflows;

use std::sync::Arc;

use cxagent_protocol::{
    CommandInfo, CommandOutput, Commands, ListCommands, Prompt, RunCommand, build,
};
use futures_util::future::BoxFuture;
use serde::Serialize;

use crate::agent::Scope;
use crate::process::requester;
use crate::service::{Error, Result, Service, check_env};
use crate::session::{Handle, Order};

struct Command {
    name: &'static str,
    hint: &'static str,
    description: &'static str,
    run: fn(Invocation) -> BoxFuture<'static, Result<CommandOutput>>,
}

struct Invocation {
    service: Arc<Service>,
    session: Arc<Handle>,
    /// The rest of the line, trimmed.
    argument: String,
    /// All but the text of any turn that the command starts.
    turn: Prompt,
}

macro_rules! commands {
    ($($name:literal, $hint:literal, $description:literal => $run:path;)*) => {
        fn built_in() -> Vec<Command> {
            vec![$(Command {
                name: $name,
                hint: $hint,
                description: $description,
                run: |invocation| Box::pin($run(invocation)),
            }),*]
        }
    };
}

commands! {
    "help", "", "List the commands" => help;
    "model", "[NAME]", "List the providers, or switch to one" => context::model;
    "mode", "[edits MODE|agent MODE]", "Show or set the edit mode and the delegation" => permissions::mode;
    "permissions", "", "Show the trust, the sandbox and the rules" => permissions::permissions;
    "clear", "", "Empty the model's context; the transcript stays" => context::clear;
    "compress", "", "Have the model summarise its context" => context::compress;
    "context", "", "Show what fills the next request" => context::report;
    "stats", "[DAYS|all|clear]", "Show the tokens, cost and tool calls of all sessions" => stats::stats;
    "agents", "[NAME]", "List the types of sub-agent, or describe one" => agents::agents;
    "tools", "", "List the tools on offer, and those withheld" => agents::tools;
    "skills", "[NAME]", "Report on the skills, or show one" => skills::skills;
    "docs", "[ADDRESS]", "Read or search the manual" => skills::docs;
    "jobs", "", "List the commands that run in the background" => sessions::jobs;
    "mcp", "[NAME|reload|login NAME]", "List the MCP servers, or manage them" => mcp::run;
    "diff", "[--staged] [REVISION] [PATH...]", "Show the changes that git sees" => diff::run;
    "init", "", "Have the model write or improve the instruction file" => folder::init;
    "workflows", "[show|approve|validate|run|runs|status|stop|resume]", "List, approve and run workflows" => workflows::workflows;
    "automations", "[show|approve|validate|arm|disarm|status|history]", "List, approve and arm automations" => automations::automations;
    "plugins", "[reload|show NAME|approve NAME]", "List, reload or approve plugins" => plugins::plugins;
    "undo", "[files|conversation]", "Take back the newest turn and its edits" => undo::undo;
    "fork", "[NAME]", "Go on in a copy of this session" => undo::fork;
    "rename", "NAME", "Name this session" => sessions::rename;
    "sessions", "[all|resume ID]", "List this folder's sessions or all, or go to one" => sessions::list;
    "exit", "", "Close this session" => sessions::exit;
}

pub async fn run(service: Arc<Service>, mut request: RunCommand) -> Result<CommandOutput> {
    match request.env.take().map(check_env).transpose()? {
        Some(env) => requester::serve(env, dispatch(service, request)).await,
        None => dispatch(service, request).await,
    }
}

async fn dispatch(service: Arc<Service>, request: RunCommand) -> Result<CommandOutput> {
    let session = service.open_top_level(&request.session_id)?;
    let RunCommand { line, overrides, attachments, delivery, output_schema, budget, key, .. } =
        request;
    let overrides = overrides.map(|it| service.check_settings(it, &session.cwd)).transpose()?;
    let turn = build!(Prompt {
        session_id: session.id.to_string(),
        overrides,
        attachments,
        delivery,
        output_schema,
        budget,
        key,
    });
    let line = line.trim();
    let line = line.strip_prefix('/').unwrap_or(line);
    let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let invocation = Invocation { service, session, argument: argument.trim().into(), turn };
    let Some(command) = built_in().into_iter().find(|command| command.name == name) else {
        return custom::run(name, invocation).await;
    };
    if command.hint.is_empty() && !argument.is_empty() {
        return Err(Error::invalid(format!("/{name} takes no argument")));
    }
    (command.run)(invocation).await
}

pub async fn list(service: Arc<Service>, request: ListCommands) -> Result<Commands> {
    let session = request.session_id.map(|id| service.sessions.open(&id)).transpose()?;
    let scope = session.map(|session| Scope::outside_turn(service.host.clone(), session));
    let custom = custom::find(&service, scope.as_ref())?;
    let describe = |command: &Command| {
        build!(CommandInfo {
            name: command.name.into(),
            description: command.description.into(),
            argument_hint: (!command.hint.is_empty()).then(|| command.hint.into()),
        })
    };
    let switched_on = &service.host.config().config.experimental;
    let is_on = |command: &&Command| !scripts::is_switched_off(command.name, switched_on);
    let mut commands: Vec<_> = built_in().iter().filter(is_on).map(describe).collect();
    commands.extend(custom.by_name.into_values().map(|command| command.info));
    let mut listed = build!(Commands { commands, skipped: custom.skipped });
    plugins::add_commands(&service, scope.as_ref(), &mut listed).await;
    Ok(listed)
}

async fn help(invocation: Invocation) -> Result<CommandOutput> {
    let request = build!(ListCommands { session_id: Some(invocation.session_id()) });
    let listed = list(invocation.service, request).await?;
    let rows =
        listed.commands.iter().map(|CommandInfo { name, description, argument_hint, .. }| {
            [
                format!("/{name} {}", argument_hint.as_deref().unwrap_or_default()),
                description.clone(),
            ]
        });
    let skipped = skills::files("\n\nSkipped", &listed.skipped).unwrap_or_default();
    report(columns(rows) + skipped.as_str(), &listed)
}

impl Invocation {
    fn session_id(&self) -> String {
        self.session.id.to_string()
    }

    fn scope(&self) -> Arc<Scope> {
        let mut scope = Scope::outside_turn(self.service.host.clone(), self.session.clone());
        let overrides = self.turn.overrides.clone().unwrap_or_default();
        scope.order = Order { overrides, ..Order::default() }.into();
        scope.into()
    }

    /// Gives the turn's id.
    async fn start_turn(&self, text: String) -> Result<String> {
        let mut prompt = self.turn.clone();
        prompt.text = text;
        Ok(self.service.prompt_as("command", prompt).await?.turn_id)
    }
}

fn say(text: impl Into<String>) -> Result<CommandOutput> {
    Ok(build!(CommandOutput { text: text.into() }))
}

/// The same for people and for programs.
fn report(text: impl Into<String>, data: &impl Serialize) -> Result<CommandOutput> {
    let data = Some(serde_json::to_value(data).map_err(Error::internal)?);
    Ok(build!(CommandOutput { text: text.into(), data }))
}

/// Lines whose cells are aligned.
fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(|column| width(column).min(200));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        String::from_iter(cells).trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
