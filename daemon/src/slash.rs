//! Slash commands. They run in the daemon, so every client has them.

use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{Error, Result};
use cxagent_os::requester;
use cxagent_protocol::{
    CommandInfo, CommandOutput, Commands, ListCommands, Prompt, RunCommand, SkippedFile,
};
use futures_util::future::BoxFuture;

use crate::daemon::Daemon;
use crate::features::skills::custom;
use crate::features::{
    automations, context, git, instructions, mcp, permissions, plugins, scripts, sessions, shell,
    skills, stats, subagents, undo, workflows,
};
use crate::invocation::{Invocation, columns, report};
use crate::params::check_env;
use crate::{lifecycle, params};

struct Command {
    pub name: &'static str,
    hint: &'static str,
    pub description: &'static str,
    pub run: fn(Invocation) -> BoxFuture<'static, Result<CommandOutput>>,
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
    "model", "[NAME]", "List the providers, or switch to one" => sessions::commands::model;
    "mode", "[edits MODE|agent MODE]", "Show or set the edit mode and the delegation" => permissions::commands::mode;
    "permissions", "", "Show the trust, the sandbox and the rules" => permissions::commands::permissions;
    "clear", "", "Empty the model's context; the transcript stays" => context::commands::clear;
    "compress", "", "Have the model summarise its context" => context::commands::compress;
    "context", "", "Show what fills the next request" => context::commands::report;
    "stats", "[DAYS|all|clear]", "Show the tokens, cost and tool calls of all sessions" => stats::commands::stats;
    "agents", "[NAME]", "List the types of sub-agent, or describe one" => subagents::commands::agents;
    "tools", "", "List the tools on offer, and those withheld" => subagents::commands::tools;
    "skills", "[NAME]", "Report on the skills, or show one" => skills::commands::skills;
    "docs", "[ADDRESS]", "Read or search the manual" => skills::commands::docs;
    "jobs", "", "List the commands that run in the background" => shell::commands::jobs;
    "mcp", "[NAME|reload|login NAME]", "List the MCP servers, or manage them" => mcp::commands::run;
    "diff", "[--staged] [REVISION] [PATH...]", "Show the changes that git sees" => git::diff::run;
    "init", "", "Have the model write or improve the instruction file" => instructions::commands::init;
    "workflows", "[show|approve|validate|run|runs|status|stop|resume]", "List, approve and run workflows" => workflows::commands::workflows;
    "automations", "[show|approve|validate|arm|disarm|status|history]", "List, approve and arm automations" => automations::commands::automations;
    "plugins", "[reload|show NAME|approve NAME]", "List, reload or approve plugins" => plugins::commands::plugins;
    "undo", "[files|conversation]", "Take back the newest turn and its edits" => undo::commands::undo;
    "fork", "[NAME]", "Go on in a copy of this session" => undo::commands::fork;
    "rename", "NAME", "Name this session" => sessions::commands::rename;
    "sessions", "[all|resume ID]", "List this folder's sessions or all, or go to one" => sessions::commands::list;
    "exit", "", "Close this session" => lifecycle::exit;
}

fn built_in_names() -> Vec<&'static str> {
    built_in().iter().map(|command| command.name).collect()
}

pub async fn run(daemon: Arc<Daemon>, mut request: RunCommand) -> Result<CommandOutput> {
    match request.env.take().map(check_env).transpose()? {
        Some(env) => requester::serve(env, dispatch(daemon, request)).await,
        None => dispatch(daemon, request).await,
    }
}

async fn dispatch(daemon: Arc<Daemon>, request: RunCommand) -> Result<CommandOutput> {
    let session = daemon.open_top_level(&request.session_id)?;
    let RunCommand { line, overrides, attachments, delivery, output_schema, budget, key, .. } =
        request;
    let overrides =
        overrides.map(|it| params::check_settings(&daemon, it, &session.cwd())).transpose()?;
    let turn = Prompt {
        session_id: session.id.to_string(),
        overrides,
        attachments,
        delivery,
        output_schema,
        budget,
        key,
        text: String::new(),
        env: None,
        scripted: None,
    };
    let line = line.trim();
    let line = line.strip_prefix('/').unwrap_or(line);
    let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let invocation = Invocation { daemon, session, argument: argument.trim().into(), turn };
    let Some(command) = built_in().into_iter().find(|command| command.name == name) else {
        return custom::run(name, invocation, &built_in_names()).await;
    };
    if command.hint.is_empty() && !argument.is_empty() {
        return Err(Error::invalid(format!("/{name} takes no argument")));
    }
    (command.run)(invocation).await
}

pub async fn list(daemon: Arc<Daemon>, request: ListCommands) -> Result<Commands> {
    let session = request.session_id.map(|id| daemon.sessions.open(&id)).transpose()?;
    let agent = session.map(|session| AgentContext::outside_turn(daemon.core.clone(), session));
    let custom = custom::find(&daemon, agent.as_ref(), &built_in_names())?;
    let describe = |command: &Command| CommandInfo {
        name: command.name.into(),
        description: command.description.into(),
        argument_hint: (!command.hint.is_empty()).then(|| command.hint.into()),
        path: None,
    };
    let switched_on = &daemon.core.config().config.experimental;
    let is_on = |command: &&Command| !scripts::commands::is_switched_off(command.name, switched_on);
    let mut commands: Vec<_> = built_in().iter().filter(is_on).map(describe).collect();
    commands.extend(custom.by_name.into_values().map(|command| command.info));
    let mut listed = Commands { commands, skipped: custom.skipped };
    add_commands(&daemon, agent.as_ref(), &mut listed).await;
    Ok(listed)
}

async fn help(invocation: Invocation) -> Result<CommandOutput> {
    let request = ListCommands { session_id: Some(invocation.session_id()) };
    let listed = list(invocation.daemon, request).await?;
    let rows =
        listed.commands.iter().map(|CommandInfo { name, description, argument_hint, .. }| {
            [
                format!("/{name} {}", argument_hint.as_deref().unwrap_or_default()),
                description.clone(),
            ]
        });
    let skipped = skills::report::files("\n\nSkipped", &listed.skipped).unwrap_or_default();
    report(columns(rows) + skipped.as_str(), &listed)
}

/// They lose to every other command of the same name.
pub async fn add_commands(daemon: &Daemon, agent: Option<&AgentContext>, listed: &mut Commands) {
    for plugins::Command { info, .. } in plugins::commands(daemon, agent).await {
        let is_taken = listed.commands.iter().any(|command| command.name == info.name)
            || built_in_names().contains(&info.name.as_str());
        if is_taken {
            let reason = format!("/{} is taken; rename the plugin's command", info.name);
            listed.skipped.push(SkippedFile { path: info.path.unwrap_or_default(), reason });
        } else {
            listed.commands.push(info);
        }
    }
}
