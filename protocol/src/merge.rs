//! The method that brings the work of a session's worktree into a branch.

use std::path::PathBuf;

use macro_rules_attribute::apply;

use crate::{CheckFinished, Outcome, Session, Until, Variables};

/// Commits the work in a session's worktree, and merges it into a branch. It has no time limit, and
/// `session/cancel` stops it.
#[apply(params)]
pub struct Merge {
    pub session_id: String,
    /// The `target` of the session's worktree by default.
    pub into: Option<String>,
    /// Gives the branch one commit with all the work.
    pub squash: Option<bool>,
    /// The message of the commits that the merge makes.
    pub message: Option<String>,
    /// This must pass on the merged result. By default it is the check that the session had last.
    pub until: Option<Until>,
    /// Has the agent settle a conflict or mend a failing check, and then tries again.
    pub resolve: Option<bool>,
    /// Removes the worktree and its branch once the work is merged.
    pub remove: Option<bool>,
    /// The environment of git, its hooks and the check.
    pub env: Option<Variables>,
}

#[apply(shape)]
pub struct Merged {
    pub outcome: MergeOutcome,
    pub into: String,
    /// What happened, for people.
    pub text: String,
    /// The commit that the merge has put at the tip of `into`.
    pub commit: Option<String>,
    /// The files that conflict, relative to the top of the repository.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<PathBuf>,
    /// How the check ended, if it ran.
    pub check: Option<CheckFinished>,
    /// Whether the worktree is gone, if `remove` asked for that.
    pub removed: Option<bool>,
}

impl Merged {
    /// Whether the branch has the session's work.
    pub fn is_merged(&self) -> bool {
        matches!(self.outcome, MergeOutcome::Merged | MergeOutcome::UpToDate)
    }
}

impl Session {
    /// The word by which a listing tells how the last turn ended. A merge's turn is `completed`
    /// even if nothing was merged, so then it is the outcome of the merge.
    pub fn listed_outcome(&self) -> Option<String> {
        match (&self.merge, self.last_outcome?) {
            (Some(merge), Outcome::Completed) if !merge.is_merged() => {
                Some(format!("merge-{}", merge.outcome))
            }
            (_, outcome) => Some(outcome.to_string()),
        }
    }
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum MergeOutcome {
    Merged,
    /// The branch had all the work already.
    UpToDate,
    Conflict,
    CheckFailed,
    /// A hook refused, local changes are in the way, or the merge was cancelled.
    #[default]
    Failed,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}
