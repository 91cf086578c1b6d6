//! Running the calls of one reply.

use std::sync::Arc;

use cxagent_protocol::{SessionUpdated, ToolCall, ToolFinished, build};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use super::calls::Wanted;
use super::toolbox::MAX_OUTPUT;
use super::turn::Turn;
use super::{Halt, Toolbox};
use crate::permission::Access;
use crate::provider::Image;
use crate::session::{Aside, Result, tokens};
use crate::store::Fact;
use crate::tools::Output;

const MAX_SIDE_BY_SIDE: usize = 32;
const MIN_OUTPUT: usize = 1000;

impl Turn {
    /// Runs the calls, and gives what the model is told of each.
    pub(super) async fn dispatch(&self, calls: &[Wanted]) -> Result<Vec<String>, Halt> {
        let toolbox = &self.toolbox(calls.len());
        let mut results = Vec::new();
        while let rest @ [_, ..] = &calls[results.len()..] {
            let mut together = 0;
            while rest.len() > 1
                && together < rest.len()
                && toolbox.is_concurrent(&rest[together]).await
            {
                together += 1;
            }
            let group = rest[..together.max(1)].iter().enumerate();
            let group: Vec<_> = group
                .map(|(place, wanted)| {
                    toolbox.answer(wanted).map(move |result| Ok((place, result?)))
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

    /// One result may take a seventh of the window, and those of one step a third.
    fn toolbox(&self, calls: usize) -> Arc<Toolbox> {
        let mut toolbox =
            Toolbox::new(self.scope.clone(), self.equipment.clone(), self.cancel.clone());
        let window = self.model.window().map_or(usize::MAX, tokens::to_bytes);
        toolbox.workspace.output_cap =
            (window / 7).min(window / 3 / calls).clamp(MIN_OUTPUT, MAX_OUTPUT);
        toolbox.into()
    }
}

impl Toolbox {
    /// Whether a call only reads, or starts a sub-agent.
    async fn is_concurrent(self: &Arc<Self>, Wanted { call, .. }: &Wanted) -> bool {
        let Ok(tool) = self.tool(&call.name) else { return true };
        tool.is_concurrent()
            || match tool.prepare(&call.arguments, &self.workspace) {
                Ok(action) => self.gate(call).is_read_only(&action.access()).await,
                Err(_) => true,
            }
    }

    /// Gives a call its result. One that a stop keeps from starting is left to the closing of the turn.
    async fn answer(self: &Arc<Self>, Wanted { call, problem }: &Wanted) -> Result<String> {
        let action = self.tool(&call.name).and_then(|tool| match problem {
            Some(problem) => Err(problem.clone()),
            None => tool.prepare(&call.arguments, &self.workspace),
        });
        let (output, access) = match action {
            Err(problem) => (Output::error(problem), None),
            Ok(action) => {
                let access = action.access();
                let Some(output) = self.perform(call, action).await? else {
                    return Ok(String::new());
                };
                (output, Some(access))
            }
        };
        self.store_result(call, output, access)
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
        drop(edit);
        // A sub-agent's jobs belong to the top-level session.
        self.scope.root().session.edit()?.record_jobs()?;
        Ok(text)
    }
}
