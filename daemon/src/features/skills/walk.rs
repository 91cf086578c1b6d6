//! Finds the files of the skills in one directory.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cxagent_protocol::SkippedFile;

use super::skipped::skipped;
use crate::features::instructions::LinkBoundary;

const FILE_NAME: &str = "SKILL.md";
const MAX_DEPTH: usize = 6;
pub const MAX_ENTRIES: usize = 5000;

pub struct Walk<'a> {
    pub files: Vec<(PathBuf, Metadata)>,
    pub skipped: Vec<SkippedFile>,
    link_boundary: &'a LinkBoundary,
    /// The real paths of the folders that were searched.
    searched: BTreeSet<PathBuf>,
    entries: usize,
}

/// Gives nothing if there is no such directory.
pub fn walk<'a>(directory: &Path, link_boundary: &'a LinkBoundary) -> Option<Walk<'a>> {
    let mut walk = Walk {
        files: Vec::new(),
        skipped: Vec::new(),
        link_boundary,
        searched: BTreeSet::new(),
        entries: 0,
    };
    match link_boundary.resolve(directory).and_then(|real| walk.search(directory, real, 0)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        Err(error) => walk.skipped.push(skipped(directory, error)),
        Ok(()) if walk.entries > MAX_ENTRIES => {
            let reason = format!("it has over {MAX_ENTRIES} entries, and the rest are left out");
            walk.skipped.push(skipped(directory, reason));
        }
        Ok(()) => {}
    }
    Some(walk)
}

/// Whether tools made this folder, rather than a skill's author.
pub fn is_generated(name: &OsStr) -> bool {
    [".git", "node_modules", "__pycache__"].iter().any(|generated| name == *generated)
}

impl Walk<'_> {
    fn search(&mut self, folder: &Path, real: PathBuf, depth: usize) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder)?.take(MAX_ENTRIES + 1) {
            let entry = entry?;
            entries.push((entry.file_name(), entry.file_type()?));
        }
        entries.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        let own = entries.iter().find(|(name, _)| name.eq_ignore_ascii_case(FILE_NAME));
        if depth > 0
            && let Some((name, _)) = own
        {
            let path = folder.join(name);
            self.add_file(path.symlink_metadata()?, path);
            return Ok(());
        }
        // A folder sorts right before all that is in it.
        let next = self.searched.range(real.clone()..).next();
        if next.is_some_and(|searched| searched.starts_with(&real)) && folder.is_symlink() {
            return Err(io::Error::other("it links back to a folder that was searched already"));
        }
        if depth == MAX_DEPTH {
            return Err(io::Error::other(format!("skills lie at most {MAX_DEPTH} folders deep")));
        }
        self.searched.insert(real.clone());
        for entry in entries.into_iter().filter(|(name, _)| !is_generated(name)) {
            self.entries += 1;
            if self.entries > MAX_ENTRIES {
                break;
            }
            let path = folder.join(&entry.0);
            if let Err(error) = self.visit(&path, &real, entry, depth + 1) {
                self.skipped.push(skipped(&path, error));
            }
        }
        Ok(())
    }

    fn visit(
        &mut self,
        path: &Path,
        real_parent: &Path,
        (name, kind): (OsString, FileType),
        depth: usize,
    ) -> io::Result<()> {
        let is_link = kind.is_symlink();
        let real =
            if is_link { self.link_boundary.resolve(path)? } else { real_parent.join(&name) };
        let is_folder = if is_link { real.is_dir() } else { kind.is_dir() };
        if !is_folder {
            if depth == 1 && looks_like_a_skill(&name) {
                return Err(io::Error::other("a skill needs a folder; move it to NAME/SKILL.md"));
            }
            return Ok(());
        }
        // Most skills are found by this one look, which keeps a scan cheap.
        let usual = path.join(FILE_NAME);
        match usual.symlink_metadata() {
            Ok(metadata) => self.add_file(metadata, usual),
            Err(_) => self.search(path, real, depth)?,
        }
        Ok(())
    }

    fn add_file(&mut self, metadata: Metadata, path: PathBuf) {
        let followed = if metadata.is_symlink() {
            self.link_boundary.resolve(&path).and_then(fs::metadata)
        } else {
            Ok(metadata)
        };
        match followed {
            Ok(metadata) => self.files.push((path, metadata)),
            Err(error) => self.skipped.push(skipped(&path, error)),
        }
    }
}

/// Whether a file is Markdown, other than a `README.md` and its kind.
fn looks_like_a_skill(name: &OsStr) -> bool {
    let stem = name.to_str().and_then(|name| name.strip_suffix(".md"));
    name == FILE_NAME
        || stem.is_some_and(|stem| !stem.starts_with('.') && stem != stem.to_uppercase())
}
