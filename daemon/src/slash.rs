//! The table of slash commands. They run in the daemon, so every client has them.

use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{Error, Result};
use cxagent_os::requester;
use cxagent_protocol::{
    CommandInfo, CommandOutput, Commands, ListCommands, Prompt, RunCommand, SkippedFile,
};
use futures_util::future::BoxFuture;

use crate::daemon::Daemon;
use crate::features::{
    automations, context, git, instructions, mcp, merge, models, permissions, plugins, project,
    review, scripts, sessions, shell, skills, stats, subagents, undo, workflows,
};
use crate::invocation::{Invocation, columns, report};
use crate::{lifecycle, params};

struct Command {
    name: &'static str,
    /// A command with an empty hint takes no argument.
    argument_hint: &'static str,
    description: &'static str,
    run: fn(Invocation) -> BoxFuture<'static, Result<CommandOutput>>,
}

/// Defines `BUILT_IN`. Each handler is an `async fn(Invocation) -> Result<CommandOutput>`.
macro_rules! commands {
    ($($name:literal, $hint:literal, $description:literal => $run:path;)*) => {
        const BUILT_IN: &[Command] = &[$(Command {
            name: $name,
            argument_hint: $hint,
            description: $description,
            run: |invocation| Box::pin($run(invocation)),
        }),*];
    };
}

commands! {
    "help", "", "List the commands" => help;
    "model", "[NAME]", "List the models, or switch to one" => models::commands::model;
    "effort", "[LEVEL]", "Show or set how much the model reasons" => models::commands::effort;
    "mode", "[edits|agent|work MODE]", "Show or set the edit mode, the delegation and plan mode" => permissions::commands::mode;
    "permissions", "", "Show the trust, the sandbox and the rules" => permissions::commands::permissions;
    "project", "[show|approve DIGEST]", "List or approve the project's settings" => project::command;
    "until", "[COMMAND|off]", "Show or set the check that must pass before a turn is done" => sessions::until::command;
    "clear", "", "Empty the model's context; the transcript stays" => context::commands::clear;
    "compress", "[FOCUS]", "Have the model summarise its context" => context::commands::compress;
    "compact", "[FOCUS]", "The same as /compress" => context::commands::compress;
    "status", "", "Show this session's model, folder, mode and spend" => sessions::status::status;
    "cost", "", "Show what this session has spent" => sessions::status::cost;
    "context", "", "Show what fills the next request" => context::commands::context;
    "btw", "QUESTION", "Ask on the side, also during a turn; the model forgets it" => context::aside::btw;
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
    "changes", "[PATH]", "Show what this session has changed" => undo::commands::changes;
    "undo", "[list|to TURN] [files [PATH]|conversation]", "Take back turns and their changes" => undo::commands::undo;
    "rewind", "[TURN]", "List the turns, or go back to before one" => undo::commands::rewind;
    "review", "[FOCUS]", "Have the review agent check this session's changes" => review::command;
    "redo", "", "Take back the last undo" => undo::commands::redo;
    "merge", "[--squash] [--resolve] [--remove] ...", "Commit and merge the work of this session's worktree" => merge::command::run;
    "fork", "[NAME]", "Go on in a copy of this session" => undo::commands::fork;
    "rename", "NAME", "Name this session" => sessions::commands::rename;
    "sessions", "[all|resume ID]", "List this folder's sessions or all, or go to one" => sessions::commands::sessions;
    "new", "", "Start another session here, with the same settings" => sessions::commands::new;
    "resume", "[ID]", "Go to another session" => sessions::commands::resume;
    "exit", "", "Close this session" => lifecycle::exit;
    "quit", "", "The same as /exit" => lifecycle::exit;
}

/// The commands of the first release. A later one gives way to a user's own command of its name, so
/// that no upgrade takes a name away. This list never grows.
const RELEASED: &[&str] = &[
    "agents",
    "automations",
    "clear",
    "compress",
    "context",
    "diff",
    "docs",
    "exit",
    "fork",
    "help",
    "init",
    "jobs",
    "mcp",
    "mode",
    "model",
    "permissions",
    "plugins",
    "rename",
    "sessions",
    "skills",
    "stats",
    "tools",
    "undo",
    "workflows",
];

/// The interactive terminal runs these itself.
const OF_TERMINAL: [&str; 4] = ["continue", "copy", "detach", "export"];

/// Runs a command line, in the environment that the client sent with it.
pub async fn run(daemon: Arc<Daemon>, mut request: RunCommand) -> Result<CommandOutput> {
    let Some(variables) = request.env.take() else {
        return dispatch(daemon, request).await;
    };
    let env = params::check_env(variables)?;
    requester::serve(env, dispatch(daemon, request)).await
}

