//! Gives an agent the `skill` tool and the list of its skills.

use std::sync::Arc;

use cxagent_core::agent::{AgentContext, Toolset, TurnAbort};
use cxagent_core::config::{Config, LOSES_CHARACTERS};
use cxagent_core::session::{Error, Result, Section};
use cxagent_protocol::SkippedFile;

use super::catalog::{Catalog, Finder};
use super::listing;
use super::load::Loaded;
use super::tool::SkillTool;
use crate::daemon::Daemon;
use crate::features::files::file;
use crate::features::instructions::Project;

/// A list of this size fits any window that an agent can work in, so the window isn't looked up.
const SHORT_LIST_BYTES: usize = 700;
const MAX_WARNINGS: usize = 5;

/// Adds the tool and the catalog.
pub async fn add_skills(
    daemon: &Daemon,
    agent: &AgentContext,
    toolset: &mut Toolset,
) -> Result<(), TurnAbort> {
    let finder = finder(daemon, Project::of(agent)?, &agent.snapshot.config);
    let tool = SkillTool::new(finder.clone(), agent.session.clone());
    if !toolset.offer(agent, Arc::new(tool)) {
        return Ok(());
    }
    // Looking for the directories takes less time than handing a scan to another thread.
    let catalog = if finder.has_directories() { scan(finder).await? } else { finder.built_in() };
    let skills: Vec<_> = catalog.listed().collect();
    let mut sections = listing::whole(&skills);
    if listing::size(&sections) > SHORT_LIST_BYTES {
        sections = listing::within_window(&skills, agent.window().await?);
    }
    toolset.sections.extend(sections);
    let edited = edited_skills(agent, &catalog);
    if !edited.is_empty() {
        let text = format!(include_str!("prompts/outdated.md"), names = edited.join(", "));
        toolset.sections.push(Section::new("list of edited skills", &text));
    }

    for SkippedFile { path, reason } in catalog.missed.iter().take(MAX_WARNINGS) {
        toolset.warnings.push(format!("{} is skipped: {reason}.", path.display()));
    }
    if catalog.missed.len() > MAX_WARNINGS {
        toolset.warnings.push("More skills are skipped; `cxagent skills` lists them.".into());
    }
    for path in catalog.malformed().take(MAX_WARNINGS) {
        toolset.warnings.push(format!("{} {LOSES_CHARACTERS}.", path.display()));
    }
    Ok(())
}

pub fn finder(daemon: &Daemon, project: Project, config: &Arc<Config>) -> Finder {
    let cache = daemon.skills.clone();
    let config_dir = daemon.core.paths.config_dir.clone();
    Finder { cache, project, config: config.clone(), config_dir }
}

pub async fn scan(finder: Finder) -> Result<Catalog> {
    tokio::task::spawn_blocking(|| finder.scan()).await.map_err(Error::internal)
}

/// Names the skills in force whose files no longer say what the model was told.
fn edited_skills(agent: &AgentContext, catalog: &Catalog) -> Vec<String> {
    let mut names = agent.session.state().skills.clone();
    names.retain(|name| {
        let Ok(Loaded { path: Some(_), text, .. }) = catalog.load(name, 0) else { return false };
        let content_hash = file::content_hash(text.as_bytes());
        agent.session.state().skill_at(name).is_some_and(|load| load.content_hash != content_hash)
    });
    names
}
