//! One try at a merge: commit the work, take in the branch, check the result, and move the branch.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use cxagent_core::agent::{AgentContext, UserCommand};
use cxagent_os::Git;
use cxagent_permission::Visibility;
use cxagent_protocol::{CheckFinished, Until, Worktree};

use super::conflicts::{Forecast, changed_files, forecast, unsettled};
use super::hooks::Hooks;
use super::target::Target;
use super::uncommitted::Uncommitted;
use crate::features::git::{Submodule, follow_index};
use crate::features::shell;

/// The merge starts again this often if someone commits to the branch meanwhile.
const MAX_RESTARTS: u32 = 3;

/// A request to merge, with its defaults filled in.
pub struct Plan {
    pub worktree: Worktree,
    pub into: String,
    pub squash: bool,
    pub message: Option<String>,
    /// The message of the work, if the user gave none.
    pub subject: String,
    pub until: Option<Until>,
    pub remove: bool,
    /// Whether a new conflict is put into the worktree, for the agent to settle.
    pub resolves_conflict: bool,
    /// Whether a failing check or an old conflict goes to the agent too. That is so only once.
    pub asks_agent: bool,
}

pub enum Verdict {
    Merged {
        commit: String,
        size: String,
    },
    UpToDate,
    Conflict(Vec<PathBuf>),
    /// The worktree still has these conflicts from an earlier try.
    Unsettled(Vec<PathBuf>),
    CheckFailed,
}

/// What a try has found out, whatever its verdict.
#[derive(Default)]
pub struct Findings {
    pub check: Option<CheckFinished>,
    /// What stays out of the merge, and why.
    pub left: Vec<(PathBuf, &'static str)>,
    /// Sentences about what went wrong on the side.
    pub remarks: Vec<String>,
}

pub struct Attempt<'a> {
    pub agent: &'a Arc<AgentContext>,
    pub plan: &'a Plan,
    /// This works in the worktree.
    pub git: &'a Git<'a>,
    pub target: &'a Target<'a>,
    pub hooks: Hooks<'a>,
    pub findings: &'a mut Findings,
}

