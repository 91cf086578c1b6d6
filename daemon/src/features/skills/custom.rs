//! Runs a slash command that is not built in: a custom command, or else a plugin's.

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{Error, Result};
use cxagent_protocol::{CommandOutput, code};

use super::custom_command::CustomCommands;
use crate::daemon::Daemon;
use crate::features::instructions::Project;
use crate::features::plugins;
use crate::features::sessions;
use crate::invocation::Invocation;

/// Finds the custom commands, or without an agent only the user's own. `taken` has the names of the
/// built-in commands.
pub fn find(
    daemon: &Daemon,
    agent: Option<&AgentContext>,
    taken: &[&str],
) -> Result<CustomCommands> {
    let project = agent.map(Project::of).transpose()?;
    Ok(CustomCommands::find(project.as_ref(), &daemon.core.paths.config_dir, taken))
}

pub async fn run(name: &str, invocation: Invocation, taken: &[&str]) -> Result<CommandOutput> {
    let daemon = &invocation.daemon;
    let agent = invocation.agent();
    let found = find(daemon, Some(&agent), taken)?;
    let Some(command) = found.by_name.get(name) else {
        let mut of_plugins = plugins::commands(daemon, Some(&agent)).await.into_iter();
        if let Some(command) = of_plugins.find(|command| command.info.name == name) {
            return command.run(daemon, agent, invocation.argument, invocation.turn).await;
        }
        let own = found.skipped.iter().find(|file| file.path.file_stem() == Some(name.as_ref()));
        return Err(Error::not_found(match own {
            Some(file) => format!("{} is skipped: {}", file.path.display(), file.reason),
            None => format!("there is no command /{name:.50}; /help lists them"),
        }));
    };
    let Some(text) = command.prompt(&invocation.argument) else {
        let message = "the prompt would be larger than 32 MiB; give shorter arguments";
        return Err(Error::new(code::OVER_LIMIT, message));
    };
    let turn_id = Some(sessions::start_command_turn(&invocation, text).await?);
    Ok(CommandOutput { text: format!("Running /{name}."), turn_id, data: None })
}
