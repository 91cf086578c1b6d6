//! Goes on with a call that the last daemon had started.

use std::sync::Arc;
use std::time::Instant;

use cxagent_permission::Grant;
use cxagent_protocol::{Approver, ToolCall};

use super::runner::ToolRunner;
use crate::session::{OUTCOME_UNKNOWN, Result};
use crate::tool::{Prepared, ToolResult};

impl ToolRunner {
    /// Runs a call again that the last daemon had started, if it only waits. Any other call was cut
    /// short, and may have had an effect.
    pub(super) async fn take_up(
        self: &Arc<Self>,
        call: &ToolCall,
        prepared: Prepared,
        child_id: Option<String>,
    ) -> Result<ToolResult> {
        let Some(mut prepared) = prepared.ok().filter(|prepared| prepared.only_waits()) else {
            return Ok(ToolResult::error(OUTCOME_UNKNOWN));
        };
        if let Some(child_id) = child_id
            && let Err(error) = prepared.take_up_child(&child_id)
        {
            return Ok(ToolResult::error(format!("{error} {OUTCOME_UNKNOWN}")));
        }
        let call = &self.normalized(call);
        let access = prepared.access();
        let hooked_calls = self.calls_for_hooks(call, &*prepared);
        let started = Instant::now();
        let result = self.run(call, prepared, &access, Grant::plain(Approver::Boundary), None);
        let result = Box::pin(result).await?;
        Box::pin(self.run_after_hooks(hooked_calls, result, started.elapsed())).await
    }
}
