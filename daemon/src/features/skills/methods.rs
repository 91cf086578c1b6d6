//! The skills of an agent, and the methods on skills and on the manual.

use std::path::PathBuf;
use std::sync::Arc;

use cxagent_core::agent::{AgentContext, Toolset};
use cxagent_core::config::Config;
use cxagent_core::session::{Error, Result, Section};
use cxagent_protocol::{
    DocsHits, DocsPages, DocsText, Folder, GetDocs, GetSkill, ListDocs, SearchDocs, SkillInfo,
    SkillText, SkippedFile,
};

use super::catalog::{Catalog, Finder};
use super::load::Loaded;
use super::manual;
use super::tool::SkillTool;
use crate::daemon::Daemon;
use crate::features::files::file;
use crate::features::instructions::Project;
use crate::features::permissions;

/// The name of the prompt's section on skills, and the start of the names of its entries.
pub const SKILL_LIST: &str = "skill list";
const MAX_WARNINGS: usize = 5;

/// Adds the tool and the catalog. Each entry is a section, so a change costs a note of one line.
pub async fn add_skills(
    daemon: &Daemon,
    agent: &AgentContext,
    toolset: &mut Toolset,
) -> Result<()> {
    let finder = finder(daemon, Project::of(agent)?, &agent.snapshot.config);
    let tool = SkillTool::new(finder.clone(), agent.session.clone());
    if !toolset.offer(agent, Arc::new(tool)) {
        return Ok(());
    }
    let catalog = scan(finder).await?;
    let entries = catalog.listed().map(|SkillInfo { name, description, .. }| {
        Section::new(format!("{SKILL_LIST}: {name}"), &format!("- {name}: {description}"))
    });
    let heading = Section::new(SKILL_LIST, include_str!("prompts/heading.md"));
    toolset.sections.extend(catalog.listed().next().map(|_| heading));
    toolset.sections.extend(entries.chain(outdated(agent, &catalog)));

    let missed = catalog.missed.iter().take(MAX_WARNINGS);
    toolset.warnings.extend(missed.map(|SkippedFile { path, reason, .. }| {
        format!("{} is skipped: {reason}.", path.display())
    }));
    if catalog.missed.len() > MAX_WARNINGS {
        toolset.warnings.push("More skills are skipped; `cxagent skills` lists them.".into());
    }
    Ok(())
}

/// The skills of a session, with its scope, or those of a folder.
pub async fn catalog(
    daemon: &Daemon,
    session_id: Option<String>,
    cwd: Option<PathBuf>,
) -> Result<(Catalog, Option<AgentContext>)> {
    let (site, agent) = match (session_id, cwd) {
        (Some(id), None) => {
            let agent = AgentContext::outside_turn(daemon.core.clone(), daemon.sessions.open(&id)?);
            (Project::of(&agent)?, Some(agent))
        }
        (None, Some(path)) => {
            let Folder { path, trusted, .. } = permissions::folder(daemon, &path)?;
            (Project::new(&path, trusted == Some(true)), None)
        }
        _ => return Err(Error::invalid("give either sessionId or cwd")),
    };
    Ok((scan(finder(daemon, site, &daemon.core.config().config)).await?, agent))
}

fn finder(daemon: &Daemon, site: Project, config: &Arc<Config>) -> Finder {
    let library = daemon.skills.clone();
    let config_dir = daemon.core.paths.config_dir.clone();
    Finder { library, site, config: config.clone(), config_dir }
}

pub async fn get_skill(daemon: Arc<Daemon>, request: GetSkill) -> Result<SkillText> {
    let (catalog, _) = catalog(&daemon, request.session_id, request.cwd).await?;
    let Loaded { skill, path, text, .. } =
        catalog.load(&request.name, usize::MAX).map_err(Error::not_found)?;
    Ok(SkillText { name: skill, path, text })
}

pub async fn list_docs(_: Arc<Daemon>, _: ListDocs) -> Result<DocsPages> {
    Ok(DocsPages { pages: manual::pages() })
}

pub async fn get_docs(_: Arc<Daemon>, request: GetDocs) -> Result<DocsText> {
    manual::read(&request.address.unwrap_or_default(), usize::MAX).map_err(Error::not_found)
}

pub async fn search_docs(_: Arc<Daemon>, request: SearchDocs) -> Result<DocsHits> {
    manual::search(&request.query).map_err(Error::invalid)
}

async fn scan(finder: Finder) -> Result<Catalog> {
    tokio::task::spawn_blocking(|| finder.scan()).await.map_err(Error::internal)
}

/// Names the skills in force whose files no longer say what the model was told.
fn outdated(agent: &AgentContext, catalog: &Catalog) -> Option<Section> {
    let mut names = agent.session.state().skills.clone();
    names.retain(|name| {
        let Ok(Loaded { path: Some(_), text, .. }) = catalog.load(name, 0) else { return false };
        let stamp = file::content_hash(text.as_bytes());
        agent.session.state().skill_at(name).is_some_and(|load| load.content_hash != stamp)
    });
    let text = format!(include_str!("prompts/outdated.md"), names = names.join(", "));
    (!names.is_empty()).then(|| Section::new("list of edited skills", &text))
}
