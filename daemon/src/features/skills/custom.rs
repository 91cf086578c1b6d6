//! Finds and runs a slash command of the user's own: a custom command, or else a plugin's.

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{Error, Result};
use cxagent_protocol::{CommandOutput, Level};

use super::custom_command::{CustomCommand, CustomCommands};
use super::{filling, toolset};
use crate::daemon::Daemon;
use crate::features::instructions::Project;
use crate::features::plugins;
use crate::features::sessions;
use crate::invocation::{Invocation, say};
use crate::order::hold_order;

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

/// Finds `git:commit` by `commit`, which no command has as its whole name. An error says what
/// else the name may have meant.
pub async fn by_short_name(
    name: &str,
    invocation: &Invocation,
    taken: &[&str],
) -> Result<Option<OwnCommand>> {
    let agent = invocation.agent();
    let CustomCommands { mut by_name, skipped } = find(&invocation.daemon, Some(&agent), taken)?;
    by_name.retain(|full, _| full.rsplit(':').next() == Some(name));
    if by_name.len() > 1 {
        let names: Vec<_> = by_name.keys().map(|full| format!("/{full}")).collect();
        return Err(Error::invalid(format!("/{name} could be {}; say which", names.join(" or "))));
    }
    if let Some((_, command)) = by_name.pop_first() {
        return Ok(Some(OwnCommand::Custom(command)));
    }
    let stem = name.rsplit(':').next().unwrap_or(name);
    if let Some(file) = skipped.iter().find(|file| file.path.file_stem() == Some(stem.as_ref())) {
        return Err(Error::not_found(format!(
            "{} is skipped: {}",
            file.path.display(),
            file.reason
        )));
    }
    let finder = toolset::finder(&invocation.daemon, Project::of(&agent)?, &agent.snapshot.config);
    let catalog = hold_order(toolset::scan(finder)).await?;
    if catalog.found.skills.iter().any(|skill| skill.name == name) {
        return Err(Error::not_found(format!(
            "there is no command /{name}, but there is a skill of that name; \
             to use it, write \"Use the skill {name}\" in a prompt"
        )));
    }
    Ok(None)
}

impl OwnCommand {
    pub async fn run(self, invocation: Invocation) -> Result<CommandOutput> {
        match self {
            Self::Custom(command) => run_custom(&command, invocation).await,
            Self::Plugin(command) => {
                let agent = invocation.agent();
                command.run(&invocation.daemon, agent, invocation.argument, invocation.turn).await
            }
        }
    }
}

async fn run_custom(command: &CustomCommand, mut invocation: Invocation) -> Result<CommandOutput> {
    if let Some(warning) = &command.warning {
        invocation.session.transaction()?.notice(Level::Warning, warning)?;
    }
    let Some(filled) = filling::fill(command, &invocation).await? else {
        return say("Cancelled.");
    };
    invocation.turn.attachments.get_or_insert_default().extend(filled.attachments);
    let turn_id = Some(sessions::start_command_turn(&invocation, filled.text).await?);
    Ok(CommandOutput { text: format!("Running /{}.", command.info.name), turn_id, data: None })
}
