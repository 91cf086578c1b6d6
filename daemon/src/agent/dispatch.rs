//! Running the calls of one reply. Every call passes the gate here.

use std::sync::Arc;

use cxagent_protocol::{SessionUpdated, ToolCall, ToolFinished, ToolOutput, ToolStarted, build};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use super::Halt;
use super::calls::Wanted;
use super::gate::Gate;
use super::live::Live;
use super::turn::Turn;
use crate::permission::Access;
use crate::provider::Image;
use crate::session::{Aside, Result, tokens};
use crate::store::Fact;
use crate::tools::{Action, Call, Keep, Output, Tool, Workspace};

const MAX_SIDE_BY_SIDE: usize = 32;
const MAX_OUTPUT: usize = 50_000;
const MIN_OUTPUT: usize = 1000;

impl Turn {
    /// Runs the calls, and gives what the model is told of each.
    pub(super) async fn dispatch(&self, calls: &[Wanted]) -> Result<Vec<String>, Halt> {
        let workspace = &self.workspace(calls.len());
        let mut results = Vec::new();
        while let rest @ [_, ..] = &calls[results.len()..] {
            let mut together = 0;
            while rest.len() > 1
                && together < rest.len()
                && self.is_concurrent(&rest[together], workspace).await
            {
                together += 1;
            }
            let group = rest[..together.max(1)].iter().enumerate();
            let group: Vec<_> = group
                .map(|(place, wanted)| {
                    self.answer(wanted, workspace).map(move |result| Ok((place, result?)))
                })
                .collect();
            let group: Result<Vec<_>> =
                stream::iter(group).buffer_unordered(MAX_SIDE_BY_SIDE).try_collect().await;
            let mut group = group?;
            if self.cancel.is_cancelled() {
                return Err(Halt::Stopped);
            }
            group.sort_unstable_by_key(|(place, _)| *place);
            results.extend(group.into_iter().map(|(_, result)| result));
        }
        Ok(results)
    }

    /// Whether a call only reads, or starts a sub-agent.
    async fn is_concurrent(&self, Wanted { call, .. }: &Wanted, workspace: &Workspace) -> bool {
        let Ok(tool) = self.tool(&call.name) else { return true };
        tool.is_concurrent()
            || match tool.prepare(&call.arguments, workspace) {
                Ok(action) => self.gate(call, workspace).is_read_only(&action.access()).await,
                Err(_) => true,
            }
    }

    /// Gives a call its result. One that a stop keeps from starting is left to the closing of the turn.
    async fn answer(
        &self,
        Wanted { call, problem }: &Wanted,
        workspace: &Workspace,
    ) -> Result<String> {
        let action = self.tool(&call.name).and_then(|tool| match problem {
            Some(problem) => Err(problem.clone()),
            None => tool.prepare(&call.arguments, workspace),
        });
        let (output, access) = match action {
            Err(problem) => (Output::error(problem), None),
            Ok(action) => {
                let access = action.access();
                let Some(output) = self.perform(call, action, workspace).await? else {
                    return Ok(String::new());
                };
                (output, Some(access))
            }
        };
        self.store_result(call, output, access)
    }

    async fn perform(
        &self,
        call: &ToolCall,
        mut action: Box<dyn Action>,
        workspace: &Workspace,
    ) -> Result<Option<Output>> {
        let (scope, gate) = (&self.scope, self.gate(call, workspace));
        let (access, summary) = (action.access(), action.summary());
        let admitted = gate.admit(&access, &summary, action.preview(workspace)).await?;
        let grant = match admitted {
            _ if self.cancel.is_cancelled() => return Ok(None),
            Ok(grant) => grant,
            Err(refusal) => return Ok(Some(Output::error(refusal))),
        };
        let child_id = match action.create_child() {
            Ok(child_id) => child_id,
            Err(problem) => return Ok(Some(Output::error(problem))),
        };
        if child_id.is_some() {
            scope.host.providers.release(&scope.caller());
        }
        let (call_id, name) = (call.call_id.clone(), call.name.clone());
        scope.edit()?.emit(build!(ToolStarted {
            call_id,
            name,
            summary,
            approved_by: grant.by,
            child_id
        }))?;
        // After a crash the log must show every call that may have had an effect.
        if !matches!(access, Access::Read(_)) {
            scope.session.committed().await?;
        }
        let last_stamp = match &access {
            Access::Write(path) => scope.session.state().stamps.get(path).cloned(),
            _ => None,
        };
        let live = Arc::new(Live::default());
        let (stream, call_id) = (live.clone(), call.call_id.clone());
        let call = Call {
            id: call_id.clone(),
            grant,
            last_stamp,
            cancel: self.cancel.clone(),
            live: Arc::new(move |text| {
                stream.push(build!(ToolOutput { call_id: call_id.clone(), text: text.into() }))
            }),
            gate: gate.into_callback(),
            keep: self.keeper(),
            ask: scope.asker(&self.cancel),
        };
        live.during(scope, action.run(workspace, call)).await.map(Some)
    }

