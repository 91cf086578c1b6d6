//! Who plans, and where the plan may be left. That is the one file that the gate lets them write.

use std::path::PathBuf;

use cxagent_permission::real_path;
use cxagent_protocol::Work;

use super::context::AgentContext;
use crate::config::AgentType;

pub const FOLDER: &str = "plans";
pub const PREFIX: &str = "plan-";
const MAX_SLUG_BYTES: usize = 30;

impl AgentContext {
    /// Whether the top-level session is in plan mode, which binds all of its agents.
    pub fn is_planning(&self) -> bool {
        self.root().settings().work == Some(Work::Plan)
    }

    /// The path of the plan, relative to the working directory. In plan mode only the top-level
    /// agent has one, and otherwise only a planner.
    pub fn plan_path(&self) -> Option<String> {
        if self.is_planning() {
            return if self.parent.is_none() { Some(self.session_plan_path()) } else { None };
        }
        let state = self.session.state();
        if state.origin.agent_type.as_deref() != Some(AgentType::PLANNER) {
            return None;
        }
        Some(format!("{FOLDER}/{PREFIX}{}{:.8}.md", slug(&state.title), self.session.id))
    }

    /// The name has no title in it, since that can change while the session plans.
    pub(super) fn session_plan_path(&self) -> String {
        format!("{FOLDER}/{PREFIX}{:.8}.md", self.session.id)
    }

    /// The real path of the plan. In plan mode nobody approves its write, so no link may lead there.
    pub(super) fn plan_file(&self) -> Option<PathBuf> {
        let written = self.session.cwd().join(self.plan_path()?);
        let real = real_path(&written).ok()?;
        if self.is_planning() && real != written { None } else { Some(real) }
    }
}

/// The first words of a title, each followed by a dash.
fn slug(title: &str) -> String {
    let words = title.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut slug = String::new();
    for word in words.filter(|word| !word.is_empty()) {
        if slug.len() + word.len() > MAX_SLUG_BYTES {
            break;
        }
        slug.push_str(&word.to_lowercase());
        slug.push('-');
    }
    slug
}
