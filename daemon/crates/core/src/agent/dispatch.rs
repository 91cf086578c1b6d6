//! Running the calls of one reply.

use std::sync::Arc;

use cxagent_permission::Access;
use cxagent_protocol::{SessionUpdated, ToolCall, ToolFinished};
use cxagent_provider::Image;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use super::abort::TurnAbort;
use super::calls::ParsedCall;
use super::runner::{MAX_OUTPUT, ToolRunner};
use super::turn::TurnLoop;
use crate::session::{PrivateEntry, Result, tokens};
use crate::store::Fact;
use crate::tool::ToolResult;

const MAX_SIDE_BY_SIDE: usize = 32;
const MIN_OUTPUT: usize = 1000;

impl TurnLoop {
    /// Runs the calls, and gives what the model is told of each.
    pub(super) async fn dispatch(&self, calls: &[ParsedCall]) -> Result<Vec<String>, TurnAbort> {
        let runner = &self.runner(calls.len());
        let mut results = Vec::new();
        while let rest @ [_, ..] = &calls[results.len()..] {
            let mut together = 0;
            while rest.len() > 1
                && together < rest.len()
                && runner.is_concurrent(&rest[together]).await
            {
                together += 1;
            }
            let group = rest[..together.max(1)].iter().enumerate();
            let group: Vec<_> = group
                .map(|(place, wanted)| {
                    runner.answer(wanted).map(move |result| Ok((place, result?)))
                })
                .collect();
            let group: Result<Vec<_>> =
                stream::iter(group).buffer_unordered(MAX_SIDE_BY_SIDE).try_collect().await;
            let mut group = group?;
            if self.cancel.is_cancelled() {
                return Err(TurnAbort::Stopped);
            }
            group.sort_unstable_by_key(|(place, _)| *place);
            results.extend(group.into_iter().map(|(_, result)| result));
        }
        Ok(results)
    }

    /// One result may take a seventh of the window, and those of one step a third.
    fn runner(&self, calls: usize) -> Arc<ToolRunner> {
        let mut runner =
            ToolRunner::new(self.agent.clone(), self.toolset.clone(), self.cancel.clone());
        let window = self.model.window().map_or(usize::MAX, tokens::to_bytes);
        runner.workspace.output_cap =
            (window / 7).min(window / 3 / calls).clamp(MIN_OUTPUT, MAX_OUTPUT);
        runner.into()
    }
}

impl ToolRunner {
    /// Whether a call only reads, or starts a sub-agent.
    async fn is_concurrent(self: &Arc<Self>, ParsedCall { call, .. }: &ParsedCall) -> bool {
        let Ok(tool) = self.tool(&call.name) else { return true };
        tool.is_concurrent()
            || match tool.prepare(&call.arguments, &self.workspace) {
                Ok(action) => self.gate(call).is_read_only(&action.access()).await,
                Err(_) => true,
            }
    }

    /// Gives a call its result. One that a stop keeps from starting is left to the closing of the turn.
    async fn answer(self: &Arc<Self>, ParsedCall { call, problem }: &ParsedCall) -> Result<String> {
        let action = self.tool(&call.name).and_then(|tool| match problem {
            Some(problem) => Err(problem.clone()),
            None => tool.prepare(&call.arguments, &self.workspace),
        });
        let (output, access) = match action {
            Err(problem) => (ToolResult::error(problem), None),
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
        output: ToolResult,
        access: Option<Access>,
    ) -> Result<String> {
        let ToolResult { text, is_error, diff, stamp, skill, images, todos } = output;
        let path = match access {
            Some(Access::Read(path) | Access::Write(path)) => Some(path),
            _ => None,
        };
        let changed = path.clone().filter(|_| diff.is_some());
        if let Some((parent, path)) = self.agent.parent.as_ref().zip(changed.clone()) {
            parent.report(&PrivateEntry::Changed { path })?;
        }
        let mut transaction = self.agent.transaction()?;
        if let Some((path, stamp)) = path.zip(stamp) {
            transaction.append_private(PrivateEntry::FileSeen { path, content_hash: stamp })?;
        }
        if !images.is_empty() {
            let images = images.into_iter();
            let images = images.map(|image| Image {
                media_type: image.media_type,
                key: transaction.blob(image.base64.into()),
            });
            let images = images.collect();
            transaction.append_private(PrivateEntry::Images(images))?;
        }
        if todos.is_some() {
            transaction.emit(SessionUpdated { todos, ..Default::default() })?;
        }
        let text = if text.trim().is_empty() { "(no output)".into() } else { text };
        if self.tool(&call.name).is_ok() {
            let tool = call.name.clone();
            let characters = text.chars().count();
            self.agent.core.history.record(Fact::Call { tool, is_error, characters });
        }
        let call_id = call.call_id.clone();
        let paths = changed.map(|path| vec![path]);
        transaction.emit(ToolFinished { call_id, output: text.clone(), is_error, diff, paths })?;
        if let Some(load) = skill {
            transaction
                .append_private(PrivateEntry::Skill { call_id: call.call_id.clone(), load })?;
            transaction.report_skills()?;
        }
        drop(transaction);
        // A sub-agent's jobs belong to the top-level session.
        self.agent.root().session.transaction()?.record_jobs()?;
        Ok(text)
    }
}