impl Attempt<'_> {
    pub async fn run(&mut self) -> Result<Verdict> {
        let own = &self.plan.worktree.branch;
        let current = self.git.branch().await?;
        if current.as_ref() != Some(own) {
            let current = current.unwrap_or_else(|| "a detached HEAD".into());
            self.findings.remarks.push(format!(
                "The worktree is on {current}, so that counts as the work. Commits that only {own} \
                 has are left out."
            ));
        }
        for _ in 0..=MAX_RESTARTS {
            if let Some(verdict) = self.try_once().await? {
                return Ok(verdict);
            }
        }
        bail!("{} keeps getting new commits while the merge is checked.", self.plan.into)
    }

    /// Gives no verdict if the branch has moved meanwhile.
    async fn try_once(&mut self) -> Result<Option<Verdict>> {
        let visibility = Visibility::new(self.agent.policy()?)?;
        let work = Uncommitted::find(self.git, &visibility).await?;
        self.findings.left.clone_from(&work.left);
        let tip = self.target.tip().await?;
        if let Some(verdict) = self.look_ahead(&work, &tip).await? {
            return Ok(Some(verdict));
        }
        let has_committed = self.commit(&work).await?;

        let landed = self.check_and_land(&work, &tip, has_committed).await;
        let is_for_agent = self.plan.asks_agent && matches!(landed, Ok(Some(Verdict::CheckFailed)));
        let has_landed = matches!(landed, Ok(Some(Verdict::Merged { .. })));
        if work.is_merging() && !is_for_agent && !has_landed {
            let taken_back = self.take_back_merge().await;
            self.remark_on(taken_back);
        }
        landed
    }

    /// Gives the verdict if it is known before anything is committed.
    async fn look_ahead(&self, work: &Uncommitted, tip: &str) -> Result<Option<Verdict>> {
        let preview = work.preview(self.git).await?;
        let files = unsettled(self.git, tip, &preview).await?;
        if !files.is_empty() {
            return Ok(Some(Verdict::Unsettled(files)));
        }
        match forecast(self.git, tip, &preview).await? {
            Forecast::Clean => Ok(None),
            Forecast::NothingNew => {
                if self.plan.remove && self.stage(work).await? {
                    // The branch has these changes, so they must not keep the worktree.
                    self.commit_staged(self.message_of_work()).await?;
                }
                Ok(Some(Verdict::UpToDate))
            }
            Forecast::Conflict(files) => {
                if self.plan.resolves_conflict {
                    self.commit(work).await?;
                    // The markers get this name, by which they are found again.
                    self.take_in(work, &self.target.reference()).await?;
                }
                Ok(Some(Verdict::Conflict(files)))
            }
        }
    }

    /// Commits what is uncommitted, and says whether there was any.
    async fn commit(&self, work: &Uncommitted) -> Result<bool> {
        if !self.stage(work).await? {
            return Ok(false);
        }
        self.hooks.require("pre-commit", &[]).await?;
        work.stage_again(self.git).await?;
        let message = if work.is_merging() {
            self.hooks.review_message(&self.message_of_taking_in(), "merge").await?
        } else {
            self.hooks.review_message(self.message_of_work(), "message").await?
        };
        self.commit_staged(&message).await?;
        self.hooks.run("post-commit", &[]).await?;
        Ok(true)
    }

    /// Stages the work, and says whether there is anything to commit.
    async fn stage(&self, work: &Uncommitted) -> Result<bool> {
        work.stage_all(self.git).await?;
        let unchanged = ["diff-index", "--cached", "--quiet", "HEAD", "--"];
        Ok(work.is_merging() || !self.git.holds(&unchanged).await?)
    }

    async fn commit_staged(&self, message: &str) -> Result<()> {
        let commit = ["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "-m", message];
        self.git.text(&commit).await?;
        Ok(())
    }

    /// Merges the branch into the worktree, without a commit. It says whether that was clean.
    async fn take_in(&self, work: &Uncommitted, revision: &str) -> Result<bool> {
        let submodules = Submodule::all(self.git).await?;
        let merge = ["merge", "--no-ff", "--no-commit", "--no-squash", "--no-autostash", revision];
        let ran = self.git.run(&merge, 16 * 1024).await?;
        let complaint = String::from_utf8_lossy(&ran.stderr);
        ensure!(work.is_merging(), "git failed: {}", complaint.trim());
        follow_index(self.git, &submodules).await?;
        Ok(ran.status.success())
    }

    async fn take_back_merge(&self) -> Result<()> {
        let merged = Submodule::all(self.git).await?;
        self.git.text(&["merge", "--abort"]).await?;
        follow_index(self.git, &merged).await
    }

    async fn check_and_land(
        &mut self,
        work: &Uncommitted,
        tip: &str,
        has_committed: bool,
    ) -> Result<Option<Verdict>> {
        let head = self.git.text(&["rev-parse", "HEAD"]).await?;
        if !self.git.is_ancestor(tip, &head).await? && !self.take_in(work, tip).await? {
            // A hook has changed the work, and the next try names the files.
            return Ok(None);
        }
        let commit = self.make_result(work, tip, &head, has_committed).await?;
        self.target.require_no_filter(self.git, tip, &commit).await?;
        if !self.passes_check().await? {
            return Ok(Some(Verdict::CheckFailed));
        }
        ensure!(!self.agent.cancel.is_cancelled(), "It was cancelled.");
        let size = self.git.text(&["diff", "--shortstat", tip, &commit, "--"]).await?;
        if self.target.tip().await? != tip {
            return Ok(None);
        }
        self.target.advance(&commit).await?;
        let caught_up = self.catch_up(&head, &commit).await;
        self.remark_on(caught_up);
        let hook_ran = self.run_post_merge(tip, &commit).await;
        self.remark_on(hook_ran);
        Ok(Some(Verdict::Merged { commit, size: size.trim().into() }))
    }

    /// Makes the commit that the branch is to get, from the worktree's index.
    async fn make_result(
        &self,
        work: &Uncommitted,
        tip: &str,
        head: &str,
        has_committed: bool,
    ) -> Result<String> {
        let Plan { worktree, into, squash, message, .. } = self.plan;
        if *squash {
            if !has_committed {
                self.hooks.require("pre-commit", &[]).await?;
                work.stage_again(self.git).await?;
            }
            let message = self.hooks.review_message(self.message_of_work(), "message").await?;
            return self.commit_index(&message, &[tip]).await;
        }
        // Going forward over a merge would push the branch's own commits off its first parents.
        let merges = ["rev-list", "--merges", "--max-count=1", &format!("{tip}..{head}"), "--"];
        let is_straight = !work.is_merging() && self.git.text(&merges).await?.is_empty();
        if is_straight && (has_committed || message.is_none()) {
            return Ok(head.into());
        }
        self.hooks.require("pre-merge-commit", &[]).await?;
        work.stage_again(self.git).await?;
        let usual = format!("Merge branch '{}' into {into}", worktree.branch);
        let message =
            self.hooks.review_message(message.as_ref().unwrap_or(&usual), "merge").await?;
        self.commit_index(&message, &[tip, head]).await
    }

    async fn commit_index(&self, message: &str, parents: &[&str]) -> Result<String> {
        let tree = self.git.text(&["write-tree"]).await?;
        let mut arguments = vec!["commit-tree", "-m", message, &tree];
        arguments.extend(parents.iter().flat_map(|parent| ["-p", *parent]));
        // Unlike `commit`, this command doesn't read the setting.
        let signs = ["config", "--type=bool", "--default=false", "commit.gpgSign"];
        if self.git.text(&signs).await? == "true" {
            arguments.push("-S");
        }
        self.git.text(&arguments).await
    }

    async fn passes_check(&mut self) -> Result<bool> {
        let Some(until) = &self.plan.until else { return Ok(true) };
        let folder = &self.agent.session.cwd();
        let command =
            UserCommand { line: &until.command, folder, purpose: None, outside_sandbox: false };
        let finished = command.run(self.agent, shell::CHECK.into_tool()).await;
        let finished = finished.map_err(|abort| anyhow!(abort.into_message()))?;
        Ok(self.findings.check.insert(finished).has_passed())
    }

    /// Puts the worktree's branch on top of what has landed, so that only later work is new to the
    /// next merge. The worktree has those files already.
    async fn catch_up(&self, head: &str, landed: &str) -> Result<()> {
        let mut next = landed.to_owned();
        if self.plan.squash {
            let (message, tree) = (self.message_of_taking_in(), format!("{landed}^{{tree}}"));
            let join = ["commit-tree", "-m", &message, "-p", head, "-p", landed, &tree];
            next = self.git.text(&join).await?;
        }
        self.git.text(&["update-ref", "-m", "cxagent merge", "HEAD", &next, head]).await?;
        self.git.text(&["merge", "--quit"]).await?;
        Ok(())
    }

    async fn run_post_merge(&self, old_tip: &str, new_tip: &str) -> Result<()> {
        let Some(checkout) = self.target.checkout().await? else { return Ok(()) };
        let changed = changed_files(self.git, old_tip, new_tip).await?;
        self.hooks.after_merge(&checkout, &changed, self.plan.squash).await
    }

    fn remark_on(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.findings.remarks.push(format!("{error:#}"));
        }
    }

    fn message_of_work(&self) -> &str {
        self.plan.message.as_ref().unwrap_or(&self.plan.subject)
    }

    fn message_of_taking_in(&self) -> String {
        format!("Merge branch '{}' into {}", self.plan.into, self.plan.worktree.branch)
    }
}
