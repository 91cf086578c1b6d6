//! The submodules of a session's worktree. Each is a worktree of the one in the user's checkout, so
//! nothing is fetched, and a commit in it is in the user's repository too.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cxagent_os::Git;
use cxagent_protocol::repository::is_repository;

pub struct Submodule {
    /// Its path from the top of the repository.
    pub name: PathBuf,
    pub commit: String,
}

impl Submodule {
    /// Lists the submodules in the index.
    pub async fn all(git: &Git<'_>) -> Result<Vec<Self>> {
        let mut submodules = Vec::new();
        // An entry has the form `MODE OBJECT STAGE<tab>NAME`.
        for entry in git.entries(&["ls-files", "-z", "--stage"]).await? {
            if let Some(rest) = entry.strip_prefix(b"160000 ")
                && let Some(space) = rest.iter().position(|byte| *byte == b' ')
                && let Some(name) = rest[space..].strip_prefix(b" 0\t")
            {
                let commit = String::from_utf8_lossy(&rest[..space]).into();
                submodules.push(Self { name: OsStr::from_bytes(name).into(), commit });
            }
        }
        Ok(submodules)
    }

    /// Its folder in a checkout, if it is filled there.
    pub fn folder_in(&self, checkout: &Path) -> Option<PathBuf> {
        let folder = checkout.join(&self.name);
        if is_repository(&folder) && !folder.is_symlink() { Some(folder) } else { None }
    }
}

/// Moves each submodule that is still at its commit in `before` to the one that the index has now.
/// A merge changes only the index, and a check must see the merged submodules too.
pub async fn follow_index(git: &Git<'_>, before: &[Submodule]) -> Result<()> {
    for submodule in Submodule::all(git).await? {
        let Some(old) = before.iter().find(|old| old.name == submodule.name) else { continue };
        let Some(folder) = submodule.folder_in(git.cwd) else { continue };
        let inner = git.at(&folder);
        if old.commit != submodule.commit && inner.text(&["rev-parse", "HEAD"]).await? == old.commit
        {
            inner.text(&["checkout", "--quiet", "--detach", &submodule.commit]).await?;
        }
    }
    Ok(())
}
