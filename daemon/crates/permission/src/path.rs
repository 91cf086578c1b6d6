//! Real paths, on which the boundary is decided.

use std::io;
use std::path::{Component, Path, PathBuf};

/// As many links as Linux follows for one path.
const MAX_LINKS: usize = 40;

/// Resolves links and `..` in an absolute path whose end need not exist.
///
/// Unlike `canonicalize`, it follows a dangling link, since a write would go through that too.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    resolve(PathBuf::new(), path, &mut Vec::new())
}

/// Also gives the links on the way. Replacing any of them would give the path another meaning.
pub(crate) fn real_path_and_links(path: &Path) -> io::Result<(PathBuf, Vec<PathBuf>)> {
    let mut links = Vec::new();
    let real = resolve(PathBuf::new(), path, &mut links)?;
    Ok((real, links))
}

fn resolve(mut real: PathBuf, path: &Path, links: &mut Vec<PathBuf>) -> io::Result<PathBuf> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                real.pop();
            }
            name => {
                real.push(name);
                let Ok(target) = real.read_link() else { continue };
                links.push(real.clone());
                if links.len() > MAX_LINKS {
                    return Err(nix::errno::Errno::ELOOP.into());
                }
                real.pop();
                real = resolve(real, &target, links)?;
            }
        }
    }
    Ok(real)
}

/// Finds the nearest folder at or above `dir` that holds `.git`, which may be a file.
pub fn repository_root(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|folder| folder.join(".git").exists())
}

/// Gives the root of the repository, or the working directory outside one.
pub fn project_root(cwd: &Path) -> &Path {
    // A home folder that is kept in git is no project.
    let is_project = |root: &&Path| std::env::home_dir().is_none_or(|home| home != *root);
    repository_root(cwd).filter(is_project).unwrap_or(cwd)
}

/// Gives the place under `to` that corresponds to a path under `from`.
pub fn transplant(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    let below = path.strip_prefix(from).ok()?;
    // `join` would end in a slash for `from` itself.
    Some(to.iter().chain(below).collect())
}

/// Removes `.` and `..` from an absolute path without looking at the disk.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => {
                plain.pop();
            }
            name => plain.push(name),
        }
    }
    plain
}
