//! The slash commands of plugins.

use std::sync::Arc;

use cxagent_protocol::{
    CancelCommands, CommandInfo, CommandOutput, Done, Prompt, ScriptKind, build,
};

use super::instance::{Context, Instance};
use super::lua::{Answer, CommandEntry, Job};
use crate::agent::{Scope, Toolbox};
use crate::script::Scripts;
use crate::service::{Error, Result, Service, hold_changes, hold_order};

pub struct Command {
    pub info: CommandInfo,
    plugin: Arc<Instance>,
}

/// Without a session, only those of the user's own plugins.
pub async fn commands(service: &Service, scope: Option<&Scope>) -> Vec<Command> {
    if !service.host.config().config.experimental.contains(&ScriptKind::Plugin) {
        return Vec::new();
    }
    // A turn gives the warnings, and `/plugins` shows their causes.
    let (plugins, warnings) = (&Scripts::of(service).plugins, &mut Vec::new());
    let instances = match scope {
        Some(scope) => hold_order(plugins.of_session(scope, warnings)).await,
        None => plugins.load_all(&service.host, None, warnings).await,
    };
    let all = instances.iter().flat_map(|plugin| {
        plugin.manifest.commands.iter().map(|CommandEntry { name, description, argument_hint }| {
            let info = build!(CommandInfo {
                name: name.clone(),
                description: description.clone(),
                argument_hint: argument_hint.clone(),
                path: plugin.folder.clone(),
            });
            Command { info, plugin: plugin.clone() }
        })
    });
    all.collect()
}

pub async fn cancel_commands(service: Arc<Service>, request: CancelCommands) -> Result<Done> {
    let id = &service.open_top_level(&request.session_id)?.id;
    if let Some(session) = Scripts::of(&service).plugins.sessions.lock().get_mut(id) {
        std::mem::take(&mut session.stop).cancel();
    }
    Ok(Done::default())
}

impl Command {
    pub async fn run(
        self,
        service: &Arc<Service>,
        scope: Arc<Scope>,
        argument: String,
        mut turn: Prompt,
    ) -> Result<CommandOutput> {
        let name = &self.info.name;
        let answering = service.background.track_future(self.answer(service, scope, argument));
        let answer = hold_changes(answering).await;
        let Answer { text, is_error, data, prompt } = answer?;
        if is_error {
            return Err(Error::invalid(format!("/{name}: {}", text.unwrap_or_default())));
        }
        let mut output = build!(CommandOutput { text: text.unwrap_or_default(), data });
        if let Some(text) = prompt {
            turn.text = text;
            let prompted = service.prompt_as("command", turn).await?;
            output.turn_id = Some(prompted.turn_id);
        }
        Ok(output)
    }

    /// The handler's calls belong to no turn. They end with `command/cancel`, the session or the
    /// daemon.
    async fn answer(
        &self,
        service: &Arc<Service>,
        scope: Arc<Scope>,
        input: String,
    ) -> Result<Answer> {
        let sessions = &Scripts::of(service).plugins.sessions;
        let stop = sessions.lock().get(&scope.session.id).map(|session| session.stop.clone());
        let stop = stop.ok_or_else(|| Error::invalid("the session was closed meanwhile"))?;
        let pass_on_end = async {
            stop.run_until_cancelled(service.stopping.cancelled()).await;
            scope.cancel.cancel();
            std::future::pending().await
        };
        let work = async {
            let equipment = service.equip_outside_turn(&scope).await?.into();
            let toolbox = Arc::new(Toolbox::new(scope.clone(), equipment, scope.cancel.clone()));
            let job = Job::Command { name: self.info.name.clone(), input };
            let answer = self.plugin.run(job, Context::of(&toolbox)).await;
            scope.session.committed().await?;
            // A handler that returns as if nothing had happened must start no turn.
            if scope.cancel.is_cancelled() {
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
