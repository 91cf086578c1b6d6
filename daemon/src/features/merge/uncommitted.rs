//! The changes in a worktree that are not committed yet, and those of them that a merge leaves out.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use cxagent_os::Git;
use cxagent_permission::{Visibility, is_secret};
use tempfile::TempDir;

use crate::features::git::Submodule;

/// What git keeps in its directory while one of these commands waits to be continued.
const UNFINISHED: [(&str, &str); 4] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];

pub struct Uncommitted {
    /// This holds the list of what to stage, and a copy of the index.
    scratch: TempDir,
    git_dir: PathBuf,
    /// What is left out, and why.
    pub left: Vec<(PathBuf, &'static str)>,
}

impl Uncommitted {
    pub async fn find(git: &Git<'_>, visibility: &Visibility) -> Result<Self> {
        let git_dir = git.git_dir().await?;
        for (name, command) in UNFINISHED {
            ensure!(
                !git_dir.join(name).exists(),
                "A {command} is under way in {}. Finish or abort it first.",
                git.cwd.display()
            );
        }
        let mut left = Vec::new();
        for name in git.paths(&["ls-files", "-z", "--others", "--exclude-standard"]).await? {
            let path = git.cwd.join(&name);
            if path.is_dir() && !path.is_symlink() {
                left.push((name, "a repository of its own"));
            } else if visibility.hides(&path) || is_secret(&path) {
                left.push((name, "a secret or denied file"));
            }
        }
        let mut excluded = Vec::from_iter(left.iter().map(|(name, _)| name.clone()));
        excluded.extend(changed_only_by_filters(git).await?);
        // A submodule may only lag behind the index, and staging it would take an update back.
        for submodule in Submodule::all(git).await? {
            let Some(folder) = submodule.folder_in(git.cwd) else { continue };
            let inner = Git { trusted: false, ..git.at(&folder) };
            if inner.text(&["rev-parse", "HEAD"]).await? != submodule.commit
                || !inner.text(&["status", "--porcelain"]).await?.is_empty()
            {
                left.push((submodule.name.clone(), "changes in a submodule"));
            }
            excluded.push(submodule.name);
        }

        let mut pathspecs = b".\0".to_vec();
        for name in excluded {
            pathspecs
                .extend([&b":(exclude,literal)"[..], name.as_os_str().as_bytes(), b"\0"].concat());
        }
        let scratch = TempDir::new_in(&git_dir)?;
        fs::write(scratch.path().join("pathspecs"), pathspecs)?;
        Ok(Self { scratch, git_dir, left })
    }

    /// Whether the worktree is in the middle of a merge, which its next commit concludes.
    pub fn is_merging(&self) -> bool {
        self.git_dir.join("MERGE_HEAD").exists()
    }

    pub async fn stage_all(&self, git: &Git<'_>) -> Result<()> {
        self.stage(git, "--all").await
    }

    /// Stages what a hook has done to tracked files, so that the check runs on what is committed.
    pub async fn stage_again(&self, git: &Git<'_>) -> Result<()> {
        self.stage(git, "--update").await
    }

    async fn stage(&self, git: &Git<'_>, which: &str) -> Result<()> {
        let list = self.scratch.path().join("pathspecs");
        let list = list.to_string_lossy();
        git.text(&["add", which, "--pathspec-file-nul", "--pathspec-from-file", &list]).await?;
        Ok(())
    }

    /// Makes the commit that the work would become. No branch, index or file changes.
    pub async fn preview(&self, git: &Git<'_>) -> Result<String> {
        let (index, copy) = (self.git_dir.join("index"), self.scratch.path().join("index"));
        // Git compares the index's own time with those of the files.
        let modified = index.metadata()?.modified()?;
        fs::copy(&index, &copy)?;
        File::options().write(true).open(&copy)?.set_modified(modified)?;

        let mut git = git.clone();
        git.env = git.env.with("GIT_INDEX_FILE", &copy.to_string_lossy());
        self.stage_all(&git).await?;
        let tree = git.text(&["write-tree"]).await?;
        let parents: &[_] = if self.is_merging() { &["HEAD", "MERGE_HEAD"] } else { &["HEAD"] };
        scratch_commit(&git, &tree, parents).await
    }
}

/// Lists the files that were checked out before the repository was trusted, and so without its
/// filters. They are as they were committed, and to stage one could encrypt it a second time.
async fn changed_only_by_filters(git: &Git<'_>) -> Result<Vec<PathBuf>> {
    let query = ["ls-files", "-z", "--modified"];
    let mut changed = git.paths(&query).await?;
    if !changed.is_empty() {
        let unfiltered = Git { trusted: false, ..git.clone() };
        let edited = HashSet::<_>::from_iter(unfiltered.paths(&query).await?);
        changed.retain(|name| !edited.contains(name));
    }
    Ok(changed)
}

/// Makes a commit that is only there to be compared, so it needs no identity of the user's.
pub async fn scratch_commit(git: &Git<'_>, tree: &str, parents: &[&str]) -> Result<String> {
    let mut git = git.clone();
    for name in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"]
    {
        git.env = git.env.with(name, "cxagent");
    }
    let mut arguments = vec!["commit-tree", "-m", "Preview", tree];
    arguments.extend(parents.iter().flat_map(|parent| ["-p", *parent]));
    git.text(&arguments).await
}