async fn dispatch(daemon: Arc<Daemon>, request: RunCommand) -> Result<CommandOutput> {
    let session = daemon.open_top_level(&request.session_id)?;
    let overrides = match request.overrides {
        Some(settings) => Some(params::check_settings(&daemon, settings, &session.cwd())?),
        None => None,
    };
    let turn = Prompt {
        session_id: session.id.to_string(),
        overrides,
        attachments: request.attachments,
        delivery: request.delivery,
        output_schema: request.output_schema,
        budget: request.budget,
        until: request.until,
        key: request.key,
        text: String::new(),
        env: None,
        scripted: None,
        detached: None,
    };
    let line = request.line.trim();
    if let Some(command) = line.strip_prefix('!') {
        let argument = command.trim().into();
        return shell::typed::run(Invocation { daemon, session, argument, turn }).await;
    }
    let line = line.strip_prefix('/').unwrap_or(line);
    let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let invocation = Invocation { daemon, session, argument: argument.trim().into(), turn };
    if !RELEASED.contains(&name)
        && let Some(own) = skills::custom::named(name, &invocation, RELEASED).await?
    {
        return own.run(invocation).await;
    }
    let Some(command) = BUILT_IN.iter().find(|command| command.name == name) else {
        return match skills::custom::by_short_name(name, &invocation, RELEASED).await? {
            Some(own) => own.run(invocation).await,
            None => Err(Error::not_found(explain_unknown(name, invocation).await?)),
        };
    };
    if command.argument_hint.is_empty() && !argument.is_empty() {
        return Err(Error::invalid(format!("/{name} takes no argument")));
    }
    (command.run)(invocation).await
}

async fn explain_unknown(name: &str, invocation: Invocation) -> Result<String> {
    if OF_TERMINAL.contains(&name) {
        return Ok(format!("/{name} works only in the interactive terminal"));
    }
    let request = ListCommands { session_id: Some(invocation.session_id()) };
    let listed = list(invocation.daemon, request).await?.commands;
    let known = listed.iter().map(|command| command.name.as_str()).chain(OF_TERMINAL);
    let name = format!("{name:.50}");
    Ok(match nearest(&name.to_lowercase(), known) {
        Some(near) => {
            format!("there is no command /{name}; did you mean /{near}? /help lists them")
        }
        None => format!("there is no command /{name}; /help lists them"),
    })
}

/// A name is near if it takes about one correction for every three letters.
fn nearest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distances = known.map(|name| (strsim::osa_distance(typed, name), name));
    let (distance, name) = distances.min_by_key(|(distance, _)| *distance)?;
    if distance <= (typed.len() + 1) / 3 { Some(name) } else { None }
}

/// Lists the built-in commands, then the user's own, and then those of plugins.
pub async fn list(daemon: Arc<Daemon>, request: ListCommands) -> Result<Commands> {
    let session = request.session_id.map(|id| daemon.sessions.open(&id)).transpose()?;
    let agent = session.map(|session| AgentContext::outside_turn(daemon.core.clone(), session));
    let custom = skills::custom::find(&daemon, agent.as_ref(), RELEASED)?;
    let mut own: Vec<_> = custom.by_name.into_values().map(|command| command.info).collect();
    let mut skipped = custom.skipped;
    // A plugin's command loses to a custom command of the same name.
    for plugins::Command { info, .. } in plugins::commands(&daemon, agent.as_ref()).await {
        let is_listed = own.iter().any(|command| command.name == info.name);
        if is_listed || RELEASED.contains(&info.name.as_str()) {
            let reason = format!("/{} is taken; rename the plugin's command", info.name);
            skipped.push(SkippedFile { path: info.path.unwrap_or_default(), reason });
        } else {
            own.push(info);
        }
    }
    let snapshot = daemon.core.config();
    let mut commands = Vec::new();
    for command in BUILT_IN {
        let is_replaced = own.iter().any(|own| own.name == command.name);
        let is_off =
            scripts::commands::is_switched_off(command.name, &snapshot.config.experimental);
        if !is_replaced && !is_off {
            commands.push(describe(command));
        }
    }
    commands.extend(own);
    Ok(Commands { commands, skipped })
}

async fn help(invocation: Invocation) -> Result<CommandOutput> {
    let request = ListCommands { session_id: Some(invocation.session_id()) };
    let listed = list(invocation.daemon, request).await?;
    let rows = listed.commands.iter().map(|command| {
        let hint = command.argument_hint.as_deref().unwrap_or_default();
        [format!("/{} {hint}", command.name), command.description.clone()]
    });
    let table = columns(rows);
    let skipped = skills::report::files("\n\nSkipped", &listed.skipped).unwrap_or_default();
    report(format!("{table}{skipped}"), &listed)
}

fn describe(command: &Command) -> CommandInfo {
    let hint = command.argument_hint;
    CommandInfo {
        name: command.name.into(),
        description: command.description.into(),
        argument_hint: if hint.is_empty() { None } else { Some(hint.into()) },
        path: None,
    }
}
