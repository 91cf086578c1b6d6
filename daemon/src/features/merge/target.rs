//! The branch that a merge goes into.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cxagent_os::Git;

use super::filters::{REASON, require_unneeded};
use crate::features::git::disarm_filters;

pub struct Target<'a> {
    pub git: Git<'a>,
    pub branch: &'a str,
    /// The filters that fail in its checkout.
    disarmed_filters: Vec<String>,
}

impl<'a> Target<'a> {
    pub fn new(git: Git<'a>, branch: &'a str) -> Self {
        Self { git, branch, disarmed_filters: Vec::new() }
    }

    pub fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    pub async fn tip(&self) -> Result<String> {
        self.git.text(&["show-ref", "--verify", "--hash", &self.reference()]).await
    }

    /// The folder in which the branch is checked out, if there is one.
    pub async fn checkout(&self) -> Result<Option<PathBuf>> {
        let query = ["for-each-ref", "--format=%(worktreepath)", &self.reference()];
        let path = self.git.text(&query).await?;
        Ok(if path.is_empty() { None } else { Some(path.into()) })
    }

    /// The checkout has a config of its own, since an include may hold for one branch only.
    pub async fn disarm_filters(&mut self) -> Result<()> {
        let Some(checkout) = self.checkout().await? else { return Ok(()) };
        self.disarmed_filters = disarm_filters(&mut self.git, &checkout, REASON).await?;
        Ok(())
    }

    /// Fails if the checkout would need a disarmed filter to go from `tip` to `commit`. The attributes
    /// that say so come from that commit, which `worktree` has, or from files that the checkout has.
    pub async fn require_no_filter(
        &self,
        worktree: &Git<'_>,
        tip: &str,
        commit: &str,
    ) -> Result<()> {
        if !self.disarmed_filters.is_empty()
            && let Some(checkout) = self.checkout().await?
        {
            let written =
                ["diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", tip, commit, "--"];
            let files = worktree.entries(&written).await?;
            for git in [worktree, &self.git.at(&checkout)] {
                require_unneeded(git, &self.disarmed_filters, &files).await?;
            }
        }
        Ok(())
    }

    /// Moves the branch forward, with its checkout. Git does that whole or not at all, and keeps
    /// the uncommitted changes there.
    pub async fn advance(&self, commit: &str) -> Result<()> {
        let Some(checkout) = self.checkout().await? else {
            // Unlike `update-ref`, this leaves a branch alone that is being rebased.
            let refspec = format!("{commit}:{}", self.reference());
            let fetch = ["fetch", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"];
            self.git.text(&[&fetch[..], &[".", refspec.as_str()]].concat()).await?;
            return Ok(());
        };
        // The user's config may ask for the opposite of each of these.
        let merge =
            ["merge", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore"];
        let ran = self.git.at(&checkout).run(&[&merge[..], &[commit]].concat(), 16 * 1024).await?;
        ensure!(
            ran.status.success(),
            "Git can't update {}, which stays as it was:\n{}",
            checkout.display(),
            String::from_utf8_lossy(&ran.stderr).trim().trim_end_matches("\nAborting")
        );
        Ok(())
    }
}
