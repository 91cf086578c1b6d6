//! Which of a project's files instruct an agent.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_core::config::Document;
use cxagent_permission::compile_glob;
use globset::GlobSet;

use super::folder::MarkdownFiles;
use super::loader::{File, Loader};
use super::markup;

pub const OWN_NAME: &str = "CXAGENT.md";
/// Each name, with the places in a folder that count as it. An earlier name hides the later ones.
const NAMES: [&[&str]; 3] = [&[OWN_NAME], &["AGENTS.md"], &["CLAUDE.md", ".claude/CLAUDE.md"]];

/// The instruction files of some folders, under the one name that counts there.
#[derive(Default)]
pub struct Named {
    /// The index of that name in `NAMES`.
    pub name: Option<usize>,
    pub files: Vec<File>,
    hidden: Vec<File>,
}

/// A file of `.claude/rules`, or a `CLAUDE.local.md`. Such a file goes with any name.
pub struct Rule {
    pub file: File,
    /// A rule without a scope always holds.
    pub scope: Option<Scope>,
}

pub struct Scope {
    /// The globs are relative to this.
    folder: PathBuf,
    globs: Vec<Arc<GlobSet>>,
    pub description: String,
}

/// Gives the project's instruction file that is nearest to the working directory.
pub fn nearest(loader: &mut Loader) -> Option<PathBuf> {
    let folders = from_root_down(loader);
    Named::find(loader, &folders, None).files.pop().map(|file| file.path)
}

pub fn from_root_down(loader: &Loader) -> Vec<PathBuf> {
    let mut folders: Vec<_> = loader.project.levels().map(PathBuf::from).collect();
    folders.reverse();
    folders
}

impl Named {
    /// The first name that has any text counts, unless the `preferred` one has some.
    pub fn find(loader: &mut Loader, folders: &[PathBuf], preferred: Option<usize>) -> Self {
        let link_boundary = loader.project.link_boundary();
        let mut order = [0, 1, 2];
        order.sort_by_key(|name| Some(*name) != preferred);
        let mut found = Self::default();
        for name in order {
            let earlier_warnings = loader.warnings.len();
            let mut files = Vec::new();
            for folder in folders {
                for place in NAMES[name] {
                    files.extend(loader.read(folder.join(place), &link_boundary));
                }
            }
            if found.name.is_some() {
                // What is wrong with a file that wouldn't count is of no interest.
                loader.warnings.truncate(earlier_warnings);
                found.hidden.extend(files);
            } else if !files.is_empty() {
                found.name = Some(name);
                found.files = files;
            }
        }
        found
    }

    /// Names the files that lost to another name, unless the model has all that they say.
    pub fn report_hidden(&self, loader: &mut Loader) {
        let Some(winner) = self.files.last() else { return };
        for hidden in &self.hidden {
            let is_loaded =
                |path: PathBuf| path.canonicalize().is_ok_and(|real| loader.loaded.contains(&real));
            let is_pointer = hidden.text.split_whitespace().count() == 1
                && markup::mentions(&hidden.text)
                    .iter()
                    .any(|name| is_loaded(hidden.real.with_file_name(name)));
            let is_copy = self.files.iter().any(|file| file.text == hidden.text);
            if !(is_pointer || is_copy || loader.loaded.contains(&hidden.real)) {
                loader.warnings.push(format!(
                    "{} is not read, as a project uses one name and {} comes first. \
                     To have both, import it there with @ and its path.",
                    hidden.path.display(),
                    winner.path.display()
                ));
            }
        }
    }
}

impl Rule {
    /// Reads the rules of one folder.
    pub fn find(loader: &mut Loader, folder: &Path) -> Vec<Self> {
        let link_boundary = loader.project.link_boundary();
        let mut rules = Vec::new();
        let rules_folder = folder.join(".claude/rules");
        match MarkdownFiles::under(&rules_folder, &link_boundary) {
            Ok(found) => {
                for (path, error) in found.skipped {
                    loader.skip(&path, error);
                }
                for path in found.paths {
                    match Self::read(&path, folder, loader) {
                        Ok(rule) => rules.extend(rule),
                        Err(reason) => loader.skip(&path, reason),
                    }
                }
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => loader.skip(&rules_folder, error),
        }
        if let Some(file) = loader.read(folder.join("CLAUDE.local.md"), &link_boundary) {
            rules.push(Self { file, scope: None });
        }
        rules.retain(|rule| loader.may_show(&rule.file));
        rules
    }

    /// Gives nothing for a blank file.
    fn read(path: &Path, folder: &Path, loader: &Loader) -> anyhow::Result<Option<Self>> {
        let real = loader.project.link_boundary().resolve(path)?;
        let file = loader.start_of(path, &real)?;
        if file.text.is_empty() {
            return Ok(None);
        }
        let Document { header, body, .. } = Document::parse(&file.text)?;
        let patterns = header.paths();
        let scope = if patterns.is_empty() { None } else { Some(Scope::new(folder, &patterns)?) };
        Ok(Some(Self { file: File { text: body, ..file }, scope }))
    }
}

impl Scope {
    /// As in `.gitignore`, a pattern without a slash fits at any depth.
    fn new(folder: &Path, patterns: &[String]) -> anyhow::Result<Self> {
        let mut globs = Vec::new();
        for pattern in patterns {
            let pattern = pattern.trim_end_matches('/');
            let anchored = if pattern.contains('/') {
                pattern.trim_start_matches("./").trim_start_matches('/').to_owned()
            } else {
                format!("**/{pattern}")
            };
            globs.push(compile_glob(&anchored)?);
        }
        Ok(Self { folder: folder.into(), globs, description: patterns.join(", ") })
    }

    /// A glob that fits a folder covers all that is in it.
    pub fn covers(&self, path: &Path) -> bool {
        let Ok(relative) = path.strip_prefix(&self.folder) else { return false };
        relative.ancestors().any(|part| self.globs.iter().any(|glob| glob.is_match(part)))
    }
}
