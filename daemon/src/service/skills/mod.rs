//! The skills of an agent, and the methods on skills and on the manual.

use std::path::PathBuf;
use std::sync::Arc;

use cxagent_protocol::*;

use super::{Error, Result, Service};
use crate::agent::{Equipment, Scope};
use crate::config::Config;
use crate::session::Section;
use crate::skills::{Catalog, Finder, Loaded, Site, manual};
use crate::tools::file;
use crate::tools::skill::SkillTool;

/// The name of the prompt's section on skills, and the start of the names of its entries.
pub const SKILL_LIST: &str = "skill list";
const MAX_WARNINGS: usize = 5;

impl Service {
    /// Adds the tool and the catalog. Each entry is a section, so a change costs a note of one line.
    pub(super) async fn add_skills(&self, scope: &Scope, equipment: &mut Equipment) -> Result<()> {
        let finder = self.finder(scope.site()?, &scope.snapshot.config);
        let tool = SkillTool { finder: finder.clone(), session: scope.session.clone() };
        if !equipment.offer(scope, Arc::new(tool)) {
            return Ok(());
        }
        let catalog = scan(finder).await?;
        let entries = catalog.listed().map(|SkillInfo { name, description, .. }| {
            Section::new(format!("{SKILL_LIST}: {name}"), &format!("- {name}: {description}"))
        });
        let heading = Section::new(SKILL_LIST, include_str!("heading.md"));
        equipment.sections.extend(catalog.listed().next().map(|_| heading));
        equipment.sections.extend(entries.chain(outdated(scope, &catalog)));

        let missed = catalog.missed.iter().take(MAX_WARNINGS);
        equipment.warnings.extend(missed.map(|SkippedFile { path, reason, .. }| {
            format!("{} is skipped: {reason}.", path.display())
        }));
        if catalog.missed.len() > MAX_WARNINGS {
            equipment.warnings.push("More skills are skipped; `cxagent skills` lists them.".into());
        }
        Ok(())
    }

    /// The skills of a session, with its scope, or those of a folder.
    pub async fn catalog(
        &self,
        session_id: Option<String>,
        cwd: Option<PathBuf>,
    ) -> Result<(Catalog, Option<Scope>)> {
        let (site, scope) = match (session_id, cwd) {
            (Some(id), None) => {
                let scope = Scope::outside_turn(self.host.clone(), self.sessions.open(&id)?);
                (scope.site()?, Some(scope))
            }
            (None, Some(path)) => {
                let Folder { path, trusted, .. } =
                    self.get_folder(build!(GetFolder { path })).await?;
                (Site::new(&path, trusted == Some(true)), None)
            }
            _ => return Err(Error::invalid("give either sessionId or cwd")),
        };
        Ok((scan(self.finder(site, &self.host.config().config)).await?, scope))
    }

    fn finder(&self, site: Site, config: &Arc<Config>) -> Finder {
        let (library, config_dir) = (self.host.skills.clone(), self.host.paths.config_dir.clone());
        Finder { library, site, config: config.clone(), config_dir }
    }

    pub async fn get_skill(&self, request: GetSkill) -> Result<SkillText> {
        let (catalog, _) = self.catalog(request.session_id, request.cwd).await?;
        let Loaded { skill, path, text, .. } =
            catalog.load(&request.name, usize::MAX).map_err(Error::not_found)?;
        Ok(build!(SkillText { name: skill, path, text }))
    }

    pub async fn list_docs(&self, _: ListDocs) -> Result<DocsPages> {
        Ok(build!(DocsPages { pages: manual::pages() }))
    }

    pub async fn get_docs(&self, request: GetDocs) -> Result<DocsText> {
        manual::read(&request.address.unwrap_or_default(), usize::MAX).map_err(Error::not_found)
    }

    pub async fn search_docs(&self, request: SearchDocs) -> Result<DocsHits> {
        manual::search(&request.query).map_err(Error::invalid)
    }
}

async fn scan(finder: Finder) -> Result<Catalog> {
    tokio::task::spawn_blocking(|| finder.scan()).await.map_err(Error::internal)
}

/// Names the skills in force whose files no longer say what the model was told.
fn outdated(scope: &Scope, catalog: &Catalog) -> Option<Section> {
    let mut names = scope.session.state().skills.clone();
    names.retain(|name| {
        let Ok(Loaded { path: Some(_), text, .. }) = catalog.load(name, 0) else { return false };
        let stamp = file::stamp(text.as_bytes());
        scope.session.state().skill_at(name).is_some_and(|load| load.stamp != stamp)
    });
    let text = format!(include_str!("outdated.md"), names = names.join(", "));
    (!names.is_empty()).then(|| Section::new("list of edited skills", &text))
}
