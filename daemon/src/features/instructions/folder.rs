//! Finds the Markdown files in a folder of commands or rules.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::project::LinkBoundary;

const MAX_FILES: usize = 1000;
const MAX_FOLDERS: usize = 1000;

#[derive(Default)]
pub struct MarkdownFiles {
    /// The files are in the order of their paths.
    pub paths: Vec<PathBuf>,
    /// The subfolders that can't be searched.
    pub skipped: Vec<(PathBuf, io::Error)>,
    /// The real paths of the folders that were searched, since links can lead in a circle.
    searched: HashSet<PathBuf>,
}

impl MarkdownFiles {
    /// Hidden files, such as an editor's locks, are left out.
    pub fn under(folder: &Path, link_boundary: &LinkBoundary) -> io::Result<Self> {
        let mut found = Self::default();
        found.search(folder, link_boundary)?;
        if found.is_over_limit() {
            return Err(io::Error::other(format!("it has over {MAX_FILES} files or folders")));
        }
        found.paths.sort_unstable();
        Ok(found)
    }

    fn is_over_limit(&self) -> bool {
        self.paths.len() > MAX_FILES || self.searched.len() > MAX_FOLDERS
    }

    fn search(&mut self, folder: &Path, link_boundary: &LinkBoundary) -> io::Result<()> {
        let real = link_boundary.resolve(folder)?;
        if !self.searched.insert(real.clone()) {
            return Err(io::Error::other("it is a folder that was searched already"));
        }
        let names = fs::read_dir(real)?.map(|entry| Ok(entry?.file_name()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
        names.sort_unstable();
        for name in names {
            if self.is_over_limit() {
                break;
            }
            let path = folder.join(name);
            if path.is_dir() {
                if let Err(error) = self.search(&path, link_boundary) {
                    self.skipped.push((path, error));
                }
            } else if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md")) {
                self.paths.push(path);
            }
        }
        Ok(())
    }
}
