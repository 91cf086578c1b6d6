//! Which skills there are, and why the others don't count.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use cxagent_core::config::{Config, Discovery, LOSES_CHARACTERS, is_missing};
use cxagent_protocol::{
    DirectoryState, SkillDirectory, SkillInfo, SkillScope, Skills, SkippedFile,
};
use jiff::Timestamp;

use super::skipped::skipped;
use super::summary_cache::SummaryCache;
use super::walk::walk;
use crate::features::instructions::{LinkBoundary, Project};

/// Where a project's skills lie under layered discovery, and below it under single discovery.
const LAYERED: [&str; 4] =
    [".cxagent/skills", ".claude/skills", ".opencode/skills", ".agents/skills"];
const SINGLE: [&str; 2] = [".cxagent/skills", ".agents/skills"];
const IN_HOME: [&str; 3] = [".claude/skills", ".config/opencode/skills", ".agents/skills"];
const MAX_DESCRIPTION_CHARS: usize = 1024;

/// All that a scan depends on.
#[derive(Clone)]
pub struct Finder {
    pub cache: SummaryCache,
    pub project: Project,
    pub config: Arc<Config>,
    pub config_dir: PathBuf,
}

pub struct Catalog {
    pub found: Skills,
    /// The skipped files that would have counted, since no other directory was chosen before
    /// theirs.
    pub missed: Vec<SkippedFile>,
    pub finder: Finder,
}

type Candidate = (SkillScope, PathBuf);

impl Finder {
    /// Finds the skills. This reads the disk, so it may block.
    pub fn scan(self) -> Catalog {
        let candidates = self.candidates();
        self.scan_in(candidates)
    }

    /// Gives the built-in skills alone, and reads nothing.
    pub fn built_in(self) -> Catalog {
        self.scan_in(Vec::new())
    }

    /// Whether a scan could find more than the built-in skills, be it only a problem.
    pub fn has_directories(&self) -> bool {
        !self.candidates().iter().flatten().all(|(_, path)| is_missing(path))
    }

    fn scan_in(self, candidates: Vec<Vec<Candidate>>) -> Catalog {
        let mut found = Skills::default();
        let mut missed = Vec::new();
        let mut winners = BTreeMap::new();
        for alternatives in candidates {
            let mut selected: Option<PathBuf> = None;
            for (scope, path) in alternatives {
                let known = found.skipped.len();
                let skills = self.read_directory(scope, &path, &mut found);
                if selected.is_none() {
                    missed.extend_from_slice(&found.skipped[known..]);
                }
                let state = match (skills, &selected) {
                    (None, _) => DirectoryState::Missing,
                    (Some(skills), _) if skills.is_empty() => DirectoryState::Empty,
                    (Some(skills), Some(first)) => {
                        let reason =
                            format!("{} is used in place of its directory", first.display());
                        let paths = skills.iter().filter_map(|skill| skill.path.as_deref());
                        found.superseded.extend(paths.map(|path| skipped(path, &reason)));
                        DirectoryState::Superseded
                    }
                    (Some(skills), None) => {
                        for skill in skills {
                            add_skill(skill, &mut winners, &mut found);
                        }
                        selected = Some(path.clone());
                        DirectoryState::Selected
                    }
                };
                found.dirs.push(SkillDirectory { path, state });
            }
        }
        for built_in in self.config.built_in_skills() {
            let skill = SkillInfo {
                name: built_in.name.into(),
                description: built_in.description.into(),
                scope: SkillScope::BuiltIn,
                path: None,
                in_force: false,
                unlisted: false,
                notes: Vec::new(),
            };
            add_skill(skill, &mut winners, &mut found);
        }
        found.skills = winners.into_values().collect();
        Catalog { found, missed, finder: self }
    }

    /// Gives lists of directories, by precedence. Of each list, the first with a skill is used.
    fn candidates(&self) -> Vec<Vec<Candidate>> {
        let is_layered = self.config.skills.discovery == Discovery::Layered;
        let mut personal = vec![self.config_dir.join("skills")];
        if is_layered && let Some(home) = std::env::home_dir() {
            personal.extend(IN_HOME.map(|name| home.join(name)));
        }
        let names = if is_layered { &LAYERED[..] } else { &SINGLE };
        let of_level = |level: &Path| {
            // The home folder can be a level too.
            let paths = names.iter().map(|name| level.join(name));
            let paths = paths.filter(|path| !personal.contains(path));
            paths.map(|path| (SkillScope::Project, path)).collect()
        };
        let mut lists: Vec<Vec<_>> = self.project.levels().map(of_level).collect();
        lists.push(personal.into_iter().map(|path| (SkillScope::Personal, path)).collect());
        if is_layered { lists } else { vec![lists.concat()] }
    }

