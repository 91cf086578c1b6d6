//! Checks whether removing a worktree would lose work.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use cxagent_os::Git;
use ignore::WalkBuilder;

const MAX_COMPARED_BYTES: u64 = 256 << 20;
const MAX_NAMED_FILES: usize = 20;

/// Folders that a build or an install makes again.
#[rustfmt::skip]
const BUILD_FOLDERS: &[&str] = &[
    "target", "build", "dist", "_build", "node_modules", "__pycache__", ".venv", ".tox", ".nox",
    ".pytest_cache", ".mypy_cache", ".ruff_cache", ".gradle", ".next", ".nuxt", ".svelte-kit",
    ".turbo", ".parcel-cache", ".dart_tool", ".zig-cache", "zig-out", "CMakeFiles",
];
/// Files by which a cache and a Python environment mark their folder, whatever its name.
const BUILD_MARKERS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];
const BUILD_EXTENSIONS: &[&str] = &["pyc", "o", "class", "tsbuildinfo", "egg-info"];

/// This error holds the first few ignored files, relative to the worktree.
#[derive(Debug, thiserror::Error)]
#[error("it has files that git ignores")]
pub struct IgnoredFiles(pub Vec<PathBuf>);

/// Fails if removing the worktree would lose work. `original` is the user's checkout, and `force`
/// gives up ignored files. It returns the filled submodules, the innermost first.
///
/// Git's own check follows the user's config, which may hide new files, and lets commits go that
/// are on no branch.
pub async fn ensure_dispensable(
    git: &Git<'_>,
    original: &Path,
    force: bool,
) -> Result<Vec<PathBuf>> {
    let mut checkouts = vec![git.cwd.to_owned()];
    let mut done = 0;
    while let Some(folder) = checkouts.get(done).cloned() {
        let name = folder.strip_prefix(git.cwd)?;
        let checkout = git.at(&folder);
        if done == 0 {
            checkouts.extend(ensure_clean(&checkout).await?);
            ensure!(git.branch().await?.is_some(), "it is on no branch");
        } else {
            let inner = ensure_clean_submodule(&checkout).await;
            checkouts.extend(
                inner.with_context(|| format!("the submodule {} has work", name.display()))?,
            );
        }
        if !force {
            let files = ignored_work(&checkout, &original.join(name)).await?;
            if !files.is_empty() {
                bail!(IgnoredFiles(files.iter().map(|file| name.join(file)).collect()));
            }
        }
        done += 1;
    }
    Ok(checkouts.into_iter().skip(1).rev().collect())
}

/// Fails if a checkout has changes that its commit lacks, and returns its filled submodules.
async fn ensure_clean(git: &Git<'_>) -> Result<Vec<PathBuf>> {
    let status = git.text(&["status", "--porcelain", "--untracked-files=normal"]).await?;
    ensure!(status.is_empty(), "it has uncommitted changes or untracked files");

    // The status may say nothing about submodules, or about files that git is told not to check.
    // An entry has the form `TAG MODE OBJECT STAGE<tab>NAME`.
    let mut submodules = Vec::new();
    for entry in git.entries(&["ls-files", "-z", "--stage", "-v"]).await? {
        let Some(tab) = entry.iter().position(|byte| *byte == b'\t') else { continue };
        let name = Path::new(OsStr::from_bytes(&entry[tab + 1..]));
        let path = git.cwd.join(name);
        let is_submodule = entry[1..].starts_with(b" 160000");
        let is_checked = entry[0] == b'H';
        if is_submodule && path.join(".git").is_file() {
            submodules.push(path);
        } else if is_submodule {
            let is_filled = path.read_dir().is_ok_and(|mut entries| entries.next().is_some());
            ensure!(!is_filled, "the submodule {} has files", name.display());
        } else if !is_checked {
            ensure!(!path.exists(), "git is told not to check {} for changes", name.display());
        }
    }
    Ok(submodules)
}

async fn ensure_clean_submodule(git: &Git<'_>) -> Result<Vec<PathBuf>> {
    ensure!(git.git_dir().await?.join("commondir").exists(), "it is a clone of its own");
    let elsewhere = ["--not", "--branches", "--remotes", "--tags", "main-worktree/HEAD", "--"];
    let own = git.text(&[&["rev-list", "--max-count=1", "HEAD"][..], &elsewhere].concat()).await?;
    ensure!(own.is_empty(), "it has a commit that is on no branch");
    ensure_clean(git).await
}

/// Lists the first ignored files that are neither build output nor the same as in `original`.
pub async fn ignored_work(git: &Git<'_>, original: &Path) -> Result<Vec<PathBuf>> {
    let query = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let entries = git.paths(&query).await?;
    let (root, original) = (git.cwd.to_owned(), original.to_owned());
    tokio::task::spawn_blocking(move || files_worth_keeping(&root, &original, &entries)).await?
}

fn files_worth_keeping(root: &Path, original: &Path, entries: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in entries {
        let start = root.join(entry);
        // Removing a link loses nothing of what it leads to.
        if start.is_symlink() || is_build_output(&start) {
            continue;
        }
        let mut walk = WalkBuilder::new(&start);
        walk.standard_filters(false).sort_by_file_path(Path::cmp);
        walk.filter_entry(|entry| !is_build_output(entry.path()));
        for found in walk.build() {
            let found = found?;
            let name = found.path().strip_prefix(root)?;
            let is_file = found.file_type().is_some_and(|kind| kind.is_file());
            if !is_file || is_copy(found.path(), &original.join(name)) {
                continue;
            }
            // A reply can carry only names that are UTF-8.
            let name = PathBuf::from(&*name.to_string_lossy());
            if !files.contains(&name) {
                files.push(name);
            }
            if files.len() == MAX_NAMED_FILES {
                return Ok(files);
            }
        }
    }
    Ok(files)
}

fn is_copy(file: &Path, original: &Path) -> bool {
    let compare = || -> io::Result<bool> {
        let size = original.metadata()?.len();
        let is_comparable = original.is_file() && size <= MAX_COMPARED_BYTES;
        Ok(is_comparable
            && file.metadata()?.len() == size
            && fs::read(file)? == fs::read(original)?)
    };
    compare().unwrap_or(false)
}

fn is_build_output(path: &Path) -> bool {
    let is_among = |name: Option<&OsStr>, names: &[&str]| {
        name.and_then(OsStr::to_str).is_some_and(|name| names.contains(&name))
    };
    if is_among(path.extension(), BUILD_EXTENSIONS) {
        return true;
    }
    path.is_dir()
        && (is_among(path.file_name(), BUILD_FOLDERS)
            || BUILD_MARKERS.iter().any(|marker| path.join(marker).exists()))
}
