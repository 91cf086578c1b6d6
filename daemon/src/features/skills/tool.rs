//! The `skill` tool, which loads a skill or a part of the manual.

use std::sync::{Arc, LazyLock};

use anyhow::anyhow;
use async_trait::async_trait;
use cxagent_core::session::{SessionHandle, SkillLoad};
use cxagent_core::tool::{
    Arguments, CallContext, Parameter, Prepared, PreparedCall, Spool, Tool, ToolEffect, ToolFlags,
    ToolResult, Workspace, cap, required, spec, until_cancelled,
};
use cxagent_permission::Access;
use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};

use super::catalog::Finder;
use super::load::Loaded;
use super::{listing, manual};
use crate::features::files::file;

pub const NAME: &str = "skill";
const PARAMETERS: &[Parameter] = &[required("name")];
/// This leaves room for what is added to a page after it was shortened to fit.
const SPARE_BYTES: usize = 400;

static SPEC: LazyLock<ToolSpec> =
    LazyLock::new(|| spec(NAME, include_str!("prompts/skill.md"), PARAMETERS));

#[derive(Clone)]
pub struct SkillTool {
    pub finder: Finder,
    pub session: Arc<SessionHandle>,
}

impl SkillTool {
    pub fn new(finder: Finder, session: Arc<SessionHandle>) -> Self {
        Self { finder, session }
    }
}

impl Tool for SkillTool {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn flags(&self) -> ToolFlags {
        ToolFlags::CONCURRENT
    }

    fn prepare(&self, arguments: &Map<String, Value>, _: &Workspace) -> Prepared {
        let name = Arguments::check(NAME, PARAMETERS, arguments)?.text("name").into();
        Ok(Box::new(Load { tool: self.clone(), name }))
    }
}

struct Load {
    tool: SkillTool,
    name: String,
}

#[async_trait]
impl PreparedCall for Load {
    fn summary(&self) -> String {
        match self.name.trim().strip_prefix('?') {
            Some(query) => format!("Search the skills for {query:.100}"),
            None => format!("Load the skill {:.100}", self.name),
        }
    }

    fn access(&self) -> Access {
        Access::Free
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let workspace = workspace.clone();
        until_cancelled(call.cancel, move || {
            let output =
                self.load(&workspace).unwrap_or_else(|error| ToolResult::error(error.to_string()));
            Ok(ToolResult { text: cap(output.text, &workspace, &call.id), ..output })
        })
        .await
    }
}

impl Load {
    /// Scans anew, so that a skill which the agent has just written is found.
    fn load(self, workspace: &Workspace) -> anyhow::Result<ToolResult> {
        let SkillTool { finder, session, .. } = self.tool;
        let catalog = finder.scan();
        if let Some(query) = self.name.trim().strip_prefix('?') {
            let skills: Vec<_> = catalog.listed().collect();
            return Ok(ToolResult::text(listing::search(&skills, query)));
        }
        let max_bytes = workspace.output_cap.saturating_sub(SPARE_BYTES);
        let Loaded { skill, address, mut text, references, .. } =
            catalog.load(&self.name, max_bytes)?;
        for page in references {
            let mut copy = Spool::new(workspace, page);
            copy.push(&manual::read(page, usize::MAX)?.text);
            copy.save().map_err(|error| anyhow!("The page {page} can't be saved: {error}"))?;
            text += &format!("\n\nFor the page {page}, search or read {}", copy.path().display());
        }
        let load = SkillLoad { skill, address, content_hash: file::content_hash(text.as_bytes()) };
        Ok(match session.state().skill_at(&load.address) {
            Some(earlier) if *earlier == load => ToolResult::text(format!(
                "{} is already loaded and unchanged. Use its text above.",
                load.address
            )),
            _ => ToolResult::text(text).with_effect(ToolEffect::SkillLoaded(load)),
        })
    }
}
