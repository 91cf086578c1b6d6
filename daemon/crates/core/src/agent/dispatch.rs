//! Runs the calls of one reply, and stores their results.

use std::sync::Arc;

use cxagent_protocol::{SessionUpdated, ToolCall, ToolFinished};
use cxagent_provider::Image;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::abort::TurnAbort;
use super::calls::ParsedCall;
use super::gate::Gate;
use super::runner::{MAX_OUTPUT_BYTES, ToolRunner};
use super::turn::TurnLoop;
use crate::session::{PrivateEntry, Result, tokens};
use crate::store::Fact;
use crate::tool::{Gist, Prepared, ToolEffect, ToolResult};

const MAX_CONCURRENT_CALLS: usize = 32;
/// A result may be this long, however small the context window is.
const MIN_OUTPUT_BYTES: usize = 1000;

impl TurnLoop {
    /// Runs the calls, and gives the gist of each result in the order of the calls.
    pub(super) async fn dispatch(
        &self,
        calls: &[ParsedCall],
    ) -> Result<Vec<Option<String>>, TurnAbort> {
        let mut runner = Arc::new(self.runner());
        let mut results = Vec::new();
        let mut remaining = calls;
        while !remaining.is_empty() {
            Arc::make_mut(&mut runner).workspace.output_cap = self.share(remaining.len());
            let (batch, rest) = remaining.split_at(runner.batch_size(remaining).await);
            results.extend(runner.answer_concurrently(batch).await?);
            if self.cancel.is_cancelled() {
                return Err(TurnAbort::Stopped);
            }
            self.heed_halt()?;
            remaining = rest;
        }
        Ok(results)
    }

    pub(super) fn runner(&self) -> ToolRunner {
        let mut runner =
            ToolRunner::new(self.agent.clone(), self.toolset.clone(), self.cancel.clone());
        runner.workspace.output_cap = self.share(1);
        runner
    }

    /// One result may take a seventh of the context window, and all results of one step a third.
    /// The calls that are left share what the earlier ones have not used.
    fn share(&self, calls_left: usize) -> usize {
        let used_tokens: u64 = {
            let state = self.agent.session.state();
            let calls = state.conversation.open_calls.iter();
            calls.filter_map(|call| call.result.as_ref()).map(tokens::of_message).sum()
        };
        let window_bytes = self.model.window().map_or(usize::MAX, tokens::to_bytes);
        let left = (window_bytes / 3).saturating_sub(tokens::to_bytes(used_tokens));
        usize::min(window_bytes / 7, left / calls_left).clamp(MIN_OUTPUT_BYTES, MAX_OUTPUT_BYTES)
    }
}

impl ToolRunner {
    /// How many calls at the start of the list run together. It is at least one.
    async fn batch_size(&self, calls: &[ParsedCall]) -> usize {
        // Judging a command costs a process, which a lone call can do without.
        if calls.len() == 1 {
            return 1;
        }
        let mut size = 0;
        while size < calls.len() && self.is_concurrent(&calls[size]).await {
            size += 1;
        }
        size.max(1)
    }

