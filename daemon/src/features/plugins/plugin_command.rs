//! The slash commands of plugins.

use std::sync::Arc;

use cxagent_core::agent::{AgentContext, ToolRunner};
use cxagent_core::session::{Error, Result};
use cxagent_protocol::{CancelCommands, CommandInfo, CommandOutput, Done, Prompt, ScriptKind};

use super::instance::{Context, Instance};
use super::lua::{Answer, CommandEntry, Job};
use crate::daemon::Daemon;
use crate::features::sessions;
use crate::order::{hold_changes, hold_order};

pub struct Command {
    pub info: CommandInfo,
    plugin: Arc<Instance>,
}

/// Without a session, only those of the user's own plugins.
pub async fn commands(daemon: &Daemon, agent: Option<&AgentContext>) -> Vec<Command> {
    if !daemon.core.config().config.experimental.contains(&ScriptKind::Plugin) {
        return Vec::new();
    }
    // A turn gives the warnings, and `/plugins` shows their causes.
    let plugins = &daemon.plugins;
    let warnings = &mut Vec::new();
    let instances = match agent {
        Some(agent) => hold_order(plugins.of_session(agent, warnings)).await,
        None => plugins.load_all(&daemon.core, None, warnings).await,
    };
    let all = instances.iter().flat_map(|plugin| {
        plugin.manifest.commands.iter().map(|CommandEntry { name, description, argument_hint }| {
            let info = CommandInfo {
                name: name.clone(),
                description: description.clone(),
                argument_hint: argument_hint.clone(),
                path: plugin.folder.clone(),
            };
            Command { info, plugin: plugin.clone() }
        })
    });
    all.collect()
}

pub async fn cancel_commands(daemon: Arc<Daemon>, request: CancelCommands) -> Result<Done> {
    let id = &daemon.open_top_level(&request.session_id)?.id;
    if let Some(session) = daemon.plugins.sessions.lock().get_mut(id) {
        std::mem::take(&mut session.stop).cancel();
    }
    Ok(Done::default())
}

impl Command {
    pub async fn run(
        self,
        daemon: &Arc<Daemon>,
        agent: Arc<AgentContext>,
        argument: String,
        mut turn: Prompt,
    ) -> Result<CommandOutput> {
        let name = &self.info.name;
        let answering = daemon.background.track_future(self.answer(daemon, agent, argument));
        let answer = hold_changes(answering).await;
        let Answer { text, is_error, data, prompt } = answer?;
        if is_error {
            return Err(Error::invalid(format!("/{name}: {}", text.unwrap_or_default())));
        }
        let mut output = CommandOutput { text: text.unwrap_or_default(), data, turn_id: None };
        if let Some(text) = prompt {
            turn.text = text;
            let prompted = sessions::prompt_as(daemon, "command", turn).await?;
            output.turn_id = Some(prompted.turn_id);
        }
        Ok(output)
    }

    /// The handler's calls belong to no turn. They end with `command/cancel`, the session or the
    /// daemon.
    async fn answer(
        &self,
        daemon: &Arc<Daemon>,
        agent: Arc<AgentContext>,
        input: String,
    ) -> Result<Answer> {
        let sessions = &daemon.plugins.sessions;
        let stop = sessions.lock().get(&agent.session.id).map(|session| session.stop.clone());
        let stop = stop.ok_or_else(|| Error::invalid("the session was closed meanwhile"))?;
        let pass_on_end = async {
            stop.run_until_cancelled(daemon.stopping.cancelled()).await;
            agent.cancel.cancel();
            std::future::pending().await
        };
        let work = async {
            let toolset = daemon.build_toolset_outside_turn(&agent).await?.into();
            let runner = Arc::new(ToolRunner::new(agent.clone(), toolset, agent.cancel.clone()));
            let job = Job::Command { name: self.info.name.clone(), input };
            let answer = self.plugin.run(job, Context::of(&runner)).await;
            agent.session.committed().await?;
            // A handler that returns as if nothing had happened must start no turn.
            if agent.cancel.is_cancelled() {
                return Ok(Answer { text: Some("Cancelled.".into()), ..Answer::default() });
            }
            let plugin = &self.plugin.name;
            answer.map_err(|cause| Error::config(format!("the plugin {plugin} failed: {cause}")))
        };
        tokio::select! {
            never = pass_on_end => never,
            answer = work => answer,
        }
    }
}
