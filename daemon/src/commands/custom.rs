//! The commands that users write.

use cxagent_protocol::{CommandOutput, build, code};

use super::{Invocation, built_in};
use crate::agent::Scope;
use crate::script::plugin;
use crate::service::{Error, Result, Service};
use crate::skills::CustomCommands;

/// Without a session, only the user's own.
pub fn find(service: &Service, scope: Option<&Scope>) -> Result<CustomCommands> {
    let site = scope.map(Scope::site).transpose()?;
    let taken: Vec<_> = built_in().iter().map(|command| command.name).collect();
    Ok(CustomCommands::find(site.as_ref(), &service.host.paths.config_dir, &taken))
}

pub async fn run(name: &str, invocation: Invocation) -> Result<CommandOutput> {
    let (service, scope) = (&invocation.service, invocation.scope());
    let found = find(service, Some(&scope))?;
    let Some(command) = found.by_name.get(name) else {
        let mut of_plugins = plugin::commands(service, Some(&scope)).await.into_iter();
        if let Some(command) = of_plugins.find(|command| command.info.name == name) {
            return command.run(service, scope, invocation.argument, invocation.turn).await;
        }
        let own = found.skipped.iter().find(|file| file.path.file_stem() == Some(name.as_ref()));
        return Err(Error::not_found(match own {
            Some(file) => format!("{} is skipped: {}", file.path.display(), file.reason),
            None => format!("there is no command /{name:.50}; /help lists them"),
        }));
    };
    let text = command.prompt(&invocation.argument).ok_or_else(|| {
        Error::new(
            code::OVER_LIMIT,
            "the prompt would be larger than 32 MiB; give shorter arguments",
        )
    })?;
    let turn_id = Some(invocation.start_turn(text).await?);
    Ok(build!(CommandOutput { text: format!("Running /{name}."), turn_id }))
}