    async fn answer_concurrently(
        self: &Arc<Self>,
        calls: &[ParsedCall],
    ) -> Result<Vec<Option<String>>> {
        let mut answers = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            answers.push(async move { self.answer(call).await.map(|gist| (index, gist)) });
        }
        // An ordered buffer would let one slow call keep later ones from starting.
        let running = stream::iter(answers).buffer_unordered(MAX_CONCURRENT_CALLS);
        let mut results: Vec<_> = running.try_collect().await?;
        results.sort_unstable_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, gist)| gist).collect())
    }

    /// Whether a call may run beside others. A call that will only get an error may.
    async fn is_concurrent(&self, call: &ParsedCall) -> bool {
        let forwarded = self.forwarded(call);
        let call = &forwarded.as_ref().unwrap_or(call).call;
        let Ok(tool) = self.tool(&call.name) else { return true };
        if tool.flags().concurrent {
            return true;
        }
        let Ok(prepared) = tool.prepare(&call.arguments, &self.workspace) else { return true };
        Box::pin(Gate { runner: self, call }.is_read_only(&prepared.access())).await
    }

    /// Runs a call of the model's, stores its result, and gives its gist unless it is progress. If a
    /// cancel keeps the call from starting, it gets its result when the turn is closed.
    pub(super) async fn answer(self: &Arc<Self>, parsed: &ParsedCall) -> Result<Option<String>> {
        let forwarded = self.forwarded(parsed);
        let parsed = forwarded.as_ref().unwrap_or(parsed);
        let (has_started, child_id) = {
            let state = self.agent.session.state();
            let mut calls = state.conversation.open_calls.iter();
            let open = calls.find(|open| open.id == parsed.call.call_id);
            open.map(|open| (open.has_started, open.child_id.clone())).unwrap_or_default()
        };
        let result = match self.prepare(parsed) {
            prepared if has_started => {
                Some(Box::pin(self.take_up(&parsed.call, prepared, child_id)).await?)
            }
            Ok(prepared) => self.execute(&parsed.call, prepared).await?,
            Err(error) => Some(ToolResult::error(error)),
        };
        let Some(result) = result else { return Ok(None) };
        let gist = self.gist(&parsed.call, &result);
        self.store_result(&parsed.call, result)?;
        Ok(gist)
    }

    /// The call that this one stands for, if its tool forwards it.
    fn forwarded(&self, parsed: &ParsedCall) -> Option<ParsedCall> {
        let call = &parsed.call;
        let (name, arguments) = self.tool(&call.name).ok()?.forward(&call.arguments)?;
        let call = ToolCall { call_id: call.call_id.clone(), name, arguments };
        Some(ParsedCall { call, problem: None })
    }

    fn gist(&self, call: &ToolCall, result: &ToolResult) -> Option<String> {
        let text = match &result.gist {
            Gist::Text => &result.text,
            Gist::Only(text) => text,
            Gist::Progress => return None,
        };
        Some(text.replace(&*self.workspace.output_file(&call.call_id).to_string_lossy(), ""))
    }

    fn prepare(&self, parsed: &ParsedCall) -> Prepared {
        let tool = self.tool(&parsed.call.name)?;
        if let Some(problem) = &parsed.problem {
            return Err(problem.clone());
        }
        tool.prepare(&parsed.call.arguments, &self.workspace)
    }

    /// Commits a result together with its effects.
    fn store_result(&self, call: &ToolCall, result: ToolResult) -> Result<()> {
        let diff = result.diff();
        let ToolResult { mut text, is_error, images, effects, exit_code, refused_by, gist: _ } =
            result;
        if text.trim().is_empty() {
            text = "(no output)".into();
        }
        if self.tool(&call.name).is_ok() {
            let tool = call.name.clone();
            let characters = text.chars().count();
            self.agent.core.history.record(Fact::Call { tool, is_error, characters });
        }

        self.settle_asks(Some(&call.call_id))?;
        let mut transaction = self.agent.transaction()?;
        let mut paths: Option<Vec<_>> = None;
        let mut skills = Vec::new();
        for effect in effects {
            match effect {
                ToolEffect::FileSeen { path, content_hash } => {
                    transaction.append_private(PrivateEntry::FileSeen { path, content_hash })?;
                }
                ToolEffect::FileChanged { path, .. } => paths.get_or_insert_default().push(path),
                ToolEffect::Todos(todos) => {
                    transaction
                        .emit(SessionUpdated { todos: Some(todos), ..Default::default() })?;
                }
                ToolEffect::SkillLoaded(load) => skills.push(load),
            }
        }
        if !images.is_empty() {
            let mut stored = Vec::new();
            for image in images {
                let key = transaction.blob(image.base64.into());
                stored.push(Image { media_type: image.media_type, key });
            }
            transaction.append_private(PrivateEntry::Images(stored))?;
        }
        let call_id = call.call_id.clone();
        transaction.emit(ToolFinished {
            call_id,
            output: text,
            is_error,
            diff,
            paths,
            exit_code,
            refused_by,
        })?;
        // A skill's entry points to the result that holds its text, so it comes after the result.
        for load in skills {
            let call_id = call.call_id.clone();
            transaction.append_private(PrivateEntry::Skill { call_id, load })?;
            transaction.report_skills()?;
        }
        drop(transaction);

        // A sub-agent's jobs belong to the top-level session.
        self.agent.root().session.transaction()?.record_jobs()?;
        Ok(())
    }
}
