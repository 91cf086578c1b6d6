//! How a merge ended. Its turn is `completed` whatever the result, so this is shown instead.

use cxagent_protocol::{MergeOutcome, Merged};

pub fn merge_outcome(merged: &Merged) -> String {
    let into = &merged.into;
    match merged.outcome {
        MergeOutcome::Merged => format!("Merged into {into}"),
        MergeOutcome::UpToDate => format!("Nothing to merge into {into}"),
        MergeOutcome::Conflict => format!("Not merged: a conflict with {into}"),
        MergeOutcome::CheckFailed => "Not merged: the check fails".into(),
        MergeOutcome::Failed | MergeOutcome::Unknown => "Not merged".into(),
    }
}
