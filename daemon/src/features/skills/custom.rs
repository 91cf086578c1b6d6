//! Finds and runs a slash command of the user's own: a custom command, or else a plugin's.

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{Error, Result};
use cxagent_protocol::{CommandOutput, code};

use super::custom_command::{CustomCommand, CustomCommands};
use crate::daemon::Daemon;
use crate::features::instructions::Project;
use crate::features::plugins;
use crate::features::sessions;
use crate::invocation::Invocation;

/// Finds the custom commands, or without an agent only the user's own. `taken` has the names that
/// built-in commands keep for themselves.
pub fn find(
    daemon: &Daemon,
    agent: Option<&AgentContext>,
    taken: &[&str],
) -> Result<CustomCommands> {
    let project = agent.map(Project::of).transpose()?;
    Ok(CustomCommands::find(project.as_ref(), &daemon.core.paths.config_dir, taken))
}

pub enum OwnCommand {
    Custom(CustomCommand),
    Plugin(plugins::Command),
}

pub async fn named(
    name: &str,
    invocation: &Invocation,
    taken: &[&str],
) -> Result<Option<OwnCommand>> {
    let agent = invocation.agent();
    if let Some(command) = find(&invocation.daemon, Some(&agent), taken)?.by_name.remove(name) {
        return Ok(Some(OwnCommand::Custom(command)));
    }
    let mut of_plugins = plugins::commands(&invocation.daemon, Some(&agent)).await.into_iter();
    Ok(of_plugins.find(|command| command.info.name == name).map(OwnCommand::Plugin))
}

/// The error for a name that no command has.
pub fn explain_missing(name: &str, invocation: &Invocation, taken: &[&str]) -> Error {
    let skipped = match find(&invocation.daemon, Some(&invocation.agent()), taken) {
        Ok(found) => found.skipped,
        Err(error) => return error,
    };
    let own = skipped.iter().find(|file| file.path.file_stem() == Some(name.as_ref()));
    Error::not_found(match own {
        Some(file) => format!("{} is skipped: {}", file.path.display(), file.reason),
        None => format!("there is no command /{name:.50}; /help lists them"),
    })
}

impl OwnCommand {
    pub async fn run(self, invocation: Invocation) -> Result<CommandOutput> {
        match self {
            Self::Custom(command) => run_custom(&command, &invocation).await,
            Self::Plugin(command) => {
                let agent = invocation.agent();
                command.run(&invocation.daemon, agent, invocation.argument, invocation.turn).await
            }
        }
    }
}

async fn run_custom(command: &CustomCommand, invocation: &Invocation) -> Result<CommandOutput> {
    let Some(text) = command.prompt(&invocation.argument) else {
        let message = "the prompt would be larger than 32 MiB; give shorter arguments";
        return Err(Error::new(code::OVER_LIMIT, message));
    };
    let turn_id = Some(sessions::start_command_turn(invocation, text).await?);
    Ok(CommandOutput { text: format!("Running /{}.", command.info.name), turn_id, data: None })
}
