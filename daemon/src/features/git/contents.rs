//! Checks whether removing a worktree would lose work.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use cxagent_os::Git;
use ignore::WalkBuilder;

const MAX_LISTING_BYTES: usize = 64 << 20;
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

/// Fails if the worktree has changes that its branch lacks.
///
/// Git's own check follows the user's config, which may hide new files, and lets commits go that
/// are on no branch.
pub async fn ensure_clean(git: &Git<'_>) -> Result<()> {
    let query = ["status", "--porcelain", "--untracked-files=normal"];
    let status = git.succeed(&query, MAX_LISTING_BYTES).await?.stdout;
    ensure!(status.is_empty(), "it has uncommitted changes or untracked files");
    let head = git.run(&["symbolic-ref", "--quiet", "HEAD"], MAX_LISTING_BYTES).await?;
    ensure!(head.status.success(), "it is on no branch");

    // The status says nothing about submodules, or about files that git is told not to check.
    // An entry has the form `TAG MODE OBJECT STAGE<tab>NAME`.
    for entry in list_entries(git, &["ls-files", "-z", "--stage", "-v"]).await? {
        let Some(tab) = entry.iter().position(|byte| *byte == b'\t') else { continue };
        let name = Path::new(OsStr::from_bytes(&entry[tab + 1..]));
        let path = git.cwd.join(name);
        let is_submodule = entry[1..].starts_with(b" 160000");
        let is_checked = entry[0] == b'H';
        if is_submodule {
            let is_filled = path.read_dir().is_ok_and(|mut entries| entries.next().is_some());
            ensure!(!is_filled, "the submodule {} has files", name.display());
        } else if !is_checked {
            ensure!(!path.exists(), "git is told not to check {} for changes", name.display());
        }
    }
    Ok(())
}

/// Fails with [`IgnoredFiles`] if git ignores a file that is not build output.
pub async fn ensure_no_ignored_work(git: &Git<'_>) -> Result<()> {
    let query = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let entries = list_entries(git, &query).await?;
    let root = git.cwd.to_owned();
    let files = tokio::task::spawn_blocking(move || files_worth_keeping(&root, &entries)).await??;
    if !files.is_empty() {
        bail!(IgnoredFiles(files));
    }
    Ok(())
}

async fn list_entries(git: &Git<'_>, query: &[&str]) -> Result<Vec<Vec<u8>>> {
    let listed = git.succeed(query, MAX_LISTING_BYTES).await?;
    ensure!(listed.dropped == 0, "it has too many files to check");
    let entries = listed.stdout.split(|byte| *byte == 0).filter(|entry| !entry.is_empty());
    Ok(entries.map(Vec::from).collect())
}

fn files_worth_keeping(root: &Path, entries: &[Vec<u8>]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in entries {
        let start = root.join(OsStr::from_bytes(entry));
        // Removing a link loses nothing of what it leads to.
        if start.is_symlink() || is_build_output(&start) {
            continue;
        }
        let mut walk = WalkBuilder::new(&start);
        walk.standard_filters(false).sort_by_file_path(Path::cmp);
        walk.filter_entry(|entry| !is_build_output(entry.path()));
        for found in walk.build() {
            let found = found?;
            let name = found.path().strip_prefix(root)?.to_string_lossy();
            // A reply can carry only names that are UTF-8.
            let name = PathBuf::from(&*name);
            if found.file_type().is_some_and(|kind| kind.is_file()) && !files.contains(&name) {
                files.push(name);
            }
            if files.len() == MAX_NAMED_FILES {
                return Ok(files);
            }
        }
    }
    Ok(files)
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
