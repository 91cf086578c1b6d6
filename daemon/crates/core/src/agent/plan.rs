//! Where a planner leaves its plan. It is the one file that the gate lets a planner write.

use super::context::AgentContext;
use crate::config::AgentType;

pub const FOLDER: &str = "plans";
pub const PREFIX: &str = "plan-";
const MAX_SLUG_BYTES: usize = 30;

impl AgentContext {
    /// The path of the plan, relative to the working directory. Only a planner has one.
    pub fn plan_path(&self) -> Option<String> {
        let state = self.session.state();
        if state.origin.agent_type.as_deref() != Some(AgentType::PLANNER) {
            return None;
        }
        Some(format!("{FOLDER}/{PREFIX}{}{:.8}.md", slug(&state.title), self.session.id))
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
