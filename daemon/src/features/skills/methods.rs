//! The methods on skills and on the manual.

use std::path::PathBuf;
use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{Error, Result};
use cxagent_protocol::{
    DocsHits, DocsPages, DocsText, Folder, GetDocs, GetSkill, ListDocs, SearchDocs, SkillText,
};

use super::catalog::Catalog;
use super::load::Loaded;
use super::manual;
use super::toolset::{finder, scan};
use crate::daemon::Daemon;
use crate::features::instructions::Project;
use crate::features::permissions;

/// Finds the skills of a folder, or those of a session, whose agent it then also gives.
pub async fn catalog(
    daemon: &Daemon,
    session_id: Option<String>,
    cwd: Option<PathBuf>,
) -> Result<(Catalog, Option<AgentContext>)> {
    let (project, agent) = match (session_id, cwd) {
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
    let finder = finder(daemon, project, &daemon.core.config().config);
    Ok((scan(finder).await?, agent))
}

pub async fn get_skill(daemon: Arc<Daemon>, request: GetSkill) -> Result<SkillText> {
    let (catalog, _) = catalog(&daemon, request.session_id, request.cwd).await?;
    let Loaded { skill, path, text, .. } = catalog
        .load(&request.name, usize::MAX)
        .map_err(|error| Error::not_found(error.to_string()))?;
    Ok(SkillText { name: skill, path, text })
}

pub async fn list_docs(_: Arc<Daemon>, _: ListDocs) -> Result<DocsPages> {
    Ok(DocsPages { pages: manual::pages() })
}

pub async fn get_docs(_: Arc<Daemon>, request: GetDocs) -> Result<DocsText> {
    manual::read(&request.address.unwrap_or_default(), usize::MAX)
        .map_err(|error| Error::not_found(error.to_string()))
}

pub async fn search_docs(_: Arc<Daemon>, request: SearchDocs) -> Result<DocsHits> {
    manual::search(&request.query).map_err(|error| Error::invalid(error.to_string()))
}