    fn store_result(
        &self,
        call: &ToolCall,
        output: Output,
        access: Option<Access>,
    ) -> Result<String> {
        let Output { text, is_error, diff, stamp, skill, images, todos } = output;
        let path = match access {
            Some(Access::Read(path) | Access::Write(path)) => Some(path),
            _ => None,
        };
        let changed = path.clone().filter(|_| diff.is_some());
        if let Some((parent, path)) = self.scope.parent.as_ref().zip(changed.clone()) {
            parent.report(&Aside::Changed { path })?;
        }
        let mut edit = self.scope.edit()?;
        if let Some((path, stamp)) = path.zip(stamp) {
            edit.aside(Aside::Saw { path, stamp })?;
        }
        if !images.is_empty() {
            let images = images.into_iter();
            let images = images.map(|image| Image {
                media_type: image.media_type,
                key: edit.blob(image.base64.into()),
            });
            let images = images.collect();
            edit.aside(Aside::Images(images))?;
        }
        if todos.is_some() {
            edit.emit(build!(SessionUpdated { todos }))?;
        }
        let text = if text.trim().is_empty() { "(no output)".into() } else { text };
        if self.tool(&call.name).is_ok() {
            let (tool, characters) = (call.name.clone(), text.chars().count());
            self.scope.host.history.record(Fact::Call { tool, is_error, characters });
        }
        let (call_id, paths) = (call.call_id.clone(), changed.map(|path| vec![path]));
        edit.emit(build!(ToolFinished { call_id, output: text.clone(), is_error, diff, paths }))?;
        if let Some(load) = skill {
            edit.aside(Aside::Skill { call_id: call.call_id.clone(), load })?;
            edit.report_skills()?;
        }
        Ok(text)
    }

    fn tool(&self, name: &str) -> Result<&Arc<dyn Tool>, String> {
        let tools = &self.equipment.tools;
        tools.iter().find(|tool| tool.name() == name).ok_or_else(|| {
            if self.equipment.withheld.iter().any(|withheld| withheld == name) {
                return format!("The tool {name} is not available here. Work without it.");
            }
            let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
            format!("There is no such tool as {name}. The tools are: {}.", names.join(", "))
        })
    }

    fn gate(&self, call: &ToolCall, workspace: &Workspace) -> Gate {
        Gate {
            scope: self.scope.clone(),
            call: call.clone(),
            env: workspace.env.clone(),
            cancel: self.cancel.clone(),
        }
    }

    /// A sub-agent's edits are undone with the top-level turn, so they go to that session's log.
    fn keeper(&self) -> Keep {
        let session = self.scope.root().session.clone();
        Arc::new(move |edit, old| {
            let kept = session.edit().and_then(|mut log| log.keep_for_undo(edit, old));
            kept.and_then(|()| tokio::runtime::Handle::current().block_on(session.committed()))
                .map_err(|error| format!("Nothing was written: {error}"))
        })
    }

    /// One result may take a seventh of the window, and those of one step a third.
    fn workspace(&self, calls: usize) -> Workspace {
        let (scope, root) = (&self.scope, self.scope.root());
        let window = self.model.window().map_or(usize::MAX, tokens::to_bytes);
        let unsaved = root.session.state().turns.running.as_ref().map(|turn| turn.unsaved.clone());
        Workspace {
            cwd: scope.session.cwd.clone(),
            env: scope.env.clone().without(&scope.config().key_variables()),
            output_cap: (window / 7).min(window / 3 / calls).clamp(MIN_OUTPUT, MAX_OUTPUT),
            output_dir: scope.log_dir(),
            shell_timeout: scope.config().shell_timeout,
            unsaved: unsaved.unwrap_or_default(),
            jobs: root.session.jobs().clone(),
        }
    }
}
