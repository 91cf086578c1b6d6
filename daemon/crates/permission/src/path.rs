//! Real paths, on which the boundary is decided.

use std::io;
use std::path::{Component, Path, PathBuf};

use cxagent_protocol::repository::repository_root;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};

/// As many links as Linux follows for one path.
const MAX_LINKS: usize = 40;

/// Resolves links and `..` in an absolute path whose end need not exist.
///
/// Unlike `canonicalize`, it follows a dangling link, since a write would go through that too.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    Ok(real_path_and_links(path)?.0)
}

/// Also gives the links on the way. Replacing any of them would give the path another meaning.
pub(crate) fn real_path_and_links(path: &Path) -> io::Result<(PathBuf, Vec<PathBuf>)> {
    let mut links = Vec::new();
    if is_real(path) {
        return Ok((without_dots(path), links));
    }
    let real = resolve(PathBuf::new(), path, &mut links)?;
    Ok((real, links))
}

/// Asks the kernel about the whole path at once. Where that can't tell, the answer is no.
fn is_real(path: &Path) -> bool {
    // The kernel stops at a missing folder, and a `..` after it could lead back to a link.
    if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
        return false;
    }
    let how = OpenHow::new()
        .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    matches!(openat2(AT_FDCWD, path, how), Ok(_) | Err(Errno::ENOENT))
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
                    return Err(Errno::ELOOP.into());
                }
                real.pop();
                real = resolve(real, &target, links)?;
            }
        }
    }
    Ok(real)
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

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn any_dot_git_but_an_empty_folder_marks_a_repository() {
        let folder = tempfile::tempdir().unwrap();
        let outer = folder.path();
        for name in [".git/refs", "empty/.git", "flat/.git", "linked", "dangling", "plain"] {
            fs::create_dir_all(outer.join(name)).unwrap();
        }
        fs::write(outer.join("flat/.git/HEAD"), "").unwrap();
        fs::write(outer.join("linked/.git"), "gitdir: elsewhere").unwrap();
        symlink("nowhere", outer.join("dangling/.git")).unwrap();
        for name in ["flat", "linked"] {
            assert_eq!(repository_root(&outer.join(name)), Some(&*outer.join(name)));
        }
        for name in ["empty", "dangling", "plain"] {
            assert_eq!(repository_root(&outer.join(name)), Some(outer), "{name}");
        }
    }

    #[test]
    fn one_look_gives_what_resolving_each_part_gives() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir(root.join("dir")).unwrap();
        for base in [&root, &root.join("dir")] {
            fs::write(base.join("file"), "").unwrap();
            symlink(root.join("dir"), base.join("link")).unwrap();
            symlink("nowhere/else", base.join("dangling")).unwrap();
            symlink("loop", base.join("loop")).unwrap();
        }
        let names = ["dir", "file", "link", "dangling", "loop", "missing", "..", ".", ""];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let parts = (0..random.usize(1..5)).map(|_| random.choice(names).unwrap());
            let path = parts.fold(root.clone(), |path, name| path.join(name));
            let mut links = Vec::new();
            let expected = resolve(PathBuf::new(), &path, &mut links).ok();
            let expected = expected.map(|real| (real.into_os_string(), links));
            let found = real_path_and_links(&path).ok();
            assert_eq!(found.map(|(real, links)| (real.into(), links)), expected, "{path:?}");
        }
    }
}