    pub fn link_boundary(&self, scope: SkillScope) -> LinkBoundary {
        if scope == SkillScope::Project {
            self.project.link_boundary()
        } else {
            LinkBoundary::default()
        }
    }

    fn read_directory(
        &self,
        scope: SkillScope,
        directory: &Path,
        found: &mut Skills,
    ) -> Option<Vec<SkillInfo>> {
        let link_boundary = self.link_boundary(scope);
        let walked = walk(directory, &link_boundary)?;
        found.skipped.extend(walked.skipped);
        let mut skills = Vec::new();
        for (path, metadata) in walked.files {
            match self.describe(scope, &path, &metadata) {
                Ok(skill) => skills.push(skill),
                Err(reason) => found.skipped.push(skipped(&path, reason)),
            }
        }
        Some(skills)
    }

    fn describe(&self, scope: SkillScope, path: &Path, file: &Metadata) -> Result<SkillInfo> {
        let is_plain = path.to_str().is_some_and(|path| !path.contains(char::is_control));
        let name = match path.parent().and_then(Path::file_name) {
            Some(name) if is_plain => name.to_string_lossy().into_owned(),
            _ => bail!("its path is not plain UTF-8 text; rename the folder"),
        };
        let summary = self.cache.summary(path, file, Timestamp::now())?;

        let mut notes = Vec::new();
        if summary.is_malformed {
            notes.push(format!("it {LOSES_CHARACTERS}"));
        }
        if let Some(other) = &summary.header.name
            && *other != name
        {
            notes.push(format!("`name: {other:.64}` is ignored, as the folder gives the name"));
        }
        let mut description = match &summary.header.description {
            Some(description) => description.clone(),
            None if self.config.skills.discovery == Discovery::Single => {
                bail!("it has no description; add one to its frontmatter");
            }
            None => {
                notes.push("it has no description, so its first line is used".into());
                summary.opening.clone()
            }
        };
        if description.len() > MAX_DESCRIPTION_CHARS
            && let Some((cut, _)) = description.char_indices().nth(MAX_DESCRIPTION_CHARS)
        {
            description.truncate(cut);
            notes.push(format!("its description is cut at {MAX_DESCRIPTION_CHARS} characters"));
        }
        let unlisted = summary.header.is_unlisted();
        if unlisted {
            notes.push("it sets disable-model-invocation, so name it in a prompt to use it".into());
        }
        Ok(SkillInfo {
            name,
            description,
            scope,
            path: Some(path.into()),
            unlisted,
            notes,
            in_force: false,
        })
    }
}

/// Adds a skill to `winners`, or reports it as superseded if an earlier one has its name.
fn add_skill(skill: SkillInfo, winners: &mut BTreeMap<String, SkillInfo>, found: &mut Skills) {
    match winners.entry(skill.name.clone()) {
        Entry::Vacant(free) => {
            free.insert(skill);
        }
        Entry::Occupied(taken) => {
            let place = |skill: &SkillInfo| skill.path.clone().unwrap_or(skill.name.clone().into());
            let reason = format!("{} has the same name", place(taken.get()).display());
            found.superseded.push(skipped(&place(&skill), reason));
        }
    }
}

impl Catalog {
    /// The files of the skills that are used although they are not UTF-8.
    pub fn malformed(&self) -> impl Iterator<Item = &Path> {
        let is_malformed =
            |skill: &&SkillInfo| skill.notes.iter().any(|note| note.ends_with(LOSES_CHARACTERS));
        self.found.skills.iter().filter(is_malformed).filter_map(|skill| skill.path.as_deref())
    }

    /// The skills that a model is told of.
    pub fn listed(&self) -> impl Iterator<Item = &SkillInfo> {
        self.found.skills.iter().filter(|skill| !skill.unlisted)
    }
}
