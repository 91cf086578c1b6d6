//! The slash commands that plugins add.

use std::sync::Arc;

use cxagent_core::agent::{AgentContext, ToolRunner};
use cxagent_core::session::{Error, Result};
use cxagent_protocol::{CancelCommands, CommandInfo, CommandOutput, Done, Prompt, ScriptKind};

use super::instance::{HandlerContext, Instance};
use super::lua::messages::{Answer, Job};
use crate::daemon::Daemon;
use crate::features::sessions;
use crate::order::{hold_changes, hold_order};

pub struct Command {
    pub info: CommandInfo,
    plugin: Arc<Instance>,
}

/// Lists the plugins' commands. Without an agent, only the user's own plugins count.
pub async fn commands(daemon: &Daemon, agent: Option<&AgentContext>) -> Vec<Command> {
    if !daemon.core.config().config.experimental.contains(&ScriptKind::Plugin) {
        return Vec::new();
    }
    // The warnings are dropped here, since a turn shows them and `/plugins` shows their causes.
    let mut warnings = Vec::new();
    let plugins = match agent {
        Some(agent) => hold_order(daemon.plugins.load_for_session(agent, &mut warnings)).await,
        None => daemon.plugins.load_personal(&daemon.core, &mut warnings).await,
    };
    let mut commands = Vec::new();
    for plugin in plugins {
        for entry in &plugin.manifest.commands {
            let info = CommandInfo {
                name: entry.name.clone(),
                description: entry.description.clone(),
                argument_hint: entry.argument_hint.clone(),
                path: plugin.folder.clone(),
            };
            commands.push(Command { info, plugin: plugin.clone() });
        }
    }
    commands
}

pub async fn cancel_commands(daemon: Arc<Daemon>, request: CancelCommands) -> Result<Done> {
    let session = daemon.open_top_level(&request.session_id)?;
    daemon.plugins.cancel_commands(&session.id);
    Ok(Done::default())
}

impl Command {
    /// Runs the command. If it returns a prompt, `turn` is started with that text.
    pub async fn run(
        self,
        daemon: &Arc<Daemon>,
        agent: Arc<AgentContext>,
        argument: String,
        mut turn: Prompt,
    ) -> Result<CommandOutput> {
        let work = daemon.background.track_future(self.run_cancellably(daemon, agent, argument));
        let Answer { text, is_error, data, prompt } = hold_changes(work).await?;
        let text = text.unwrap_or_default();
        if is_error {
            return Err(Error::invalid(format!("/{}: {text}", self.info.name)));
        }
        let mut output = CommandOutput { text, data, turn_id: None };
        if let Some(prompt) = prompt {
            turn.text = prompt;
            let prompted = sessions::prompt_as(daemon, "command", turn).await?;
            output.turn_id = Some(prompted.turn_id);
        }
        Ok(output)
    }

    /// The handler's calls belong to no turn. They end with `command/cancel`, the session or the
    /// daemon.
    async fn run_cancellably(
        &self,
        daemon: &Arc<Daemon>,
        agent: Arc<AgentContext>,
        input: String,
    ) -> Result<Answer> {
        let Some(cancel) = daemon.plugins.command_token(&agent.session.id) else {
            return Err(Error::invalid("the session was closed meanwhile"));
        };
        let mut work = std::pin::pin!(self.run_handler(daemon, &agent, input));
        tokio::select! {
            answer = &mut work => return answer,
            () = cancel.cancelled() => {}
            () = daemon.stopping.cancelled() => {}
        }
        agent.cancel.cancel();
        work.await
    }

    async fn run_handler(
        &self,
        daemon: &Arc<Daemon>,
        agent: &Arc<AgentContext>,
        input: String,
    ) -> Result<Answer> {
        let toolset = Arc::new(daemon.build_toolset_outside_turn(agent).await?);
        let runner = ToolRunner::new(agent.clone(), toolset, agent.cancel.clone());
        let context = HandlerContext { agent, cancel: &agent.cancel, tools: &runner };
        let job = Job::Command { name: self.info.name.clone(), input };
        let answer = self.plugin.run_job(job, context).await;
        agent.session.committed().await?;
        // A handler that ignores the cancel and returns a prompt must start no turn.
        if agent.cancel.is_cancelled() {
            return Ok(Answer { text: Some("Cancelled.".into()), ..Answer::default() });
        }
        let plugin = &self.plugin.name;
        answer.map_err(|error| Error::config(format!("the plugin {plugin} failed: {error:#}")))
    }
}
