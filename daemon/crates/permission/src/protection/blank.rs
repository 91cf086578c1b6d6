//! Recognises a repository that is as `git init` leaves it, and so can make git run nothing.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use cxagent_os::Env;
use ignore::{DirEntry, WalkBuilder};

use super::repository::{Repository, is_git_dir};

const FILES: [&str; 4] = ["HEAD", "config", "description", "info/exclude"];
const KEYS: &str = "bare filemode ignorecase logallrefupdates repositoryformatversion symlinks";
const MAX_FILE_BYTES: u64 = 64 * 1024;

/// Whether the `.git` in `root` has no history, no index, no hook and no setting of its own.
pub async fn is_blank_repository(root: &Path, env: &Env) -> bool {
    let git_dir = root.join(".git");
    if git_dir.is_symlink() || !is_git_dir(&git_dir) {
        return false;
    }
    let is_blank = WalkBuilder::new(&git_dir)
        .standard_filters(false)
        .build()
        .all(|entry| entry.is_ok_and(|entry| is_expected(&entry, &git_dir)))
        && fs::read_to_string(git_dir.join("config")).is_ok_and(|text| text.lines().all(is_plain));
    // The user's own config may name hooks in the project, which nothing has guarded so far.
    let is_unguarded =
        |path: &Path| path.starts_with(root) && !path.starts_with(&git_dir) && path.exists();
    is_blank
        && Repository::at(root, env)
            .await
            .is_ok_and(|repository| !repository.obeyed.iter().any(|path| is_unguarded(path)))
}

fn is_expected(entry: &DirEntry, git_dir: &Path) -> bool {
    let Ok(metadata) = entry.metadata() else { return false };
    let name = entry.path().strip_prefix(git_dir).unwrap_or(entry.path());
    let is_sample =
        name.starts_with("hooks") && name.extension().is_some_and(|end| end == "sample");
    let is_known = is_sample || FILES.iter().any(|file| name == Path::new(file));
    // Under a second name, a later command could change the file.
    let is_lone_file = metadata.is_file() && metadata.nlink() == 1;
    metadata.is_dir() || (is_known && is_lone_file && metadata.len() <= MAX_FILE_BYTES)
}

fn is_plain(line: &str) -> bool {
    match line.trim().split_once(" = ") {
        Some((key, "0" | "true" | "false")) => KEYS.split(' ').any(|known| known == key),
        _ => line == "[core]",
    }
}
