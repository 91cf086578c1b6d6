//! Loads the text of a skill, or of a part of the manual.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use cxagent_core::config::Document;
use cxagent_protocol::{DocsText, SkillInfo};
use ignore::WalkBuilder;

use super::catalog::Catalog;
use super::walk::{MAX_ENTRIES, is_generated};
use super::{listing, manual};
use crate::features::instructions::LinkBoundary;

const MAX_RESOURCES: usize = 20;
/// With more skills than this, an error names only those that are near the wrong name.
const MAX_NAMES: usize = 30;

pub struct Loaded {
    pub skill: String,
    /// The skill's name, or the address of a part of the manual.
    pub address: String,
    /// A built-in skill has no path.
    pub path: Option<PathBuf>,
    pub text: String,
    /// Pages of the manual that go with the skill, and are too long for the context.
    pub references: &'static [&'static str],
}

impl Catalog {
    /// A page of the manual is shortened to `max_bytes` bytes where it can be.
    pub fn load(&self, name: &str, max_bytes: usize) -> Result<Loaded> {
        let (skill, rest) = self.resolve(name.trim())?;
        let mut references: &[&str] = &[];
        let DocsText { address, text } = if let Some(path) = &skill.path {
            DocsText { address: skill.name.clone(), text: self.text_of(skill, path)? }
        } else if let Some((page, others)) = self.built_in_pages(&skill.name).split_first() {
            let part = guide(&skill.name, page, rest, max_bytes)?;
            if part.address == skill.name {
                references = others;
            }
            part
        } else {
            manual::read(rest, max_bytes)?
        };
        Ok(Loaded {
            skill: skill.name.clone(),
            address,
            path: skill.path.clone(),
            text,
            references,
        })
    }

    /// Finds the skill that an address names, and gives the rest of the address. Only a built-in
    /// skill has parts that an address can name.
    fn resolve<'a>(&self, address: &'a str) -> Result<(&SkillInfo, &'a str)> {
        if let Some(skill) = self.find(address) {
            return Ok((skill, ""));
        }
        if let Some(end) = address.find(['/', '#', '?', ' '])
            && let Some(skill) = self.find(&address[..end])
            && skill.path.is_none()
        {
            return Ok((skill, &address[end..]));
        }
        bail!(self.no_such_skill(address))
    }

    fn built_in_pages(&self, name: &str) -> &'static [&'static str] {
        match self.finder.config.built_in_skills().find(|skill| skill.name == name) {
            Some(skill) => skill.pages,
            None => &[],
        }
    }

    fn find(&self, name: &str) -> Option<&SkillInfo> {
        let skills = || self.found.skills.iter();
        let exact = skills().find(|skill| skill.name == name);
        exact.or_else(|| skills().find(|skill| skill.name.eq_ignore_ascii_case(name)))
    }

    fn no_such_skill(&self, name: &str) -> String {
        // A skipped path is the skill's folder, or the file in it.
        let has_name = |path: &Path| {
            path.ancestors().take(2).any(|part| part.file_name() == Some(name.as_ref()))
        };
        let mut unused = self.found.skipped.iter().chain(&self.found.superseded);
        let cause = match unused.find(|file| has_name(&file.path)) {
            Some(file) => format!("{} is not used: {}.", file.path.display(), file.reason),
            None => format!("There is no skill called \"{name:.100}\"."),
        };
        let skills: Vec<_> = self.listed().collect();
        if skills.len() > MAX_NAMES {
            return format!("{cause} {}", listing::search(&skills, name));
        }
        let names: Vec<_> = skills.iter().map(|skill| skill.name.as_str()).collect();
        if names.is_empty() {
            format!("{cause} There are no skills.")
        } else {
            format!("{cause} The skills are: {}.", names.join(", "))
        }
    }

    /// The lines have their numbers in the file, so that an agent can edit it.
    fn text_of(&self, skill: &SkillInfo, path: &Path) -> Result<String> {
        let Document { body, first_line, .. } = Document::read(path)
            .map_err(|reason| anyhow!("{} is not used: {reason}.", path.display()))?;
        let mut text = format!("Skill {}, from {}\n\n", skill.name, path.display());
        for (number, line) in (first_line..).zip(body.lines()) {
            text += &format!("{number}\t{line}\n");
        }

        let (files, is_whole) = resources(path, self.finder.link_boundary(skill.scope));
        if !files.is_empty() {
            text += "\nIts other files, to read or run when needed:\n";
        }
        for file in files.iter().take(MAX_RESOURCES) {
            text += &format!("{}\n", file.display());
        }
        if files.len() > MAX_RESOURCES {
            let at_least = if is_whole { "" } else { "At least " };
            text += &format!("[{at_least}{} more.]\n", files.len() - MAX_RESOURCES);
        }
        Ok(text)
    }
}

/// Reads a part of a page of the manual that is a skill. Its sections go by the skill's name,
/// so they load even while the manual's own skill is off.
fn guide(name: &str, page: &str, rest: &str, max_bytes: usize) -> Result<DocsText> {
    let part = manual::read(&format!("{page}{rest}"), max_bytes)?;
    let own = format!("{}/{page}", manual::ROOT);
    let text = part.text.replace(&format!("{own}#"), &format!("{name}#"));
    Ok(DocsText { address: part.address.replacen(&own, name, 1), text })
}

/// Lists the other files in a skill's folder, the nearest first, and says whether those are all.
fn resources(own: &Path, link_boundary: LinkBoundary) -> (Vec<PathBuf>, bool) {
    let mut walk = WalkBuilder::new(own.parent().unwrap_or(own))
        .standard_filters(false)
        .hidden(true)
        .follow_links(true)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| {
            !is_generated(entry.file_name())
                && (!entry.path_is_symlink() || link_boundary.resolve(entry.path()).is_ok())
        })
        .build();
    // What can't be reached is of no use to the model, so errors are passed over.
    let entries = walk.by_ref().take(MAX_ENTRIES).flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    let mut files: Vec<_> = files.map(|file| file.into_path()).filter(|path| path != own).collect();
    files.sort_by_cached_key(|path| path.components().count());
    (files, walk.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guide_is_a_page_whose_sections_go_by_its_name() {
        let DocsText { address, text } = guide("howto", "skills", "", 1000).unwrap();
        assert_eq!(address, "howto");
        assert!(text.starts_with("# Skills") && text.contains(" howto#loading, "), "{text}");

        let DocsText { address, text } = guide("howto", "skills", "#loading", usize::MAX).unwrap();
        assert_eq!(address, "howto#loading");
        assert!(text.starts_with("## Loading"), "{text}");
    }
}
