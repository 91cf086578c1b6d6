//! The text that a name stands for.

use std::path::{Path, PathBuf};

use cxagent_protocol::SkillInfo;
use ignore::WalkBuilder;

use super::catalog::Catalog;
use super::document::Document;
use super::manual;
use super::walk::{MAX_ENTRIES, is_clutter};
use crate::features::instructions::LinkBoundary;

const MAX_RESOURCES: usize = 20;

pub struct Loaded {
    pub skill: String,
    /// The skill's name, or the address of a part of the manual.
    pub address: String,
    /// A built-in skill has none.
    pub path: Option<PathBuf>,
    pub text: String,
    /// Pages of the manual that go with it, and are too long for the context.
    pub references: &'static [&'static str],
}

impl Catalog {
    /// A page of the manual is shortened to `room` bytes where it can be.
    pub fn load(&self, name: &str, room: usize) -> Result<Loaded, String> {
        let name = name.trim();
        let (skill, rest) = match self.find(name) {
            Some(skill) => (skill, ""),
            None => {
                let (name, rest) = name.split_at(name.find(['/', '#', '?', ' ']).unwrap_or(0));
                let built_in = self.find(name).filter(|skill| skill.path.is_none());
                (built_in.ok_or_else(|| self.no_such_skill(&format!("{name}{rest}")))?, rest)
            }
        };
        let ((address, text), references) = match &skill.path {
            Some(path) => ((skill.name.clone(), self.text_of(skill, path)?), &[][..]),
            None => {
                let mut built_in = self.finder.config.built_in_skills();
                let pages = built_in.find(|it| it.name == skill.name).map(|it| it.pages);
                match pages.and_then(<[_]>::split_first) {
                    Some((page, others)) => (guide(&skill.name, page, rest, room)?, others),
                    None => (manual::read(rest, room).map(|it| (it.address, it.text))?, &[][..]),
                }
            }
        };
        let references = if address == skill.name { references } else { &[] };
        let (skill, path) = (skill.name.clone(), skill.path.clone());
        Ok(Loaded { skill, address, path, text, references })
    }

    fn find(&self, name: &str) -> Option<&SkillInfo> {
        let skills = || self.found.skills.iter();
        let exact = skills().find(|skill| skill.name == name);
        exact.or_else(|| skills().find(|skill| skill.name.eq_ignore_ascii_case(name)))
    }

    fn no_such_skill(&self, name: &str) -> String {
        let is_its =
            |path: &Path| path.ancestors().take(2).any(|it| it.file_name() == Some(name.as_ref()));
        let mut unused = self.found.skipped.iter().chain(&self.found.superseded);
        let cause = match unused.find(|file| is_its(&file.path)) {
            Some(file) => format!("{} is not used: {}.", file.path.display(), file.reason),
            None => format!("There is no skill called \"{name:.100}\"."),
        };
        match self.listed().map(|skill| skill.name.as_str()).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => format!("{cause} There are no skills."),
            names => format!("{cause} The skills are: {names}."),
        }
    }

    /// The lines have their numbers in the file, so that an agent can edit it.
    fn text_of(&self, skill: &SkillInfo, path: &Path) -> Result<String, String> {
        let Document { body, first_line, .. } = Document::read(path)
            .map_err(|reason| format!("{} is not used: {reason}.", path.display()))?;
        let mut text = format!("Skill {}, from {}\n\n", skill.name, path.display());
        text.extend((first_line..).zip(body.lines()).map(|(at, line)| format!("{at}\t{line}\n")));

        let (files, is_whole) = resources(path, self.finder.link_boundary(skill.scope));
        if !files.is_empty() {
            text += "\nIts other files, to read or run when needed:\n";
        }
        text.extend(files.iter().take(MAX_RESOURCES).map(|file| format!("{}\n", file.display())));
        if files.len() > MAX_RESOURCES {
            let at_least = if is_whole { "" } else { "At least " };
            text += &format!("[{at_least}{} more.]\n", files.len() - MAX_RESOURCES);
        }
        Ok(text)
    }
}

/// The address and text of a part of a page that is a skill. Its sections go by the skill's name,
/// so they load even while the manual's own skill is off.
fn guide(name: &str, page: &str, rest: &str, room: usize) -> Result<(String, String), String> {
    let part = manual::read(&format!("{page}{rest}"), room)?;
    let own = format!("{}/{page}", manual::ROOT);
    let text = part.text.replace(&format!("{own}#"), &format!("{name}#"));
    Ok((part.address.replacen(&own, name, 1), text))
}

/// The other files in a skill's folder, the nearest first, and whether those are all.
fn resources(own: &Path, link_boundary: LinkBoundary) -> (Vec<PathBuf>, bool) {
    let mut walk = WalkBuilder::new(own.parent().unwrap_or(own))
        .standard_filters(false)
        .hidden(true)
        .follow_links(true)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| {
            !is_clutter(entry.file_name())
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
        let (address, text) = guide("howto", "skills", "", 1000).unwrap();
        assert_eq!(address, "howto");
        assert!(text.starts_with("# Skills") && text.contains(" howto#loading, "), "{text}");

        let (address, text) = guide("howto", "skills", "#loading", usize::MAX).unwrap();
        assert_eq!(address, "howto#loading");
        assert!(text.starts_with("## Loading"), "{text}");
    }
}
