//! What a tool can ask of the agent while its call runs.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_os::Job;
use cxagent_permission::{Access, Grant};
use cxagent_protocol::{Ask, AskClosed, OnAsk, ToolCall, ToolOutput};
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::connections::CommandConnections;
use super::deltas::DeltaBuffer;
use super::gate::{Gate, Preview};
use super::runner::ToolRunner;
use crate::session::{ChangeSet, FileChange, Result};
use crate::tool::{ConnectionGate, ToolCaller, ToolError, ToolHost, ToolResult};

/// The [`ToolHost`] of one real call.
pub(super) struct CallHost {
    pub runner: Arc<ToolRunner>,
    pub call: ToolCall,
    pub output: DeltaBuffer,
    /// What the call has left running.
    pub job: Mutex<Option<Arc<Job>>>,
}

#[async_trait]
impl ToolHost for CallHost {
    fn stream(&self, text: &str) {
        if self.runner.callers.is_empty() {
            let mut text = text.to_owned();
            self.runner.workspace.keys.hide(&mut text);
            self.output.push(ToolOutput { call_id: self.call.call_id.clone(), text });
        }
    }

    async fn authorize(&self, access: Access, summary: String) -> Result<Grant, ToolError> {
        let gate = Gate { runner: &self.runner, call: &self.call };
        let admitted = gate.admit(&access, &summary, async { Preview::default() }).await?;
        if admitted.is_err() {
            tracing::info!("further access refused");
        }
        Ok(admitted?)
    }

    fn connection_gate(&self, ended: CancellationToken) -> Arc<dyn ConnectionGate> {
        let runner = ToolRunner { cancel: ended, ..(*self.runner).clone() };
        Arc::new(CommandConnections::new(runner, self.call.clone()))
    }

    fn checkpoint(&self, changes: Vec<FileChange>, contents: &[&[u8]]) -> Result<(), ToolError> {
        let agent = &self.runner.agent;
        let session = &agent.root().session;
        let store = || -> Result<()> {
            let mut transaction = session.transaction()?;
            for content in contents {
                transaction.blob(content.to_vec());
            }
            // A power cut must not keep a file's new content and lose the way back.
            transaction.require_sync();
            drop(transaction);
            agent.record_changes(ChangeSet { changes, is_edit: true, ..ChangeSet::default() })?;
            tokio::runtime::Handle::current().block_on(session.committed())
        };
        store().map_err(|error| format!("Nothing was written: {error}").into())
    }

    fn leave_running(&self, job: Arc<Job>) {
        *self.job.lock() = Some(job);
    }

    async fn overdue(&self) {
        self.runner.agent.session.pause().until_overdue().await;
    }

    async fn steered(&self) {
        // A plugin that waits in a loop would spin, since no step takes the message meanwhile.
        if !self.runner.is_for_model() {
            std::future::pending::<()>().await;
        }
        let session = &self.runner.agent.session;
        // A failure of the store ends the turn, and so the call too.
        _ = session.until(|state| state.turns.running.as_ref()?.unsent.front().map(|_| ())).await;
    }

    async fn ask(&self, ask: Ask) -> Result<Option<AskClosed>> {
        match self.runner.agent.root().settings().on_ask.unwrap_or_default() {
            OnAsk::Wait => Ok(Some(self.runner.ask(ask).await?)),
            // A session that waits for no approval waits for no answer either.
            OnAsk::Allow | OnAsk::Deny | OnAsk::Unknown => Ok(None),
        }
    }
}

#[async_trait]
impl ToolCaller for CallHost {
    async fn call_tool(
        &self,
        plugin: &str,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> ToolResult {
        self.runner.call_tool(plugin, tool, arguments).await
    }
}
