//! Plan mode in the turn loop: the model's answer is its plan, which the user approves or sends back.
//!
//! There is no tool for this, so the tool list stays as it is and the server's cache holds.

use std::fs;

use cxagent_protocol::{Ask, AskKind, EditMode, OnAsk, Resolution};

use super::abort::TurnAbort;
use super::context::AgentContext;
use super::runner::ToolRunner;
use super::turn::TurnLoop;
use crate::session::PrivateEntry;

/// A larger file is not taken as the plan, since every compaction would have to keep it.
const MAX_PLAN_BYTES: u64 = 128 * 1024;

impl TurnLoop {
    /// In plan mode, puts the plan to the user. Returns whether the turn goes on.
    pub(super) async fn offer_plan(&self, answer: &str) -> Result<bool, TurnAbort> {
        let agent = &self.agent;
        // Its approval may have ended plan mode already.
        let inherited = agent.transaction()?.inherited_plan_ask();
        if let Some(ask) = inherited {
            return self.ask_for_approval(ask).await;
        }
        if agent.parent.is_some() || agent.request.output_schema.is_some() || !agent.is_planning() {
            return Ok(false);
        }
        // The model must first hear what the user has said meanwhile.
        if agent.session.state().turns.running.as_ref().is_some_and(|turn| !turn.unsent.is_empty())
        {
            return Ok(true);
        }
        let runner = ToolRunner::new(agent.clone(), self.toolset.clone(), self.cancel.clone());
        let mut plan = answer.trim().to_owned();
        // A file that this turn neither wrote nor names is left from an earlier plan.
        if let Some(file) = agent.read_plan_file()
            && (self.earlier_plan.as_ref() != Some(&file)
                || answer.contains(&agent.session_plan_path()))
        {
            plan = file;
            runner.workspace.keys.hide(&mut plan);
            agent.transaction()?.append_private(PrivateEntry::Answer(plan.clone()))?;
        }
        // Not even `--yes` approves a plan unseen.
        if agent.settings().on_ask.unwrap_or_default() != OnAsk::Wait {
            return Ok(false);
        }
        let ask = Ask {
            kind: AskKind::Plan,
            summary: "Approve the plan, and start to build".into(),
            plan: Some(plan),
            edit_modes: Some(agent.other_edit_modes()?),
            ..Ask::default()
        };
        self.ask_for_approval(ask).await
    }

    /// Returns whether the turn goes on.
    async fn ask_for_approval(&self, ask: Ask) -> Result<bool, TurnAbort> {
        let runner = self.runner();
        let closed = runner.ask(ask).await?;
        self.hold_off_restart().await?;
        runner.settle_asks(None)?;
        match (closed.decision, closed.reason) {
            (Resolution::Allow, _) => {
                self.update_prefix()?;
                self.add_note(include_str!("prompts/plan-approved.md"))?;
                self.announce_check().await?;
            }
            (Resolution::Deny, Some(remark)) if !remark.trim().is_empty() => {
                self.add_note(&format!(
                    include_str!("prompts/plan-sent-back.md"),
                    remark = remark
                ))?;
            }
            (Resolution::Deny, _) => {
                self.add_note(include_str!("prompts/plan-declined.md"))?;
                return Ok(false);
            }
            _ => return Err(TurnAbort::Stopped),
        }
        Ok(true)
    }
}

impl AgentContext {
    /// Gives the text of the session's plan file, if it has one and is in plan mode.
    pub(super) fn read_plan_file(&self) -> Option<String> {
        let path = self.plan_file()?;
        let file = path.metadata().ok()?;
        if !self.is_planning() || !file.is_file() || file.len() > MAX_PLAN_BYTES {
            return None;
        }
        let text = fs::read_to_string(path).ok()?;
        if text.trim().is_empty() { None } else { Some(text.trim().to_owned()) }
    }

    fn other_edit_modes(&self) -> Result<Vec<String>, TurnAbort> {
        let mut modes = vec![EditMode::AlwaysAsk, EditMode::AcceptEdits];
        if self.folder()?.trusted == Some(true) {
            modes.push(EditMode::Contained);
            if self.config().classifier.is_some() {
                modes.push(EditMode::Auto);
            }
        }
        let current = self.settings().edits.unwrap_or_default();
        modes.retain(|mode| *mode != current);
        Ok(modes.iter().map(ToString::to_string).collect())
    }
}
